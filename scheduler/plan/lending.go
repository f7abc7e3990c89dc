package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// With forecasts, reserved GPUs are lent to any job that is expected to be gone in time. A borrower is never stopped,
// so three rules keep wrong forecasts from starving the job that reserved:
//
//   - Lending ends once the jobs that were in its way at first have ended. After that only time limits count.
//   - It keeps its devices for a time that grows with its wait, so it cannot chase forecasts from node to node for good.
//   - Once it is overdue, it reserves whatever that costs.

const (
	// forecastMargin is added to a borrower's forecast, since starting and cleaning up take time too.
	forecastMargin = time.Minute
	overdueAfter   = 2 * job.Day
	// overdueReservations is how many jobs may hold a reservation for the same GPUs, if all but the first are overdue.
	overdueReservations = 3
	// Keeping GPUs idle for up to cheapIdling is always worth it. Beyond that, it is for some multiple of the job's wait.
	cheapIdling     = 10 * time.Minute
	idlingPerWaited = 2
	// A reservation keeps its devices for a part of the time that its job has waited.
	waitedPerKeep = 10
	// startSlack covers the time from a pass until its starts are recorded.
	startSlack = time.Minute
)

// bookedLength is how long a job that waits is booked for.
func bookedLength(expected forecast.Forecast, limit timeline.Instant) timeline.Instant {
	if !expected.Known() {
		return limit
	}
	return min(timeline.Length(expected.Length+forecastMargin), limit)
}

// lengthOn is how long a job must fit for on a node.
func (s shape) lengthOn(n *node) timeline.Instant {
	if s.limit > n.forecastsBarredFrom {
		return s.limit
	}
	return s.length
}

func (s *schedule) waitedBy(j *job.Job) time.Duration { return s.now.Sub(j.QueuePosition().Since) }

// mayReserve reports whether a job is early enough in the queue. With forecasts, one reservation at a time keeps large
// jobs moving, and more would only keep GPUs idle.
func (r *reserver) mayReserve(next queueEntry) bool {
	depth := 1
	if r.waitedBy(next.job) >= overdueAfter {
		depth = overdueReservations
	}
	return r.runs == nil || !r.reserved.reaches(depth, next.gpuDemand, &next.reserved)
}

// isWorthReserving weighs a job's wait against the time for which its GPUs would stand idle before its start.
// An operator who has raised a job has decided that it is worth that.
func (r *reserver) isWorthReserving(next queueEntry, placements []placement, at timeline.Instant) bool {
	waited := r.waitedBy(next.job)
	if r.runs == nil || at >= timeline.Horizon || next.devices == 0 || waited >= overdueAfter || next.job.QueuePosition().Given > 0 {
		return true
	}
	var idle timeline.Instant
	for _, place := range placements {
		for gpu := range place.gpus.All() {
			idle += at - place.node.fullTimeline().GPUFreeSince(gpu, place.Portion, at)
		}
	}
	each := (idle / timeline.Instant(next.devices*next.nodeCount)).Duration()
	return each <= max(cheapIdling, idlingPerWaited*waited)
}

// anyInTheWay reports whether a test holds for a booking that must end before a job has its placements at an instant.
func anyInTheWay(placements []placement, at timeline.Instant, test func(*booking) bool) bool {
	return slices.ContainsFunc(placements, func(place placement) bool {
		short := place.Count == 0 || !place.node.present.Now().Covers(&place.Resources)
		for i := range place.node.bookings {
			if b := &place.node.bookings[i]; b.To <= at && (short || b.Overlaps(place.gpus, place.Portion)) && test(b) {
				return true
			}
		}
		return false
	})
}

// restsOnForecast reports whether a start at an instant would move if some job ran longer than it is forecast to.
func (s *schedule) restsOnForecast(next queueEntry, placements []placement, at timeline.Instant) bool {
	inTheWay := func(b *booking) bool { return b.To <= at && b.endsByForecast() }
	return at < timeline.Horizon && (anyInTheWay(placements, at, inTheWay) || len(holdersOf(s.nodes.licenses.scarcePools(next.shape), inTheWay)) > 0)
}

// isClosed reports whether a reservation has outlasted the jobs that were in its way when it was first made.
func (r *reserver) isClosed(reservation *Reservation, placements []placement, at timeline.Instant) bool {
	began := reservation.Since.Add(startSlack)
	return r.now.After(began) && !anyInTheWay(placements, at, func(b *booking) bool {
		return b.job.State.Placed() && !b.job.Last().AssignedAt.After(began)
	})
}
