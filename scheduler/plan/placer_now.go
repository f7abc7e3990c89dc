package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// extraPlacements is how many more placements than a job needs are scored from one group of nodes.
const extraPlacements = 3

// fitNow picks where a job starts now, or returns nil. The placements are valid until the next call.
func (pl *placer) fitNow(next queueEntry) []placement {
	if pl.demands.knownToFail(next.shape, next.failedStarts) {
		return nil
	}
	if next.licensed() {
		return pl.fitNowLicensed(next)
	}
	placements := pl.search(next)
	if placements == nil {
		failed := next.shape
		if pl.withRoom < next.nodeCount { // No job with this demand fits, however short it is.
			failed.length, failed.limit = 0, 0
		} else if !pl.nodes.anyBarsForecasts {
			failed.limit = 0
		}
		failed.noteFailure(&next.failedStarts)
	}
	return placements
}

func (pl *placer) search(next queueEntry) []placement {
	if next.candidates == nil {
		next.candidates = slices.Clone(next.usable)
	}
	pl.placements, pl.withRoom = pl.placements[:0], 0
	// Groups go from the fullest to the emptiest, so that whole GPUs and whole nodes stay free.
	pl.collect(next.shape, pl.nodes.index.reserved, true)
	found := 0
	if next.devices == 0 {
		found = pl.collect(next.shape, pl.nodes.index.withoutGPUs, false)
	} else if !next.gpu.Whole() {
		found = pl.collect(next.shape, pl.nodes.index.shared, false)
	}
	for idle := next.devices; idle < len(pl.nodes.index.byIdle) && found < next.nodeCount; idle++ {
		found += pl.collect(next.shape, pl.nodes.index.byIdle[idle], false)
	}
	if len(pl.placements) < next.nodeCount {
		return nil
	}
	if pl.packer.appliesTo(next.shape) {
		return pl.pack(next.shape)
	}
	return pl.best(next.nodeCount)
}

// collect adds placements from a group: from all of the reserved nodes, or from a few of the others. It gives the
// number that have no conflicts and the lowest price.
func (pl *placer) collect(s shape, group nodeSet, reserved bool) (found int) {
	before := len(pl.placements)
	for i := range group.common(s.candidates) {
		n := &pl.nodes.all[i]
		if !pl.among.allows(i) || n.reserved != reserved || s.dropIfFull(n) || s.devices > 0 && !s.gpu.Whole() && pl.hasPlacementOn(n, before) {
			continue
		}
		best, hasRoom := pl.bestNow(s, n)
		s.candidates.put(i, hasRoom)
		pl.withRoom += int(oneIf(hasRoom))
		if best.node == nil {
			continue
		}
		pl.placements = append(pl.placements, best)
		found += int(oneIf(best.score[conflicts]+best.score[newLicense] == 0 && best.device.price == s.minPrice))
		// One empty node is as good as another.
		if !reserved && found >= s.nodeCount+extraPlacements*int(oneIf(len(n.bookings) > 0)) {
			break
		}
	}
	return found
}

// dropIfFull removes a node from the candidates if a quick test shows that it has no room now, and reports whether
// it did. That rules out most nodes of a busy cluster.
func (demand *resourceDemand) dropIfFull(n *node) bool {
	now := n.present.Now()
	short := demand.devices > 0 && now.FreeShare < demand.minShare*inventory.Share(demand.devices) || demand.CPUs() != allCPUs && !now.Covers(&demand.Resources)
	if short {
		demand.candidates.put(n.position, false)
	}
	return short
}

// bestNow gives a node's best placement, whose node is nil if there is none. It also reports whether the node would
// have room without its reservations.
func (pl *placer) bestNow(s shape, n *node) (best placement, hasRoom bool) {
	best, hasRoom = pl.bestIn(s, n.view(s.class, viewActual))
	if best.node == nil && hasRoom && s.class.preemptible {
		best, _ = pl.bestIn(s, n.view(s.class, viewWithoutPreemptors))
		best.score[conflicts] += inventory.MaxGPUsPerNode // The job will be preempted here, so any other node is better.
	}
	return best, hasRoom
}

