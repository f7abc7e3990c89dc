package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// gpuScore is the cost of one GPU, or the sum for a set. Less is better. first outweighs how close
// the GPUs are to each other, and then breaks ties.
type gpuScore struct {
	first     [3]int64
	then      [6]int64
	closeness int64
	// ties is how close the set is to the idle GPUs that it leaves. Taking loners keeps pairs whole.
	ties int64
}

func (c *gpuScore) add(other *gpuScore) {
	for i := range c.first {
		c.first[i] += other.first[i]
	}
	for i := range c.then {
		c.then[i] += other.then[i]
	}
	c.closeness += other.closeness
	c.ties += other.ties
}

func (c *gpuScore) less(other *gpuScore) bool {
	switch {
	case c.first != other.first:
		return slices.Compare(c.first[:], other.first[:]) < 0
	case c.closeness != other.closeness:
		return c.closeness > other.closeness
	case c.then != other.then:
		return slices.Compare(c.then[:], other.then[:]) < 0
	default:
		return c.ties < other.ties
	}
}

// layoutCost is what a portion does to a card's MIG layout. First comes how many compute slices it
// takes or strands; then how few choices it leaves; then whether the card must change its mode.
func (n *node) layoutCost(gpu int, before timeline.Cell, each timeline.Portion) (stranded, rest int64) {
	mig := n.GPUs[gpu].MIG
	if mig == nil {
		return 0, 0
	}
	switches := oneIf(mig.Enabled != (each.Positions != 0))
	if each.Positions == 0 || !mig.CanCarve() {
		return 0, switches
	}
	computeBefore, varietyBefore := mig.Room(before.Taken)
	compute, variety := mig.Room(before.Taken | each.Positions)
	return int64(computeBefore - compute), 2*int64(varietyBefore-variety) + switches
}

// sameModelBonus outweighs any link: a job runs at the pace of its slowest GPU.
const sameModelBonus = 1 << 20

func (n *node) closeness(a, b int) (score int64) {
	if links := n.GPUs[a].Closeness; b < len(links) {
		score = int64(links[b])
	}
	if n.GPUs[a].Model == n.GPUs[b].Model {
		score += sameModelBonus
	}
	return score
}

// chooseGPUs picks count of the candidates. It grows a set from each in turn, and keeps the best.
func (n *node) chooseGPUs(candidates timeline.GPUSet, count int, costOf func(gpu int) gpuScore) (best timeline.GPUSet, bestCost gpuScore) {
	if count == 0 {
		return 0, gpuScore{}
	}
	var usual [8]gpuScore
	costs := usual[:]
	if len(n.GPUs) > len(usual) {
		costs = make([]gpuScore, len(n.GPUs))
	}
	for gpu := range candidates.All() {
		costs[gpu] = costOf(gpu)
		for other := range (candidates & n.present.Now().Idle &^ timeline.OneGPU(gpu)).All() {
			costs[gpu].ties += n.closeness(gpu, other)
		}
	}
	for seed := range candidates.All() {
		set, sum := timeline.OneGPU(seed), costs[seed]
		for set.Count() < count {
			next, nextCost := -1, gpuScore{}
			for gpu := range (candidates &^ set).All() {
				added := costs[gpu]
				for member := range set.All() {
					added.closeness += n.closeness(gpu, member)
				}
				if next < 0 || added.less(&nextCost) {
					next, nextCost = gpu, added
				}
			}
			set |= timeline.OneGPU(next)
			sum.add(&nextCost)
		}
		if best == 0 || sum.less(&bestCost) {
			best, bestCost = set, sum
		}
		if set == candidates {
			break
		}
	}
	return best, bestCost
}
