package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// reserve books a job's earliest fit if that is worth its cost. It reports false if the nodes in service have no fit.
func (p *pass) reserve(next queueEntry) bool {
	if next.impossible {
		return false
	}
	p.bookForecasts(p.runs, false)
	reservation := Reservation{Job: next.job.ID, Size: next.chosenSize(), Since: p.now}
	if before := p.promises.previous[next.job.ID]; before != nil && !before.Since.IsZero() {
		reservation.Since, reservation.Closed, reservation.KeepUntil = before.Since, before.Closed, before.KeepUntil
	}
	at, placements := p.fitOnKeptDevices(next, reservation.KeepUntil)
	if placements == nil {
		// The search begins after now. A job that was held back only by the kept amounts, and now fits, starts in the
		// next pass.
		at, placements = p.placer.fitLater(next, 1)
		placements, reservation.KeepUntil = p.nodes.onRealNodes(placements), time.Time{}
	}
	if placements == nil {
		next.impossible = true
		return false
	}
	if at >= untilResumed { // It would keep licenses and other nodes idle for as long as the maintenance takes.
		return false
	}
	if !next.holdsOut && !p.isWorthReserving(next, placements, at) {
		return true
	}
	reservation.Parts, reservation.Start = partsOf(next.job, placements), p.timeOf(at)
	if p.runs != nil {
		reservation.IsForecast = p.restsOnForecast(next, placements, at)
		reservation.Closed = reservation.Closed || p.isClosed(&reservation, placements, at)
		p.reserved.add(next.gpuDemand, len(p.nodes.all))
	}
	if reservation.IsForecast && reservation.KeepUntil.IsZero() {
		reservation.KeepUntil = p.now.Add(p.waitedBy(next.job) / waitedPerKeep)
	}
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
	// No GPU is kept idle for a job that has yet to get its licenses, with no end to that in sight.
	hasLicenses := p.nodes.licenses.allow(p.nodes.licenses.queryAt(next.shape, viewActual, 0), placements)
	for i := range placements {
		b := placements[i].booking(next, at)
		b.startsByForecast, b.closed, b.holdsLicenses = reservation.IsForecast, reservation.Closed, holding
		p.nodes.book(&placements[i], b)
		if holding && hasLicenses {
			placements[i].node.hold(b)
		}
	}
	if !p.awaitsMaintenance(next) {
		p.chargeLimits(next, placements, at)
	}
	p.plan.Reservations = append(p.plan.Reservations, reservation)
	p.decided = append(p.decided, decision{job: next.job, start: at, placements: placements, isForecast: reservation.IsForecast})
	return true
}

// fitOnKeptDevices gives a job's earliest fit on the devices of its last reservation, or nil once it may choose afresh.
func (p *pass) fitOnKeptDevices(next queueEntry, keepUntil time.Time) (timeline.Instant, []placement) {
	if !keepUntil.After(p.now) {
		return timeline.Forever, nil
	}
	placements := p.promises.claimedPlacements(next)
	for i := range placements {
		// The request may have been edited since.
		needs := p.demands.needsOn(next.resourceDemand, placements[i].node)
		same := slices.IndexFunc(needs, func(want need) bool { return want.Resources == placements[i].Resources })
		if same < 0 {
			return timeline.Forever, nil
		}
		placements[i].MustLeaveKept = needs[same].MustLeaveKept
	}
	if len(placements) != next.nodeCount {
		return timeline.Forever, nil
	}
	at := p.placer.fitOn(next, placements)
	if at == timeline.Forever {
		return at, nil
	}
	return at, placements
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
