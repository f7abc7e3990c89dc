package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// placement is what one node can give a job.
type placement struct {
	node *node
	need
	gpus  timeline.GPUSet
	score score
}

func (place *placement) booking(next queueEntry, at timeline.Instant) booking {
	return booking{
		Booking: timeline.Booking{
			From: at, To: at.After(next.length), Resources: place.Resources, GPUs: place.gpus, Portion: place.Portion, MustLeaveKept: place.MustLeaveKept,
		},
		job: next.job, class: next.class,
		// A job that starts in this pass cannot also be preempted in it.
		protectedUntil: max(next.class.minRun(), 1),
	}
}

// extraPlacements is how many more offers than it needs a job weighs from one group of nodes.
const extraPlacements = 3

// fitNow picks where a job starts now, or returns nil. The picks last until the next call.
func (p *pass) fitNow(next queueEntry) []placement {
	if p.knownToFail(next.shape, next.failedStarts) {
		return nil
	}
	if next.candidates == nil {
		next.candidates = slices.Clone(next.usable)
	}
	p.placements = p.placements[:0]
	// Groups go from the fullest to the emptiest, so that whole GPUs and whole nodes stay free.
	p.collect(next.shape, p.index.reserved, true)
	found := 0
	if next.devices == 0 {
		found = p.collect(next.shape, p.index.withoutGPUs, false)
	} else if !next.gpu.Whole() {
		found = p.collect(next.shape, p.index.shared, false)
	}
	for idle := next.devices; idle < len(p.index.byIdle) && found < next.nodeCount; idle++ {
		found += p.collect(next.shape, p.index.byIdle[idle], false)
	}
	if len(p.placements) < next.nodeCount {
		next.noteFailure(&next.failedStarts)
		return nil
	}
	if p.packs(next.shape) {
		return p.pack(next.shape)
	}
	return p.cheapest(next.nodeCount)
}

// cheapest gives some of the offers, in the order of their nodes: a job's nodes are ranked as they are listed.
func (p *pass) cheapest(count int) []placement {
	if count == 1 {
		p.placements[0] = *p.bestPlacement()
		return p.placements[:1]
	}
	// Offers are large, so they are moved only once.
	p.ranked, p.chosen = p.ranked[:0], p.chosen[:0]
	for i := range p.placements {
		p.ranked = append(p.ranked, &p.placements[i])
	}
	if len(p.placements) > count {
		slices.SortFunc(p.ranked, byScore)
	}
	slices.SortFunc(p.ranked[:count], func(a, b *placement) int { return a.node.position - b.node.position })
	for _, place := range p.ranked[:count] {
		p.chosen = append(p.chosen, *place)
	}
	return p.chosen
}

func (p *pass) bestPlacement() *placement {
	best := &p.placements[0]
	for i := range p.placements {
		if byScore(&p.placements[i], best) < 0 {
			best = &p.placements[i]
		}
	}
	return best
}

// collect adds offers from a group: from all of the reserved nodes, or from a few of the others. It
// counts those that harm nobody and have the least price.
func (p *pass) collect(s shape, group nodeSet, reserved bool) (found int) {
	before := len(p.placements)
	for i := range group.common(s.candidates) {
		n := &p.nodes[i]
		if n.reserved != reserved || s.dropIfFull(n) || s.devices > 0 && !s.gpu.Whole() && p.hasPlacementOn(n, before) {
			continue
		}
		best, hasRoom := p.bestNow(s, n)
		if s.candidates.put(i, hasRoom); best.node == nil {
			continue
		}
		p.placements = append(p.placements, best)
		found += int(oneIf(best.score[conflicts] == 0 && best.device.price == s.minPrice))
		// One empty node is as good as another.
		if !reserved && found >= s.nodeCount+extraPlacements*int(oneIf(len(n.bookings) > 0)) {
			break
		}
	}
	return found
}

// dropIfFull closes a node to a size if it plainly has no room now. That is most nodes of a busy cluster.
func (demand *resourceDemand) dropIfFull(n *node) bool {
	now := n.present.Now()
	short := demand.devices > 0 && now.FreeShare < demand.minShare*inventory.Share(demand.devices) || demand.CPUs() != allCPUs && !now.Covers(&demand.Resources)
	if short {
		demand.candidates.put(n.position, false)
	}
	return short
}

// bestNow gives a node's best offer, if it has one, and whether it has room but for its reservations.
func (p *pass) bestNow(s shape, n *node) (best placement, hasRoom bool) {
	best, hasRoom = p.bestIn(s, p.view(n, s.class, viewActual))
	if best.node == nil && hasRoom && s.class.preemptible {
		best, _ = p.bestIn(s, p.view(n, s.class, viewWithoutPreemptors))
		best.score[conflicts] += inventory.MaxGPUsPerNode // Anywhere else, it could stay.
	}
	return best, hasRoom
}

