package plan

import (
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// booking is what one job or set-aside takes of one node.
type booking struct {
	timeline.Booking
	job   *job.Job
	class *preemptionClass
	// setAside is nil for a job's booking.
	setAside *indexedSetAside
	// protectedUntil is when a running job's min_run ends.
	protectedUntil timeline.Instant
	stopping       bool
}

// blocker is another job's booking that stands in the way.
type blocker struct {
	node *node
	booking
}

// stopsAt is when a job that is told to stop now will have.
func (b *booking) stopsAt() timeline.Instant {
	if b.stopping {
		return b.To
	}
	return min(b.To, max(timeline.Length(b.job.Request.Notice()), overrun))
}
