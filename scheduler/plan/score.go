package plan

import "cmp"

// score ranks the placements of one job. The first criterion that differs decides, and less is better.
// A criterion that does not apply to a start, or to a reservation, stays zero.
type score [criterionCount]int64

type criterion int

// The criteria for a placement, from the most important. Those about GPUs are sums over the job's GPUs.
const (
	// conflicts counts what the placement takes that was meant for another job, or gives up that was meant for this one.
	conflicts criterion = iota
	// newLicense prefers a node that holds the licenses which are counted by node.
	newLicense
	// devicePrice prefers the smallest device that has the GPU memory which was asked for.
	devicePrice
	// idleGPUsTaken has a reservation for part of a GPU prefer a GPU that is in use then anyway.
	idleGPUsTaken
	// gapLength has a start prefer the GPUs that are reserved soonest, which fewer other jobs could use.
	// It has a reservation prefer the GPUs that free up last, which leaves the idle ones to other jobs.
	gapLength
	// gpuFreeShare prefers the fullest GPU. While packing, it only prefers a GPU in use to an idle one.
	gpuFreeShare
	// migSlicesLost and migLayoutLoss are the results of layoutCost.
	migSlicesLost
	migLayoutLoss
	// emptyNodeTaken and addedWaste apply only while packing.
	emptyNodeTaken
	addedWaste
	// exactGPUFreeShare prefers the fullest GPU where gpuFreeShare did not.
	exactGPUFreeShare
	// resourcesIdleTime has a reservation prefer the node whose CPUs and memory free up last.
	resourcesIdleTime
	// nodeFreeShare prefers the fullest node. For a CPU-only start, a node without GPUs is the best.
	nodeFreeShare
	// gpuDistance prefers GPUs with fast links between them.
	gpuDistance
	nodeFreeCPUs
	criterionCount
)

// byScore breaks a tie by the order of the nodes, so that a plan is repeatable.
func byScore(a, b *placement) int {
	for i := range a.score {
		if a.score[i] != b.score[i] {
			return cmp.Compare(a.score[i], b.score[i])
		}
	}
	return a.node.position - b.node.position
}

// gpuScore ranks the GPUs of one node in the same way. The score of a set is the sum for its GPUs.
type gpuScore [gpuCriterionCount]int64

type gpuCriterion int

// The criteria for a GPU, from the most important. Each feeds the criterion of a placement that it resembles.
const (
	perGPUConflicts gpuCriterion = iota
	// perGPUIdle and perGPUGapBefore apply only to a reservation.
	perGPUIdle
	perGPUGapBefore
	// perGPUDistance is the negated closeness to the GPUs that are in the set already.
	perGPUDistance
	// perGPUGapAfter applies only to a start.
	perGPUGapAfter
	perGPUFreeShare
	perGPUSlicesLost
	perGPULayoutLoss
	perGPUAddedWaste
	perGPUExactFreeShare
	// perGPUIdleNeighbours is the closeness to other idle GPUs. Taking isolated GPUs first keeps linked pairs free.
	perGPUIdleNeighbours
	gpuCriterionCount
)

func (s *gpuScore) add(other *gpuScore) {
	for i := range s {
		s[i] += other[i]
	}
}

func (s *gpuScore) less(other *gpuScore) bool {
	for i := range s {
		if s[i] != other[i] {
			return s[i] < other[i]
		}
	}
	return false
}

// packingScore has the criteria by which the packer shortlists nodes, in the same order as in a score.
// It is much cheaper to work out than a whole placement.
type packingScore struct{ gpuFreeShare, addedWaste, exactGPUFreeShare, nodeFreeShare, nodeFreeCPUs int64 }

func (s packingScore) less(other packingScore) bool {
	switch {
	case s.gpuFreeShare != other.gpuFreeShare:
		return s.gpuFreeShare < other.gpuFreeShare
	case s.addedWaste != other.addedWaste:
		return s.addedWaste < other.addedWaste
	case s.exactGPUFreeShare != other.exactGPUFreeShare:
		return s.exactGPUFreeShare < other.exactGPUFreeShare
	case s.nodeFreeShare != other.nodeFreeShare:
		return s.nodeFreeShare < other.nodeFreeShare
	default:
		return s.nodeFreeCPUs < other.nodeFreeCPUs
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
