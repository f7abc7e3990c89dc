package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// fitLater finds the first instant, from a given one, at which enough nodes have room together, and picks the best
// of them. The placements are valid until the next call.
func (pl *placer) fitLater(next queueEntry, from timeline.Instant) (timeline.Instant, []placement) {
	if next.licensed() {
		return pl.fitLaterLicensed(next, from)
	}
	return pl.searchLater(next, from)
}

func (pl *placer) searchLater(next queueEntry, from timeline.Instant) (timeline.Instant, []placement) {
	pl.placements = slices.Grow(pl.placements[:0], len(pl.nodes.all))
	for i := range next.usable.all() {
		if pl.among.allows(i) && len(pl.demands.needsOn(next.resourceDemand, &pl.nodes.all[i])) > 0 {
			pl.placements = append(pl.placements, placement{node: pl.nodes.all[i].view(next.class, viewWithoutVictims)})
		}
	}
	if len(pl.placements) < next.nodeCount {
		return timeline.Forever, nil
	}
	at, ready := pl.earliestTogether(next.shape, from)
	if at == timeline.Forever {
		return timeline.Forever, nil
	}
	before := pl.promises.previous[next.job.ID]
	if at < timeline.Horizon && !pl.promises.keepDevices {
		before = nil
	}
	kept := pl.placements[:0]
	for i := range pl.placements {
		if ready[i] != at {
			continue
		}
		n := pl.placements[i].node
		// If the job waits only for its turn to preempt, every node may be ready. Any of them will do, so stop
		// early.
		if at == 1 && next.class.hasVictims && len(kept) == next.nodeCount+maxPreemptionNodes {
			break
		}
		var best placement
		for _, want := range pl.demands.needsOn(next.resourceDemand, n) {
			if one, fits := pl.placementLater(placement{node: n, need: want}, next.lengthOn(n), at, before); fits && (best.node == nil || byScore(&one, &best) < 0) {
				best = one
			}
		}
		kept = append(kept, best)
	}
	pl.placements = kept
	return at, pl.best(next.nodeCount)
}

// earliestTogether gives the first instant at which enough of the nodes in placements have room together. It also
// gives each node's own earliest instant, where that is no later.
func (pl *placer) earliestTogether(s shape, at timeline.Instant) (timeline.Instant, []timeline.Instant) {
	ready, sorted := make([]timeline.Instant, len(pl.placements)), make([]timeline.Instant, 0, len(pl.placements))
	for {
		soonest := timeline.Forever
		for i := range pl.placements {
			if place := &pl.placements[i]; ready[i] < at {
				upTo := timeline.Forever
				if s.nodeCount == 1 {
					upTo = soonest
				}
				ready[i] = timeline.Forever
				length := s.lengthOn(place.node)
				for _, want := range pl.demands.needsOn(s.resourceDemand, place.node) {
					ready[i] = min(ready[i], place.node.timelineFor(length).EarliestFit(&want.Need, length, at, min(upTo, ready[i])))
				}
			}
			soonest = min(soonest, ready[i])
		}
		if s.nodeCount == 1 {
			return soonest, ready
		}
		// Nodes that are ready before the last one needed may no longer be by then, so look again.
		sorted = append(sorted[:0], ready...)
		slices.Sort(sorted)
		at = sorted[s.nodeCount-1]
		if at == soonest || at == timeline.Forever {
			return at, ready
		}
	}
}

// placementLater chooses the GPUs for a reservation at an instant, and scores the result. before is the
// reservation whose devices the job should keep if it can, or nil.
func (pl *placer) placementLater(place placement, length, at timeline.Instant, before *Reservation) (placement, bool) {
	n, t := place.node, place.node.timelineFor(length)
	candidates, fits := t.Fit(&place.Need, at, at.After(length))
	if !fits {
		return place, false
	}
	var own timeline.GPUSet
	moved := before != nil
	if before != nil {
		if i := slices.IndexFunc(before.Parts, func(part job.Part) bool { return part.Node == n.Name }); i >= 0 {
			had := n.bookingOf(&before.Parts[i])
			own, moved = had.GPUs, had.Positions != place.Positions
		}
	}
	then := t.Find(at)
	step, cells := t.Step(then), t.Cells(then)
	gpus, sum := n.chooseGPUs(candidates, place.Count, func(gpu int) (s gpuScore) {
		if !own.Has(gpu) {
			// To give up a GPU of its own last reservation is worse than to take one of another job's.
			s[perGPUConflicts] = 2*oneIf(before != nil) + oneIf(n.promised.Has(gpu))
		}
		s[perGPUIdle] = oneIf(step.Idle.Has(gpu))
		s[perGPUGapBefore] = int64(at - t.GPUFreeSince(gpu, place.Portion, at))
		s[perGPUFreeShare] = int64(cells[gpu].Free)
		s[perGPUSlicesLost], s[perGPULayoutLoss] = n.layoutCost(gpu, cells[gpu], place.Portion)
		return s
	})
	place.gpus = gpus
	place.score = score{
		conflicts:         sum[perGPUConflicts] + oneIf(moved),
		newLicense:        oneIf(pl.takesLicense(n)),
		devicePrice:       int64(place.device.price),
		idleGPUsTaken:     sum[perGPUIdle],
		gapLength:         sum[perGPUGapBefore],
		gpuFreeShare:      sum[perGPUFreeShare],
		migSlicesLost:     sum[perGPUSlicesLost],
		migLayoutLoss:     sum[perGPULayoutLoss],
		resourcesIdleTime: int64(at - t.ResourcesFreeSince(&place.Resources, at)),
		nodeFreeShare:     int64(step.FreeShare),
		gpuDistance:       sum[perGPUDistance],
	}
	return place, true
}

// fitOn finds the first instant after now at which a job has all of some devices together. It gives Forever if there is none.
func (pl *placer) fitOn(next queueEntry, placements []placement) timeline.Instant {
	at := timeline.Instant(1)
	for agreed, i := 0, 0; agreed < len(placements) && at != timeline.Forever; i = (i + 1) % len(placements) {
		n := pl.nodes.realNode(&placements[i]).view(next.class, viewWithoutVictims)
		length := next.lengthOn(n)
		if ready := n.timelineFor(length).EarliestFit(&placements[i].Need, length, at, timeline.Forever); ready > at {
			at, agreed = ready, 0
		}
		agreed++
		if licenses := &pl.nodes.licenses; agreed == len(placements) && at != timeline.Forever {
			if q := licenses.queryAt(next.shape, viewWithoutVictims, at); !licenses.allow(q, placements) {
				at, agreed = licenses.nextChange(q), 0
			}
		}
	}
	return at
}
