package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// reserver keeps devices, and room under limits, for the jobs that cannot start yet.
type reserver struct {
	*schedule
	// reserved counts the jobs that have reserved something.
	reserved contention
}

// reserve books a job's earliest fit if that is worth its cost. It reports false if the nodes in service have no fit.
func (r *reserver) reserve(next queueEntry) bool {
	if next.impossible {
		return false
	}
	r.bookForecasts(r.runs, false)
	reservation := Reservation{Job: next.job.ID, Size: next.chosenSize(), Since: r.now}
	if before := r.promises.previous[next.job.ID]; before != nil && !before.Since.IsZero() {
		reservation.Since, reservation.Closed, reservation.KeepUntil = before.Since, before.Closed, before.KeepUntil
	}
	at, placements := r.fitOnKeptDevices(next, reservation.KeepUntil)
	if placements == nil {
		// The search begins after now. A job that was held back only by the kept amounts, and now fits, starts in the
		// next pass.
		at, placements = r.placer.fitLater(next, 1)
		placements, reservation.KeepUntil = r.nodes.onRealNodes(placements), time.Time{}
	}
	if placements == nil {
		next.impossible = true
		return false
	}
	if at >= untilResumed { // It would keep licenses and other nodes idle for as long as the maintenance takes.
		return false
	}
	if !next.holdsOut && !r.isWorthReserving(next, placements, at) {
		return true
	}
	reservation.Parts, reservation.Start = partsOf(next.job, placements), r.timeOf(at)
	if r.runs != nil {
		reservation.IsForecast = r.restsOnForecast(next, placements, at)
		reservation.Closed = reservation.Closed || r.isClosed(&reservation, placements, at)
		r.reserved.add(next.gpuDemand, len(r.nodes.all))
	}
	if reservation.IsForecast && reservation.KeepUntil.IsZero() {
		reservation.KeepUntil = r.now.Add(r.waitedBy(next.job) / waitedPerKeep)
	}
	holding := at >= timeline.Horizon
	if holding {
		if before := r.promises.previous[next.job.ID]; before != nil && !before.IdleSince.IsZero() {
			reservation.IdleSince = before.IdleSince
		} else if slices.ContainsFunc(placements, holdsIdleCapacity) {
			reservation.IdleSince = r.now
		}
		if until, limited := r.holdEnds(&reservation); limited {
			holding = until.After(r.now)
			if holding {
				r.wakeAt(until)
			}
		}
	}
	// No GPU is kept idle for a job that has yet to get its licenses, with no end to that in sight.
	hasLicenses := r.nodes.licenses.allow(r.nodes.licenses.queryAt(next.shape, viewActual, 0), placements)
	for i := range placements {
		b := placements[i].booking(next, at)
		b.startsByForecast, b.closed, b.holdsLicenses = reservation.IsForecast, reservation.Closed, holding
		r.nodes.book(&placements[i], b)
		if holding && hasLicenses {
			placements[i].node.hold(b)
		}
	}
	if !r.awaitsMaintenance(next) {
		r.chargeLimits(next, placements, at)
	}
	r.plan.Reservations = append(r.plan.Reservations, reservation)
	r.decided = append(r.decided, decision{job: next.job, start: at, placements: placements, isForecast: reservation.IsForecast})
	return true
}

// fitOnKeptDevices gives a job's earliest fit on the devices of its last reservation, or nil once it may choose afresh.
func (r *reserver) fitOnKeptDevices(next queueEntry, keepUntil time.Time) (timeline.Instant, []placement) {
	if !keepUntil.After(r.now) {
		return timeline.Forever, nil
	}
	placements := r.promises.claimedPlacements(next)
	for i := range placements {
		// The request may have been edited since.
		needs := r.demands.needsOn(next.resourceDemand, placements[i].node)
		same := slices.IndexFunc(needs, func(want need) bool { return want.Resources == placements[i].Resources })
		if same < 0 {
			return timeline.Forever, nil
		}
		placements[i].MustLeaveKept = needs[same].MustLeaveKept
	}
	if len(placements) != next.nodeCount {
		return timeline.Forever, nil
	}
	at := r.placer.fitOn(next, placements)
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
func (s *schedule) holdEnds(open *Reservation) (time.Time, bool) {
	if s.rules.MaxHold == nil || open.IdleSince.IsZero() {
		return time.Time{}, false
	}
	return open.IdleSince.Add(time.Duration(*s.rules.MaxHold)), true
}
