package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// nodesWithRoom gives the nodes that could start the job now if they had no reservations.
func (e *explainer) nodesWithRoom(s shape) (withRoom []placement) {
	for i := range s.usable.all() {
		n := e.pass.nodes.all[i].view(s.class, viewActual)
		for _, want := range e.pass.demands.needsOn(s.resourceDemand, n) {
			if gpus, fits := n.present.FitNow(&want.Need); fits {
				withRoom = append(withRoom, placement{node: n, need: want, gpus: gpus})
				break
			}
		}
	}
	return withRoom
}

// reservationsAgainst finds the reservations ahead of a job that it would run into.
func (e *explainer) reservationsAgainst(next queueEntry, withRoom []placement) (blockers []blocker) {
	for _, place := range withRoom {
		length := next.lengthOn(place.node)
		long := length.Duration() > time.Duration(e.pass.rules.OpenBackfill)
		if _, fits := place.node.timelineFor(length).Fit(&place.Need, 0, length); fits {
			continue
		}
		var onGPUs, others []blocker
		for _, b := range place.node.bookings {
			if b.job.ID == next.job.ID {
				break // The later bookings rank below this job.
			}
			if !b.Reserved() || b.From >= length && (!long || !place.node.isHeldFor(b.job)) {
				continue
			}
			if b.Overlaps(place.gpus, place.Portion) {
				onGPUs = append(onGPUs, blocker{place.node, b})
			} else {
				others = append(others, blocker{place.node, b})
			}
		}
		if len(onGPUs) == 0 {
			onGPUs = others
		}
		// The job would delay the later reservations only by delaying the first, so only the first is named.
		first := timeline.Forever
		for _, b := range onGPUs {
			first = min(first, b.From)
		}
		blockers = append(blockers, slices.DeleteFunc(onGPUs, func(b blocker) bool { return b.From > first })...)
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return e.pass.jobs.ranking().Compare(a.job, b.job) })
	return blockers
}

// findHolders finds the jobs that must end before a job can have its placements at an instant.
func findHolders(next queueEntry, placements []placement, at timeline.Instant) (blockers []blocker) {
	for _, place := range placements {
		n := place.node
		free := n.present.Now().Resources
		if place.MustLeaveKept {
			free = n.present.Unkept(0)
		}
		gpusShort := n.present.Usable(0, place.gpus, place.Portion) != place.gpus
		for _, b := range n.bookings {
			onGPUs := b.Overlaps(place.gpus, place.Portion) && (gpusShort || b.Reserved())
			onResources := false
			for resource, amount := range b.Resources {
				onResources = onResources || amount > 0 && free.Lacks(&place.Resources, timeline.Resource(resource))
			}
			ends := b.To <= at || next.class.awaitsMinRun(&b) && b.protectedUntil <= at
			if b.job.ID != next.job.ID && ends && (onGPUs || onResources) && (b.setAside == nil || !next.class.admitted.has(b.setAside.position)) {
				blockers = append(blockers, blocker{n, b})
			}
		}
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return int(oneIf(a.Reserved()) - oneIf(b.Reserved())) })
	return blockers
}

// maxBlockers bounds a reason's list, which a listing repeats for each job.
const maxBlockers = 32

func jobsOf(blockers []blocker) (ids []job.ID) {
	for _, b := range blockers {
		if len(ids) < maxBlockers && b.setAside == nil && !slices.Contains(ids, b.job.ID) {
			ids = append(ids, b.job.ID)
		}
	}
	return ids
}

// fitsOnlyByForecast holds for a job that could borrow reserved GPUs now, if no earlier job of its user and shape waited.
func (e *explainer) fitsOnlyByForecast(next queueEntry) bool {
	withRoom := e.nodesWithRoom(next.shape)
	return len(withRoom) >= next.nodeCount && len(e.reservationsAgainst(next, withRoom)) == 0
}
