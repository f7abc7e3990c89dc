package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// reserve books a job's earliest fit, if the nodes in service have one.
func (p *pass) reserve(next queueEntry) bool {
	if next.impossible {
		return false
	}
	// The search begins after now. A job that was held back only by the kept amounts, and now fits, starts in the
	// next pass.
	at, placements := p.placer.fitLater(next, 1)
	if placements == nil {
		next.impossible = true
		return false
	}
	placements = p.nodes.onRealNodes(placements)
	reservation := Reservation{Job: next.job.ID, Parts: partsOf(next.job, placements), Start: p.timeOf(at)}
	holding := at >= timeline.Horizon
	if holding {
		if before := p.promises.previous[next.job.ID]; before != nil && !before.IdleSince.IsZero() {
			reservation.IdleSince = before.IdleSince
		} else if slices.ContainsFunc(placements, holdsIdleCapacity) {
			reservation.IdleSince = p.now
		}
		if until, limited := p.holdEnds(&reservation); limited {
			holding = until.After(p.now)
			if holding {
				p.wakeAt(until)
			}
		}
	}
	for i := range placements {
		b := placements[i].booking(next, at)
		p.nodes.book(&placements[i], b)
		if holding {
			placements[i].node.hold(b)
		}
	}
	p.limits.charge(next.job, totalShare(placements))
	p.plan.Reservations = append(p.plan.Reservations, reservation)
	p.decided = append(p.decided, decision{job: next.job, start: at, placements: placements})
	return true
}

func holdsIdleCapacity(place placement) bool {
	for gpu := range place.gpus.All() {
		if place.node.present.Cells(0)[gpu].Free > 0 {
			return true
		}
	}
	return place.Count == 0
}

// holdEnds is when an open reservation stops keeping its GPUs idle, if that is known.
func (p *pass) holdEnds(open *Reservation) (time.Time, bool) {
	if p.rules.MaxHold == nil || open.IdleSince.IsZero() {
		return time.Time{}, false
	}
	return open.IdleSince.Add(time.Duration(*p.rules.MaxHold)), true
}
