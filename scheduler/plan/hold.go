package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// hold keeps long jobs off the resources of an open reservation until the reservation's booking starts.
type hold struct {
	booking
	// begins is later than now if an earlier reservation takes the GPUs first. A job that ends before that
	// reservation starts delays neither.
	begins timeline.Instant
}

func (n *node) hold(open booking) {
	h := hold{booking: open}
	for _, ahead := range n.bookings {
		if ahead.From < timeline.Horizon && ahead.Overlaps(open.GPUs, open.Portion) {
			h.begins = max(h.begins, ahead.From)
		}
	}
	n.holds = append(n.holds, h)
	n.invalidate()
}

func (n *node) isHeldFor(j *job.Job) bool {
	return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job == j })
}

// timelineFor gives the timeline that a job of some length must fit.
func (n *node) timelineFor(length timeline.Instant) *timeline.Timeline {
	if len(n.holds) == 0 || length.Duration() <= n.openBackfill {
		return n.fullTimeline()
	}
	if n.held == nil {
		n.held = n.withHolds()
	}
	return n.held
}

// withHolds gives the full timeline less the holds. Each hold takes its GPUs until its start. It also takes those of
// its other resources that the jobs on these GPUs will not free.
func (n *node) withHolds() *timeline.Timeline {
	t := n.fullTimeline().Clone()
	taken := make([]timeline.Resources, len(n.holds))
	for i := range t.Len() {
		at := t.Step(i).At
		clear(taken)
		for h, hold := range n.holds {
			if at < hold.begins || at >= hold.From {
				continue
			}
			amount := hold.Resources
			for _, b := range n.bookings {
				if b.GPUs&hold.GPUs != 0 && b.From <= at && at < b.To {
					amount = amount.Minus(b.Resources)
				}
			}
			for earlier := range h {
				if n.holds[earlier].GPUs&hold.GPUs != 0 {
					amount = amount.Minus(taken[earlier])
				}
			}
			if hold.MustLeaveKept {
				amount = amount.Min(t.Unkept(i))
				t.GuardKept(i, hold.Resources)
			}
			taken[h] = amount.NonNegative()
			t.Hold(i, &taken[h], hold.GPUs, hold.Portion)
		}
	}
	return t
}
