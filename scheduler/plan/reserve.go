package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// reserve books a job's earliest fit, if the nodes in service have one.
func (p *pass) reserve(next queueEntry) bool {
	if next.impossible {
		return false
	}
	// Not at 0: a job that the keep rule held back a moment ago starts in the next pass.
	at, placements := p.fitLater(next, 1)
	if placements == nil {
		next.impossible = true
		return false
	}
	placements = p.onRealNodes(placements)
	reservation := Reservation{Job: next.job.ID, Parts: partsOf(next.job, placements), Start: p.timeOf(at)}
	holding := at >= timeline.Horizon
	if holding {
		if before := p.promised[next.job.ID]; before != nil && !before.IdleSince.IsZero() {
			reservation.IdleSince = before.IdleSince
		} else if slices.ContainsFunc(placements, holdsIdleCapacity) {
			reservation.IdleSince = p.now
		}
		if until, limited := p.holdEnds(&reservation); limited {
			if holding = until.After(p.now); holding {
				p.wakeAt(until)
			}
		}
	}
	for i := range placements {
		b := placements[i].booking(next, at)
		if p.book(&placements[i], b); holding {
			placements[i].node.hold(b)
		}
	}
	p.charge(next.job, totalShare(placements))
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

// fitLater finds the first instant, from a given one, at which enough nodes have room together, and
// picks among them. The picks last until the next call.
func (p *pass) fitLater(next queueEntry, from timeline.Instant) (timeline.Instant, []placement) {
	p.placements = slices.Grow(p.placements[:0], len(p.nodes))
	for i := range next.usable.all() {
		if len(p.needsOn(next.resourceDemand, &p.nodes[i])) > 0 {
			p.placements = append(p.placements, placement{node: p.view(&p.nodes[i], next.class, viewWithoutVictims)})
		}
	}
	if len(p.placements) < next.nodeCount {
		return timeline.Forever, nil
	}
	at, ready := p.earliestTogether(next.shape, from)
	if at == timeline.Forever {
		return timeline.Forever, nil
	}
	before := p.promised[next.job.ID]
	if at < timeline.Horizon && !p.keepDevices {
		before = nil
	}
	kept := p.placements[:0]
	for i := range p.placements {
		if ready[i] != at {
			continue
		}
		n := p.placements[i].node
		// Where all that it lacks is its turn to preempt, every node may be ready, and any will do.
		if at == 1 && next.class.hasVictims && len(kept) == next.nodeCount+maxPreemptionNodes {
			break
		}
		var best placement
		for _, want := range p.needsOn(next.resourceDemand, n) {
			if one, fits := p.placementLater(placement{node: n, need: want}, next.length, at, before); fits && (best.node == nil || byScore(&one, &best) < 0) {
				best = one
			}
		}
		kept = append(kept, best)
	}
	p.placements = kept
	return at, p.cheapest(next.nodeCount)
}

// earliestTogether also gives each offered node's own earliest instant, where that is no later.
func (p *pass) earliestTogether(s shape, at timeline.Instant) (timeline.Instant, []timeline.Instant) {
	ready, sorted := make([]timeline.Instant, len(p.placements)), make([]timeline.Instant, 0, len(p.placements))
	for {
		soonest := timeline.Forever
		for i := range p.placements {
			if place := &p.placements[i]; ready[i] < at {
				upTo := timeline.Forever
				if s.nodeCount == 1 {
					upTo = soonest
				}
				ready[i] = timeline.Forever
				for _, want := range p.needsOn(s.resourceDemand, place.node) {
					ready[i] = min(ready[i], p.timelineFor(place.node, s.length).EarliestFit(&want.Need, s.length, at, min(upTo, ready[i])))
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
		if at = sorted[s.nodeCount-1]; at == soonest || at == timeline.Forever {
			return at, ready
		}
	}
}

// placementLater chooses the GPUs for a reservation at an instant, and scores the result. before is the
// reservation whose devices the job should keep if it can, or nil.
func (p *pass) placementLater(place placement, length, at timeline.Instant, before *Reservation) (placement, bool) {
	n, t := place.node, p.timelineFor(place.node, length)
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

func (p *pass) notePromises() {
	p.promised = make(map[job.ID]*Reservation, len(p.snapshot.Reservations))
	p.marked = map[job.ID]bool{}
	for i := range p.snapshot.Reservations {
		before := &p.snapshot.Reservations[i]
		at, live := job.Find(p.snapshot.Jobs, before.Job)
		if !live && before.Job.Member {
			at, live = job.Find(p.snapshot.Jobs, before.Job.Array())
		}
		if live && p.snapshot.Jobs[at].State == job.Queued {
			p.promised[before.Job] = before
			p.markPromised(before, true)
		}
	}
}

func (p *pass) withdrawPromise(id job.ID) {
	if p.marked[id] {
		p.markPromised(p.promised[id], false)
	}
}

// markPromised steers jobs that outrank a reservation to other GPUs, where they have the choice.
func (p *pass) markPromised(before *Reservation, promised bool) {
	if !before.Start.IsZero() && !p.keepDevices {
		return
	}
	if delete(p.marked, before.Job); promised {
		p.marked[before.Job] = true
	}
	for i := range before.Parts {
		if n := p.byName[before.Parts[i].Node]; n != nil && promised {
			n.promised |= n.bookingOf(&before.Parts[i]).GPUs
		} else if n != nil {
			n.promised &^= n.bookingOf(&before.Parts[i]).GPUs
		}
	}
}

// brokePromise reports whether a job now starts later than the pass before said.
func (p *pass) brokePromise() bool {
	return slices.ContainsFunc(p.decided, func(d decision) bool {
		before := p.promised[d.job.ID]
		return before != nil && d.victims == nil && !before.Start.IsZero() && d.start > p.instantOf(before.Start)
	})
}

// soonerThan compares two passes by the first job, in order, that they treat differently.
func (p *pass) soonerThan(other *pass) bool {
	for i := range min(len(p.decided), len(other.decided)) {
		mine, theirs := p.decided[i], other.decided[i]
		if mine.job.ID != theirs.job.ID {
			return p.ranking().Compare(mine.job, theirs.job) < 0
		}
		if mine.start != theirs.start {
			return mine.start < theirs.start
		}
	}
	return false
}
