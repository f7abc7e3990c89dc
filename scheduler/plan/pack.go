package plan

import (
	"math"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// wasteChecksPerPass bounds the nodes that a pass looks at for their waste. The starts past it take the fullest
// node that fits, and a pass that starts so many has a queue to fill the gaps from.
const wasteChecksPerPass = 50_000

// packer puts a job where it adds the least waste.
type packer struct {
	// mix is read on first use, and lastMix is from an earlier pass of a series.
	mix, lastMix *workloadMix
	wasteChecks  int
	// packing is set while the offers for one job are weighed by their waste.
	packing bool
	// before and after are scratch space.
	before, after freeCapacity
	wasteBefore   float64
}

// packs is false for a job on several nodes, which needs whole ones kept, and where it may get an instance.
func (p *pass) packs(s shape) bool {
	return s.nodeCount == 1 && !s.anyInstance && p.wasteChecks < wasteChecksPerPass
}

// pack picks among the offers for a job, and the nodes where it would add the least waste.
func (p *pass) pack(s shape) []placement {
	if p.mix == nil {
		p.mix = p.readMix()
	}
	p.packing = true
	defer func() { p.packing = false }()
	for i := range p.placements {
		p.placements[i], _ = p.bestNow(s, p.realNode(&p.placements[i]))
	}
	for _, n := range p.leastWasteful(s) {
		if n == nil {
			continue
		}
		if place, _ := p.bestNow(s, n); place.node != nil {
			p.placements = append(p.placements, place)
		}
	}
	// An empty node is kept so, unless the job would leave the best of the others short for its free GPUs.
	if p.strandsGPUs(p.bestPlacement()) {
		for i := range p.placements {
			p.placements[i].score[emptyNodeTaken] = 0
		}
	}
	return p.cheapest(1)
}

func (p *pass) strandsGPUs(place *placement) bool {
	p.before.read(place.node)
	p.after.setAfter(&p.before, &place.need, place.gpus)
	return math.Ceil(p.mix.supportedGPUs(&p.after)) < float64(p.after.total)
}

// leastWasteful gives the best node that is in use and the best that is empty, or nil. It ranks them as
// their offers would be ranked, at a fraction of the cost. Reserved nodes have made theirs already.
func (p *pass) leastWasteful(s shape) (best [2]*node) {
	var least [2]packingScore
	seenEmpty := newNodeSet(len(p.nodes))
	for i := range s.candidates.all() {
		p.wasteChecks++
		n := &p.nodes[i]
		now, empty := n.present.Now(), oneIf(len(n.bookings) == 0)
		if n.reserved || empty == 1 && seenEmpty.has(n.firstIdentical) || s.dropIfFull(n) {
			continue
		}
		if empty == 1 && n.promised == 0 {
			seenEmpty.put(n.firstIdentical, true)
		}
		for _, want := range p.needsOn(s.resourceDemand, n) {
			candidates, fits := n.present.FitNow(&want.Need)
			if candidates &^= n.promised; !fits || candidates.Count() < want.Count || want.Count == 0 && !want.MustLeaveKept {
				continue
			}
			p.measureWaste(n)
			consider := func(gpus timeline.GPUSet, free inventory.Share) {
				estimate := packingScore{
					gpuFreeShare: oneIf(free == inventory.WholeGPU), addedWaste: p.wasteAdded(&want, gpus), exactGPUFreeShare: int64(free),
					nodeFreeShare: int64(now.FreeShare), nodeFreeCPUs: int64(now.CPUs()),
				}
				if best[empty] == nil || estimate.less(least[empty]) {
					best[empty], least[empty] = n, estimate
				}
			}
			if inUse := candidates &^ now.Idle; inUse != 0 {
				for gpu := range inUse.All() {
					consider(timeline.OneGPU(gpu), n.present.Cells(0)[gpu].Free)
				}
			} else {
				consider(candidates.Lowest(want.Count), inventory.WholeGPU)
			}
		}
	}
	return best
}

// measureWaste names the node that wasteAdded answers for.
func (p *pass) measureWaste(n *node) {
	if p.before.read(n); n.wasteMix != p.mix {
		n.waste, n.wasteMix = p.mix.waste(&p.before), p.mix
	}
	p.wasteBefore = n.waste
}

func (p *pass) wasteAdded(want *need, gpus timeline.GPUSet) int64 {
	p.after.setAfter(&p.before, want, gpus)
	return roundedIncrease(p.wasteBefore, p.mix.waste(&p.after))
}
