package plan

import (
	"fmt"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// smallerWithRoom gives a size at which a flexible job would have room now, though it waits for a larger one.
func (e *explainer) smallerWithRoom(next queueEntry) (smaller queueEntry, found bool) {
	if !next.flexible || !e.upcomingIncludes(next.job) {
		return smaller, false
	}
	whole := e.pass.entries.queueEntryOf(next.job)
	for _, size := range next.job.Request.UsableSizes() {
		if smaller = e.pass.entries.atSize(whole, size); size.Below(next.chosenSize()) && len(e.nodesWithRoom(smaller.shape)) >= smaller.nodeCount {
			return smaller, true
		}
	}
	return smaller, false
}

// withSizes says so if a flexible job passes over a size that has room.
func (e *explainer) withSizes(next queueEntry, reason job.Reason) job.Reason {
	if smaller, found := e.smallerWithRoom(next); found {
		reason.Text = fmt.Sprintf("waits for %s, to finish sooner than on the %s free now", next.chosenSize().Describe(), smaller.chosenSize().Describe())
	}
	return reason
}

func (e *explainer) describeSizes(next queueEntry) []string {
	if !next.flexible {
		return nil
	}
	request := &next.job.Request
	var sizes []string
	for _, size := range request.UsableSizes() {
		sizes = append(sizes, size.Describe())
	}
	lines := []string{fmt.Sprintf("Its sizes are %s. It waits for %s, and takes a larger one if that is free first.", job.List(sizes), next.chosenSize().Describe())}
	runTime := e.pass.entries.runTimeToWeigh(next)
	if smaller, found := e.smallerWithRoom(next); found && runTime > 0 {
		on := func(sized queueEntry) string {
			return fmt.Sprintf("about %s on %s", job.FormatForecast(slowed(runTime, request, sized.chosenSize()).Duration()), sized.chosenSize().Describe())
		}
		lines = append(lines, fmt.Sprintf("It would take %s, and %s.", on(next), on(smaller)))
	}
	return lines
}
