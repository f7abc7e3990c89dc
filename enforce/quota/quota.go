// Package quota finds the job that owns each process on a GPU, and stops jobs that use more GPU memory than they booked.
package quota

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Tenant is a job on one GPU.
type Tenant struct {
	Attempt job.AttemptID
	Device  job.Device
	// Since is when the job got the device, or when this shim learnt of that.
	Since   time.Time
	Members func() []inventory.PID
	// Kill ends the job at once.
	Kill func(job.Reason)
}

// Ledger remembers the owners of one GPU's processes between samples. That saves listing each job's members, and still
// attributes an exiting process that has already left its cgroup.
type Ledger struct {
	owners map[inventory.PID]ownership
}

type ownership struct {
	attempt job.AttemptID
	// birth tells a process from a later one with its pid.
	birth string
}

// Sort gives each tenant's processes, and those of no tenant. birthOf gives "" for a process that is gone.
func (l *Ledger) Sort(processes []inventory.Process, tenants []Tenant, birthOf func(inventory.PID) string) (owned map[job.AttemptID][]inventory.Process, others []inventory.Process) {
	owners := make(map[inventory.PID]ownership, len(processes))
	owned = map[job.AttemptID][]inventory.Process{}
	members := map[job.AttemptID][]inventory.PID{}
	for _, process := range processes {
		before, known := l.owners[process.PID]
		owner, birth := before.attempt, cmp.Or(birthOf(process.PID), before.birth)
		if birth != before.birth {
			owner, known = job.AttemptID{}, false
		}
		for i := 0; i < len(tenants) && !known; i++ {
			id := tenants[i].Attempt
			if _, listed := members[id]; !listed {
				members[id] = tenants[i].Members()
			}
			known = slices.Contains(members[id], process.PID)
			if known {
				owner = id
			}
		}
		owners[process.PID] = ownership{owner, birth}
		if !slices.ContainsFunc(tenants, func(t Tenant) bool { return t.Attempt == owner }) {
			others = append(others, process)
		} else {
			owned[owner] = append(owned[owner], process)
		}
	}
	l.owners = owners
	return owned, others
}

// Held adds up the memory of some processes. It is nil if the driver gives a figure for none of them.
func Held(processes []inventory.Process) *inventory.Bytes {
	var sum inventory.Bytes
	known := len(processes) == 0
	for _, process := range processes {
		if process.Memory != nil {
			sum, known = sum+*process.Memory, true
		}
	}
	if !known {
		return nil
	}
	return &sum
}

// Enforce ends a tenant that is over its quota. It gets no grace time, in which a neighbour could
// run out of memory.
func (t *Tenant) Enforce(used inventory.Bytes) {
	if used <= t.Device.Memory {
		return
	}
	taken, quota := used.String(), t.Device.Memory.String()
	if taken == quota {
		taken, quota = fmt.Sprint(int64((used+inventory.MiB-1)/inventory.MiB), "M"), fmt.Sprint(int64(t.Device.Memory/inventory.MiB), "M")
	}
	t.Kill(job.Reason{Code: job.ReasonGPUQuota, Text: fmt.Sprintf("used %s of GPU memory, over its quota of %s; ask for more with --gpu-mem", taken, quota)})
}
