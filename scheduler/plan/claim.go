package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// A claim is the reservation of a job that waits only for its victims to stop. It is booked from the next instant,
// so that no other job takes the resources as the victims end one by one. It keeps its devices from pass to pass.

// claim books placements that will be free once the victims have stopped.
func (p *preemptor) claim(next queueEntry, placements []placement, victims []blocker) []job.Part {
	claim := decision{job: next.job, start: lastStopAt(victims), placements: placements, victims: victims}
	for i := range placements {
		b := placements[i].booking(next, claim.start)
		b.From, b.closed = 1, true
		p.nodes.book(&placements[i], b)
	}
	parts := partsOf(next.job, placements)
	p.chargeLimits(next, placements, claim.start)
	p.plan.Reservations = append(p.plan.Reservations, Reservation{Job: next.job.ID, Parts: parts, Size: next.chosenSize(), Start: p.timeOf(claim.start)})
	p.decided = append(p.decided, claim)
	p.entries.noteSize(next)
	return parts
}

func lastStopAt(victims []blocker) (at timeline.Instant) {
	for i := range victims {
		at = max(at, victims[i].stopsAt())
	}
	return at
}

// honourClaims gives each job that has preempted others the resources that they free, before any other job has its
// turn.
func (p *pass) honourClaims() {
	var left []*queueEntry
	for i := range p.jobs.queue {
		if p.jobs.queue[i].claims {
			left = append(left, &p.jobs.queue[i])
		}
	}
	// Jobs that lost their claim, for example in a restart, come last. Otherwise they could take another job's
	// claim.
	for _, try := range []struct {
		honour func(queueEntry) bool
		then   turn
	}{{p.preemptor.startOnClaim, turnTaken}, {p.preemptor.renewClaim, turnHoldsClaim}, {p.placeAtAnySize, turnTaken}} {
		left = slices.DeleteFunc(left, func(claimant *queueEntry) bool {
			p.promises.withdraw(claimant.job.ID)
			next := *claimant
			next.shape = next.byLimit()
			claimant.turn = turnInOrder
			if try.honour(next) {
				claimant.turn = try.then
			}
			return claimant.turn != turnInOrder
		})
	}
}

func (p *preemptor) startOnClaim(next queueEntry) bool {
	next, allowed := p.withinLimits(p.entries.atPromisedSize(next))
	placements := p.promises.claimedPlacements(next)
	if !allowed || placements == nil || !p.nodes.fitUntil(next.length, next, placements, viewActual) {
		return false
	}
	p.chargeLimits(next, placements, 0)
	p.launch(next, placements)
	return true
}

func (p *preemptor) renewClaim(next queueEntry) bool {
	var victims []blocker
	next, allowed := p.withinLimits(p.entries.atPromisedSize(next))
	if !allowed && !p.limits.isThrottled(next.job) {
		victims = p.limitVictims(next, false)
	}
	placements := p.promises.claimedPlacements(next)
	if placements == nil || !allowed && victims == nil {
		return false
	}
	for i := range placements {
		victims = append(victims, placements[i].stoppingBlockers()...)
	}
	victims = append(victims, holdersOf(p.nodes.licenses.scarcePools(next.shape), func(b *booking) bool { return b.stopping })...)
	if victims == nil || !p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutStopping) {
		return false
	}
	p.claim(next, placements, victims)
	return true
}

// stoppingBlockers are the stopping jobs that a placement waits for.
func (place *placement) stoppingBlockers() (stopping []blocker) {
	resourcesShort := !place.node.present.Now().Covers(&place.Resources)
	for _, b := range place.node.bookings {
		if b.stopping && (resourcesShort || b.Overlaps(place.gpus, place.Portion)) {
			stopping = append(stopping, blocker{place.node, b})
		}
	}
	return stopping
}

// startOutsideClaim starts a job that holds a claim on other devices that are free now, since a victim may take an
// hour to stop.
func (p *preemptor) startOutsideClaim(next queueEntry) {
	placements := p.placer.fitNow(next)
	// A limit that is overfull waits for the job's victims too.
	if placements == nil || next.limits != nil && slices.ContainsFunc(next.limits.counters, func(counter *limitCounter) bool { return counter.left() < 0 }) {
		return
	}
	own := slices.IndexFunc(p.decided, func(d decision) bool { return d.job == next.job })
	// The job's limits were charged for the claim, so the job may not take more than it claimed.
	if next.limits != nil && slices.ContainsFunc(next.limits.counters, func(counter *limitCounter) bool {
		return counter.heldIn(partsOf(next.job, placements)) > counter.heldIn(partsOf(next.job, p.decided[own].placements))
	}) {
		return
	}
	p.decided[own] = decision{job: next.job}
	p.plan.Reservations = slices.DeleteFunc(p.plan.Reservations, func(r Reservation) bool { return r.Job == next.job.ID })
	p.launch(next, placements)
}
