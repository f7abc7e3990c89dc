package plan

import (
	"math"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// wasteChecksPerPass bounds the nodes whose waste a pass works out. Later starts take the fullest node that fits.
// That costs little, because a pass that starts so many jobs has a queue to fill the gaps from.
const wasteChecksPerPass = 50_000

// packer puts a job where it adds the least waste.
type packer struct {
	rules   *policy.Policy
	jobs    []*job.Job
	nodes   *nodeTable
	demands *demandTable

	// mix is read on first use, and lastMix is from an earlier pass of a series.
	mix, lastMix *workloadMix
	wasteChecks  int
	// active is set while the placements of one job are scored by their waste.
	active bool
	// before and after are a node's free capacity without and with the job that is being scored.
	before, after freeCapacity
	wasteBefore   float64
}

// appliesTo reports whether a job is placed by its waste. A job on several nodes is not, because it needs whole
// nodes kept free. Nor is a job that may get a MIG instance.
func (pk *packer) appliesTo(s shape) bool {
	return s.nodeCount == 1 && !s.anyInstance && pk.wasteChecks < wasteChecksPerPass
}

func (pk *packer) strandsGPUs(place *placement) bool {
	pk.before.read(place.node)
	pk.after.setAfter(&pk.before, &place.need, place.gpus)
	return math.Ceil(pk.mix.supportedGPUs(&pk.after)) < float64(pk.after.total)
}

// leastWasteful gives the best node that is in use and the best that is empty. Either may be nil. It skips nodes
// with reservations, because the placer has scored all of those already.
func (pk *packer) leastWasteful(s shape) (best [2]*node) {
	var least [2]packingScore
	seenEmpty := newNodeSet(len(pk.nodes.all))
	for i := range s.candidates.all() {
		pk.wasteChecks++
		n := &pk.nodes.all[i]
		now, empty := n.present.Now(), oneIf(len(n.bookings) == 0)
		if n.reserved || empty == 1 && seenEmpty.has(n.firstIdentical) || s.dropIfFull(n) {
			continue
		}
		if empty == 1 && n.promised == 0 {
			seenEmpty.put(n.firstIdentical, true)
		}
		needs := pk.demands.needsOn(s.resourceDemand, n)
		for k := range needs {
			want := &needs[k]
			candidates, fits := n.present.FitNow(&want.Need)
			candidates &^= n.promised
			if !fits || candidates.Count() < want.Count || want.Count == 0 && !want.MustLeaveKept {
				continue
			}
			pk.measureWaste(n)
			consider := func(gpus timeline.GPUSet, free inventory.Share) {
				estimate := packingScore{
					gpuFreeShare: oneIf(free == inventory.WholeGPU), addedWaste: pk.wasteAdded(want, gpus), exactGPUFreeShare: int64(free),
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

// measureWaste works out a node's present waste. Calls of wasteAdded then refer to that node.
func (pk *packer) measureWaste(n *node) {
	pk.before.read(n)
	if n.wasteMix != pk.mix {
		n.waste, n.wasteMix = pk.mix.waste(&pk.before), pk.mix
	}
	pk.wasteBefore = n.waste
}

func (pk *packer) wasteAdded(want *need, gpus timeline.GPUSet) int64 {
	pk.after.setAfter(&pk.before, want, gpus)
	return roundedIncrease(pk.wasteBefore, pk.mix.waste(&pk.after))
}
