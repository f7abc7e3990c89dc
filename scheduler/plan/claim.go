package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// A claim is the reservation of a job that waits only for its victims to go. It is booked from the next
// instant, so that nothing slips in as they go one by one, and keeps its devices from pass to pass.

// claim books picks that are free once some jobs have stopped.
func (p *pass) claim(next queueEntry, placements []placement, victims []blocker) []job.Part {
	claim := decision{job: next.job, start: lastStopAt(victims), placements: placements, victims: victims}
	for i := range placements {
		b := placements[i].booking(next, claim.start)
		b.From = 1
		p.nodes.book(&placements[i], b)
	}
	parts := partsOf(next.job, placements)
	p.limits.charge(next.job, totalShare(placements))
	p.plan.Reservations = append(p.plan.Reservations, Reservation{Job: next.job.ID, Parts: parts, Start: p.timeOf(claim.start)})
	p.decided = append(p.decided, claim)
	return parts
}

func lastStopAt(victims []blocker) (at timeline.Instant) {
	for i := range victims {
		at = max(at, victims[i].stopsAt())
	}
	return at
}

// honourClaims gives each job that has preempted others what they free, before any other job has its turn.
func (p *pass) honourClaims() {
	var left []*queueEntry
	for i := range p.queue {
		if p.queue[i].claims {
			left = append(left, &p.queue[i])
		}
	}
	// Those that lost their claim, as by a restart, come last, or they would take another's.
	for _, try := range []struct {
		honour func(queueEntry) bool
		then   turn
	}{{p.startOnClaim, turnTaken}, {p.renewClaim, turnHoldsClaim}, {p.place, turnTaken}} {
		left = slices.DeleteFunc(left, func(claimant *queueEntry) bool {
			p.promises.withdraw(claimant.job.ID)
			next, allowed := p.withinLimits(*claimant)
			claimant.turn = turnInOrder
			if allowed && try.honour(next) {
				claimant.turn = try.then
			}
			return claimant.turn != turnInOrder
		})
	}
}

func (p *pass) startOnClaim(next queueEntry) bool {
	placements := p.promises.claimedPlacements(next)
	if placements == nil || !p.nodes.fitUntil(next.length, next, placements, viewActual) {
		return false
	}
	p.limits.charge(next.job, totalShare(placements))
	p.launch(next, placements)
	return true
}

func (p *pass) renewClaim(next queueEntry) bool {
	placements := p.promises.claimedPlacements(next)
	var victims []blocker
	for i := range placements {
		victims = append(victims, placements[i].stoppingBlockers()...)
	}
	if victims == nil || !p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutStopping) {
		return false
	}
	p.claim(next, placements, victims)
	return true
}

// stoppingBlockers are the stopping jobs that a pick waits for.
func (place *placement) stoppingBlockers() (stopping []blocker) {
	hostShort := !place.node.present.Now().Covers(&place.Resources)
	for _, b := range place.node.bookings {
		if b.stopping && (hostShort || b.Overlaps(place.gpus, place.Portion)) {
			stopping = append(stopping, blocker{place.node, b})
		}
	}
	return stopping
}

// startOutsideClaim starts a job that holds a claim somewhere else, since a victim may take an hour to go.
func (p *pass) startOutsideClaim(next queueEntry) {
	placements := p.placer.fitNow(next)
	if placements == nil {
		return
	}
	own := slices.IndexFunc(p.decided, func(d decision) bool { return d.job == next.job })
	// Its limits have been charged with the claim.
	if next.limits != nil && totalShare(placements) > totalShare(p.decided[own].placements) {
		return
	}
	p.decided[own] = decision{job: next.job}
	p.plan.Reservations = slices.DeleteFunc(p.plan.Reservations, func(r Reservation) bool { return r.Job == next.job.ID })
	p.launch(next, placements)
}
