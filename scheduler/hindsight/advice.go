package hindsight

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Change is a request that differs from a job's own.
type Change struct {
	// Text says why, in a sentence.
	Text string
	// Flags are submit's, and make the change. They are empty if no request would help.
	Flags []string
	// Continues means that the job is to be requeued, which keeps what it wrote, and not submitted afresh from its snapshot.
	Continues bool
}

// headroom is added to what was seen, since a peak can fall between two readings.
const headroom = 1.25

func withHeadroom(peak inventory.Bytes) inventory.Bytes {
	return max(inventory.Bytes(math.Ceil(float64(peak)*headroom/float64(inventory.GiB))), 1) * inventory.GiB
}

// Advise gives the smaller request that would have been enough for a job or an array that has ended, or nil. It names an amount
// only if half of it would do, and says nothing unless every run succeeded: one that did not may have needed more.
func Advise(j *job.Job, s *Summary) *Change {
	if j.State != job.Succeeded || s.Succeeded == 0 || s.Measured < s.Succeeded || j.Request.Interactive {
		return nil
	}
	r := &j.Request
	var facts, flags []string
	add := func(fact string, more ...string) { facts, flags = append(facts, fact), append(flags, more...) }
	if s.GPUsUsed != nil {
		adviseOnGPUs(r, s, add)
	}
	if s.HostMemory != nil && withHeadroom(s.HostMemory.Highest) <= r.Memory/2 {
		add(fmt.Sprintf("peaked at %s of %s of host memory", s.HostMemory.Highest, r.Memory), "--mem", withHeadroom(s.HostMemory.Highest).String())
	}
	if s.CPUs != nil && r.Origin.Slots <= 1 {
		if cpus := max(int(math.Ceil(s.CPUs.Highest*headroom)), 1); inventory.MilliCPU(cpus)*inventory.OneCPU <= r.CPUs/2 {
			add(fmt.Sprintf("kept %.1f of %s CPUs busy", s.CPUs.Highest, r.CPUs), "--cpus", fmt.Sprint(cpus))
		}
	}
	// A job that is stopped loses its work, so a limit keeps far more room. One that resumes says nothing of the whole run.
	longest := time.Duration(s.RunSeconds.Highest * float64(time.Second))
	if limit := (2*longest + r.Warning.Before).Truncate(10*time.Minute) + 10*time.Minute; limit <= r.Time/2 && r.TimeoutRequeues == 0 && r.Preemptible == "" && len(j.Attempts) <= 1 {
		add(fmt.Sprintf("ran for %s of %s", job.FormatDuration(longest), job.FormatDuration(r.Time)), "--time", job.FormatDuration(limit))
	}
	if len(flags) == 0 {
		return nil
	}
	subject := "It "
	if j.Members != nil {
		subject = "Even its largest member "
	}
	return &Change{Text: subject + strings.Join(facts, ", and ") + ".", Flags: flags}
}

func adviseOnGPUs(r *job.Request, s *Summary, add func(fact string, flags ...string)) {
	const mostSMPercentOnAShard = 50
	used, memory := s.GPUsUsed.Highest, withHeadroom(s.GPUMemory.Highest)
	light := used == 1 && r.Nodes == 1 && memory <= s.LeastDevice/2 && (s.SMPercent.Highest <= mostSMPercentOnAShard || !r.Whole())
	switch {
	case used == 0:
		add("never used a GPU", "--gpus", "0")
	case light:
		fact := fmt.Sprintf("peaked at %s of %s of GPU memory, with the GPU %.0f%% busy", s.GPUMemory.Highest, s.LeastDevice, s.SMPercent.Highest)
		add(fact, "--gpu-mem", memory.String())
	case used < r.Devices() && !r.Flexible():
		add(fmt.Sprintf("used %d of its %d GPUs", used, r.Devices()), "--gpus", fmt.Sprint(used))
	}
}
