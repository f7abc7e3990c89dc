package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Limits are what a job asked for. Zero means no limit.
type Limits struct {
	Memory inventory.Bytes    `json:"memory,omitempty"`
	CPUs   inventory.MilliCPU `json:"cpus,omitempty"`
	Cores  inventory.Cores    `json:"cores,omitempty"`
}

// Booking is a job's claim when the node is short of something. Unlike a limit, it does not keep the job from using what is spare.
type Booking struct {
	Memory    inventory.Bytes `json:"memory,omitempty"`
	CPUWeight Weight          `json:"cpu_weight,omitempty"`
}

// Weight is a job's part of the CPU time under contention, on v2's scale.
type Weight uint64

// WeightOf is in proportion to the CPUs that were booked.
func WeightOf(booked, node inventory.MilliCPU) Weight {
	const least, most = 1, 10_000
	return Weight(min(max(booked*most/node, least), most))
}

// JobGroup names the cgroups of a job. It makes none, so that they can be recorded first.
func (t *Tree) JobGroup(name string, limits Limits) Group {
	pinned := len(limits.Cores) > 0
	needed, parent := []Controller{Memory, CPU}, jobsName
	if pinned {
		needed = append(needed, cpuset)
	} else if t.pinsCores {
		parent = unpinnedName
	}
	group := t.group(filepath.Join(parent, name), needed)
	if place, ok := t.Legacy[cpuset]; ok && !pinned && t.pinsCores {
		group.Shared = []Place{place.child(unpinnedName)}
	}
	return group
}

// Group names cgroups that are only a fence, for a short process of Tessel's own.
func (t *Tree) Group(name string) Group { return t.group(name, nil) }

func (t *Tree) group(name string, needed []Controller) Group {
	group := Group{Legacy: map[Controller]Place{}, Unit: t.unit}
	if t.Unified == (Place{}) {
		needed = append(needed, devices, freezer)
	} else {
		group.Unified = t.Unified.child(name)
	}
	for _, controller := range needed {
		if slices.Contains(t.delegated, controller) {
			group.Delegated = append(group.Delegated, controller)
		} else if place, ok := t.Legacy[controller]; ok {
			group.Legacy[controller] = place.child(name)
		}
	}
	return group
}

const (
	cpuPeriodMicros = 100_000
	// minQuotaMicros is the least that the kernel takes.
	minQuotaMicros = 1000
)

// quota is nil for a job that is pinned, or that may use all the CPUs.
func (l Limits) quota() *int64 {
	if len(l.Cores) > 0 || l.CPUs == 0 || l.CPUs >= inventory.MilliCPU(runtime.NumCPU())*inventory.OneCPU {
		return nil
	}
	return new(max(int64(l.CPUs)*cpuPeriodMicros/int64(inventory.OneCPU), minQuotaMicros))
}

// jobFilters serves all of this process's groups.
var jobFilters filters

// Create makes the groups, with a device filter unless fence is nil. The caller must test the filter from inside the group.
func (g Group) Create(limits Limits, booking Booking, fence *Fence) error {
	if g.Unified != (Place{}) {
		err := g.createUnified(limits, booking)
		if err == nil && fence != nil {
			err = jobFilters.attachTo(g.Unified.folder(), fence)
		}
		if err != nil {
			return fmt.Errorf("make the cgroup %s: %w", g.Unified.folder(), err)
		}
	}
	for controller, place := range g.Legacy {
		if err := createLegacy(controller, place, limits, booking, fence); err != nil {
			return fmt.Errorf("make the cgroup %s: %w", place.folder(), err)
		}
	}
	return nil
}

func (g Group) createUnified(limits Limits, booking Booking) error {
	resources := &cgroup2.Resources{}
	if slices.Contains(g.Delegated, Memory) {
		// When memory is short, the kernel takes page cache from the jobs that are over their bookings first.
		resources.Memory = &cgroup2.Memory{Low: new(int64(booking.Memory)), OOMGroup: new(true)}
		if limits.Memory > 0 {
			resources.Memory.Max = new(int64(limits.Memory))
		}
	}
	if slices.Contains(g.Delegated, CPU) {
		resources.CPU = &cgroup2.CPU{Weight: new(uint64(booking.CPUWeight))}
		if quota := limits.quota(); quota != nil {
			resources.CPU.Max = cgroup2.NewCPUMax(quota, new(uint64(cpuPeriodMicros)))
		}
	}
	if slices.Contains(g.Delegated, cpuset) {
		resources.CPU = cmp.Or(resources.CPU, &cgroup2.CPU{})
		resources.CPU.Cpus = limits.Cores.String()
	}
	if _, err := cgroup2.NewManager(g.Unified.Base, g.Unified.Path, resources); err != nil || resources.Memory == nil {
		return err
	}
	return limitSwap(g.Unified.file("memory.swap.max"), 0)
}

// sharesPerWeight puts a weight on v1's scale, which goes from 2 to 262,144.
const sharesPerWeight = 25

func createLegacy(controller Controller, place Place, limits Limits, booking Booking, fence *Fence) error {
	root, resources := filepath.Dir(place.Base), &specs.LinuxResources{}
	var subsystem cgroup1.Subsystem
	switch controller {
	case Memory:
		subsystem = cgroup1.NewMemory(root)
		if limits.Memory > 0 {
			resources.Memory = &specs.LinuxMemory{Limit: new(int64(limits.Memory))}
		}
	case CPU:
		subsystem, resources.CPU = cgroup1.NewCpu(root), &specs.LinuxCPU{Shares: new(uint64(booking.CPUWeight * sharesPerWeight))}
		if quota := limits.quota(); quota != nil {
			resources.CPU.Quota, resources.CPU.Period = quota, new(uint64(cpuPeriodMicros))
		}
	case cpuset:
		subsystem, resources.CPU = cgroup1.NewCpuset(root), &specs.LinuxCPU{Cpus: limits.Cores.String()}
	case freezer:
		subsystem = cgroup1.NewFreezer(root)
	case devices:
		subsystem = cgroup1.NewDevices(root)
		if fence != nil {
			resources.Devices = fence.legacyRules()
		}
	}
	hierarchy := cgroup1.WithHierarchy(func() ([]cgroup1.Subsystem, error) { return []cgroup1.Subsystem{subsystem}, nil })
	if _, err := cgroup1.New(cgroup1.StaticPath(place.Path), resources, hierarchy); err != nil || resources.Memory == nil {
		return err
	}
	return limitSwap(place.file("memory.memsw.limit_in_bytes"), limits.Memory)
}

// limitSwap keeps a job from dodging its limit into swap, on kernels that account for swap.
func limitSwap(path string, limit inventory.Bytes) error {
	if err := write(path, strconv.FormatInt(int64(limit), 10)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