func (pl *placer) bestIn(s shape, n *node) (best placement, hasRoom bool) {
	needs := pl.demands.needsOn(s.resourceDemand, n)
	for k := range needs {
		want := &needs[k]
		gpus, fits := n.present.FitNow(&want.Need)
		hasRoom = hasRoom || fits
		if fits && n.reserved {
			length := s.lengthOn(n)
			gpus, fits = n.timelineFor(length).Fit(&want.Need, 0, length)
		}
		if !fits {
			continue
		}
		if place := pl.placementNow(n, want, gpus, s.class); best.node == nil || byScore(&place, &best) < 0 {
			best = place
		}
	}
	return best, hasRoom
}

func (pl *placer) hasPlacementOn(n *node, among int) bool {
	return slices.ContainsFunc(pl.placements[:among], func(place placement) bool { return place.node == n })
}

// placementNow chooses among the GPUs that could meet a need now, and scores the result.
func (pl *placer) placementNow(n *node, want *need, candidates timeline.GPUSet, class *preemptionClass) placement {
	future := &n.present
	if n.reserved {
		future = n.timelineFor(timeline.Horizon)
	}
	cells := n.present.Cells(0)
	if pl.packer.active {
		pl.packer.measureWaste(n)
	}
	gpus, sum := n.chooseGPUs(candidates, want.Count, func(gpu int) (s gpuScore) {
		outsideSetAside := class.admitted != "" && !n.setAsideGPUs.Has(gpu)
		s[perGPUConflicts] = oneIf(n.promised.Has(gpu)) + oneIf(outsideSetAside)
		s[perGPUGapAfter] = int64(future.GPUFreeUntil(gpu, want.Portion))
		s[perGPUFreeShare] = int64(cells[gpu].Free)
		s[perGPUSlicesLost], s[perGPULayoutLoss] = n.layoutCost(gpu, cells[gpu], want.Portion)
		s[perGPUExactFreeShare] = int64(cells[gpu].Free)
		if pl.packer.active && want.Share.Partial() {
			s[perGPUFreeShare] = oneIf(cells[gpu].Free == inventory.WholeGPU)
			s[perGPUAddedWaste] = pl.packer.wasteAdded(want, timeline.OneGPU(gpu))
		}
		return s
	})
	now := n.present.Now()
	takesKept := want.Count == 0 && !want.MustLeaveKept
	place := placement{node: n, need: *want, gpus: gpus, score: score{
		conflicts:         sum[perGPUConflicts] + oneIf(takesKept),
		newLicense:        oneIf(pl.takesLicense(n)),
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
	if pl.packer.active {
		place.score[emptyNodeTaken] = oneIf(len(n.GPUs) > 0 && n.isEmpty())
		place.score[addedWaste] = pl.packer.wasteAdded(want, gpus)
	}
	return place
}

// pack picks among the placements found so far and the nodes where the job would add the least waste.
func (pl *placer) pack(s shape) []placement {
	if pl.packer.mix == nil {
		pl.packer.mix = pl.packer.readMix()
	}
	pl.packer.active = true
	defer func() { pl.packer.active = false }()
	for i := range pl.placements {
		pl.placements[i], _ = pl.bestNow(s, pl.nodes.realNode(&pl.placements[i]))
	}
	for _, n := range pl.packer.leastWasteful(s) {
		if n == nil || !pl.among.allows(n.position) {
			continue
		}
		if place, _ := pl.bestNow(s, n); place.node != nil {
			pl.placements = append(pl.placements, place)
		}
	}
	// An empty node stays empty, unless the job would leave the best other node too few CPUs or too little memory
	// for its free GPUs.
	if pl.packer.strandsGPUs(pl.bestPlacement()) {
		for i := range pl.placements {
			pl.placements[i].score[emptyNodeTaken] = 0
		}
	}
	return pl.best(1)
}

// anyRoomFor reports whether enough nodes had room for a demand, reservations aside, when it was first asked.
func (pl *placer) anyRoomFor(demand *resourceDemand) bool {
	if demand.roomChecked {
		return demand.hadRoom
	}
	if demand.candidates == nil {
		demand.candidates = slices.Clone(demand.usable)
	}
	found := 0
	for i := range demand.candidates.all() {
		if n := &pl.nodes.all[i]; !demand.dropIfFull(n) && slices.ContainsFunc(pl.demands.needsOn(demand, n), func(want need) bool {
			_, fits := n.present.FitNow(&want.Need)
			return fits
		}) {
			found++
		}
		if found == demand.nodeCount {
			break
		}
	}
	demand.roomChecked, demand.hadRoom = true, found == demand.nodeCount
	return demand.hadRoom
}
