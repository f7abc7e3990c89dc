package plan

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

func describeRequest(request *job.Request) string {
	if text := describeAmounts(request.Describe(), timeline.Host(request.CPUs, request.Memory)); text != "" {
		return text
	}
	return "1 CPU"
}

// describeAmounts gives a request's amounts for one node, such as "4 GPUs, 8 CPUs and 32G of memory".
func describeAmounts(gpus string, amount timeline.Resources) string {
	var parts []string
	if gpus != "" {
		parts = append(parts, gpus)
	}
	if amount.CPUs() > 0 {
		parts = append(parts, describeCPUs(amount.CPUs()))
	}
	if amount.Memory() > 0 {
		parts = append(parts, fmt.Sprint(amount.Memory(), " of memory"))
	}
	return job.List(parts)
}

func describeCPUs(cpus inventory.MilliCPU) string {
	if cpus == inventory.OneCPU {
		return "1 CPU"
	}
	return fmt.Sprint(cpus, " CPUs")
}

func (b *booking) describeSetAside() string {
	if b.setAside.UntilResumed && b.From > 1 {
		return fmt.Sprintf("reserved for %s in %s, until it is resumed", b.setAside.Purpose(), formatLength(b.From))
	} else if b.setAside.UntilResumed {
		return fmt.Sprintf("reserved for %s, until it is resumed", b.setAside.Purpose())
	}
	if b.From > 1 {
		return fmt.Sprintf("reserved for %s in %s, for %s", b.setAside.Purpose(), formatLength(b.From), formatLength(b.To-b.From))
	}
	return fmt.Sprintf("reserved for %s, for %s more", b.setAside.Purpose(), formatLength(b.To))
}

func nameJobs(ids []job.ID) string {
	if len(ids) == 1 {
		return "job " + ids[0].String()
	}
	return "jobs " + job.List(ids)
}

// formatLength rounds up to a second, or past ten minutes to a minute.
func formatLength(length timeline.Instant) string {
	unit := time.Second
	if length.Duration() > 10*time.Minute {
		unit = time.Minute
	}
	return job.FormatDuration((length.Duration() + unit - 1).Truncate(unit))
}