func (p *pass) bestIn(s shape, n *node) (best placement, hasRoom bool) {
	for _, want := range p.needsOn(s.resourceDemand, n) {
		gpus, fits := n.present.FitNow(&want.Need)
		if hasRoom = hasRoom || fits; fits && n.reserved {
			gpus, fits = p.timelineFor(n, s.length).Fit(&want.Need, 0, s.length)
		}
		if !fits {
			continue
		}
		if place := p.placementNow(n, &want, gpus, s.class); best.node == nil || byScore(&place, &best) < 0 {
			best = place
		}
	}
	return best, hasRoom
}

func (p *pass) hasPlacementOn(n *node, among int) bool {
	return slices.ContainsFunc(p.placements[:among], func(place placement) bool { return place.node == n })
}

// placementNow chooses among the GPUs that could meet a need now, and scores the result.
func (p *pass) placementNow(n *node, want *need, candidates timeline.GPUSet, class *preemptionClass) placement {
	future := &n.present
	if n.reserved {
		future = p.timelineFor(n, timeline.Horizon)
	}
	cells := n.present.Cells(0)
	if p.packing {
		p.measureWaste(n)
	}
	gpus, sum := n.chooseGPUs(candidates, want.Count, func(gpu int) (s gpuScore) {
		outsideSetAside := class.admitted != "" && !n.setAsideGPUs.Has(gpu)
		s[perGPUConflicts] = oneIf(n.promised.Has(gpu)) + oneIf(outsideSetAside)
		s[perGPUGapAfter] = int64(future.GPUFreeUntil(gpu, want.Portion))
		s[perGPUFreeShare] = int64(cells[gpu].Free)
		s[perGPUSlicesLost], s[perGPULayoutLoss] = n.layoutCost(gpu, cells[gpu], want.Portion)
		s[perGPUExactFreeShare] = int64(cells[gpu].Free)
		if p.packing && want.Share.Partial() {
			s[perGPUFreeShare] = oneIf(cells[gpu].Free == inventory.WholeGPU)
			s[perGPUAddedWaste] = p.wasteAdded(want, timeline.OneGPU(gpu))
		}
		return s
	})
	now := n.present.Now()
	takesKept := want.Count == 0 && !want.MustLeaveKept
	place := placement{node: n, need: *want, gpus: gpus, score: score{
		conflicts:         sum[perGPUConflicts] + oneIf(takesKept),
		devicePrice:       int64(want.device.price),
		gapLength:         sum[perGPUGapAfter],
		gpuFreeShare:      sum[perGPUFreeShare],
		migSlicesLost:     sum[perGPUSlicesLost],
		migLayoutLoss:     sum[perGPULayoutLoss],
		exactGPUFreeShare: sum[perGPUExactFreeShare],
		nodeFreeShare:     int64(now.FreeShare),
		gpuDistance:       sum[perGPUDistance],
		nodeFreeCPUs:      int64(now.CPUs()),
	}}
	if want.Count == 0 && len(n.GPUs) == 0 {
		place.score[nodeFreeShare] = -1
	}
	if p.packing {
		place.score[emptyNodeTaken] = oneIf(len(n.GPUs) > 0 && n.isEmpty())
		place.score[addedWaste] = p.wasteAdded(want, gpus)
	}
	return place
}

func partsOf(j *job.Job, placements []placement) []job.Part {
	parts := make([]job.Part, len(placements))
	for i, place := range placements {
		parts[i] = job.Part{Node: place.node.Name, CPUs: place.CPUs(), Memory: place.Memory()}
		for position := range place.gpus.All() {
			parts[i].Devices = append(slices.Grow(parts[i].Devices, place.Count-len(parts[i].Devices)), place.deviceOn(position, &j.Request))
		}
	}
	return parts
}

func (place *placement) deviceOn(position int, request *job.Request) job.Device {
	gpu := &place.node.GPUs[position]
	d := job.Device{
		Kind: job.KindGPU, GPU: gpu.UUID, Index: gpu.Index, Model: gpu.Model, Share: place.Share,
		Memory: place.device.memoryOn(gpu), Limit: job.LimitHard, Profile: place.device.profile, Positions: place.Positions,
	}
	if place.Positions != 0 {
		d.Kind = job.KindMIG
	} else if place.Share.Partial() {
		d.Kind = job.KindShard
	}
	if gpu.Unified {
		d.Memory = place.Memory() - request.Memory
	}
	// Whether a shard is also capped shows when its node tries.
	if d.Kind == job.KindShard || place.device.sharesMemory || gpu.Unified {
		d.Limit = job.LimitWatched
	}
	return d
}
