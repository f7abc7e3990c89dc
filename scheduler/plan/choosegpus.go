package plan

import "github.com/tessel-scheduler/tessel/scheduler/plan/timeline"

// layoutCost is the harm that a portion does to a GPU's MIG layout. stranded counts the compute slices that the
// portion takes or makes unusable. rest counts the layout choices that are lost, and then a change of MIG mode.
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

// chooseGPUs picks count of the candidates. It grows a set greedily from each candidate in turn, and keeps the best
// set.
func (n *node) chooseGPUs(candidates timeline.GPUSet, count int, scoreOf func(gpu int) gpuScore) (best timeline.GPUSet, bestScore gpuScore) {
	if count == 0 {
		return 0, gpuScore{}
	}
	var usual [8]gpuScore
	scores := usual[:]
	if len(n.GPUs) > len(usual) {
		scores = make([]gpuScore, len(n.GPUs))
	}
	for gpu := range candidates.All() {
		scores[gpu] = scoreOf(gpu)
		for other := range (candidates & n.present.Now().Idle &^ timeline.OneGPU(gpu)).All() {
			scores[gpu][perGPUIdleNeighbours] += n.closeness(gpu, other)
		}
	}
	for seed := range candidates.All() {
		set, sum := timeline.OneGPU(seed), scores[seed]
		if count > 1 {
			set, sum = n.growSet(seed, candidates, count, scores)
		}
		if best == 0 || sum.less(&bestScore) {
			best, bestScore = set, sum
		}
		if set == candidates {
			break
		}
	}
	return best, bestScore
}

// growSet adds the best remaining candidate to a seed until there are count GPUs. It overwrites the
// distances in scores.
func (n *node) growSet(seed int, candidates timeline.GPUSet, count int, scores []gpuScore) (timeline.GPUSet, gpuScore) {
	for gpu := range candidates.All() {
		scores[gpu][perGPUDistance] = 0
	}
	set, sum, latest := timeline.OneGPU(seed), scores[seed], seed
	for set.Count() < count {
		next := -1
		for gpu := range (candidates &^ set).All() {
			scores[gpu][perGPUDistance] -= n.closeness(gpu, latest)
			if next < 0 || scores[gpu].less(&scores[next]) {
				next = gpu
			}
		}
		set |= timeline.OneGPU(next)
		sum.add(&scores[next])
		latest = next
	}
	return set, sum
}
