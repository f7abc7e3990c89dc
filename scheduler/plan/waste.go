package plan

import (
	"math"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// A node's waste is how much of its free GPU capacity future jobs are expected to leave unused, in thousandths of a
// GPU. It is the sum of three forecasts: unusable, stranded and leftover.

// freeCapacity is what a node has free now.
type freeCapacity struct {
	position int
	timeline.Resources
	idle  timeline.GPUSet
	total milliGPU
	// fragments are the free parts of the GPUs that are in use.
	fragments []fragment
}

type fragment struct {
	gpu  timeline.GPUSet
	free milliGPU
}

// read sets the value to what a node has free, and reuses its memory.
func (free *freeCapacity) read(n *node) {
	now := n.present.Now()
	free.position = n.position
	free.Resources = now.Resources
	free.idle = now.Idle
	free.total = milliPerGPU * milliGPU(now.Idle.Count())
	free.fragments = free.fragments[:0]
	for gpu := range (n.healthy &^ now.Idle).All() {
		if c := n.present.Cells(0)[gpu]; c.Free > 0 && c.Taken == timeline.Unpartitioned {
			free.fragments = append(free.fragments, fragment{timeline.OneGPU(gpu), toMilliGPU(c.Free)})
			free.total += toMilliGPU(c.Free)
		}
	}
}

// setAfter sets the value to what is left of before once a need is met on some of its GPUs.
func (free *freeCapacity) setAfter(before *freeCapacity, want *need, gpus timeline.GPUSet) {
	each := toMilliGPU(want.Share)
	free.position, free.Resources, free.idle = before.position, before.Minus(want.Resources), before.idle&^gpus
	free.total, free.fragments = before.total-each*milliGPU(gpus.Count()), free.fragments[:0]
	for _, piece := range before.fragments {
		if piece.gpu&gpus != 0 {
			piece.free -= each
		}
		free.fragments = append(free.fragments, piece)
	}
	if each < milliPerGPU && gpus&before.idle != 0 {
		free.fragments = append(free.fragments, fragment{gpus, milliPerGPU - each})
	}
}

func (m *workloadMix) waste(free *freeCapacity) float64 {
	if free.total <= 0 {
		return 0
	}
	waste := m.unusable(free) + m.stranded(free)
	for _, piece := range free.fragments {
		waste += m.leftover(piece.free)
	}
	return waste
}

// unusable is what the next job could not use: the fragments that are too small for it, or all that is
// free if it does not fit. This is the measure of Fragmentation Gradient Descent.
func (m *workloadMix) unusable(free *freeCapacity) float64 {
	unusable := float64(free.total)
	for i := range m.common {
		profile := &m.common[i]
		if profile.Exceeds(&free.Resources) {
			continue
		}
		among := profile.eligible.gpus[free.position]
		count := (among & free.idle).Count()
		usable := milliPerGPU * milliGPU(count)
		if profile.each < milliPerGPU {
			for _, piece := range free.fragments {
				if piece.free >= profile.each && piece.gpu&among != 0 {
					count++
					usable += piece.free
				}
			}
		}
		if count >= profile.count {
			unusable -= profile.weight * float64(usable)
		}
	}
	return unusable
}

// stranded is what would still be free when the CPUs or the memory ran out, at the rate of the mix.
func (m *workloadMix) stranded(free *freeCapacity) float64 {
	// Jobs ask for large amounts at once, so the last of the CPUs and memory is seldom used.
	const taken = 0.9
	return max(float64(free.total)-taken*m.supportedGPUs(free), 0)
}

// supportedGPUs is how much GPU the free CPUs and memory are enough for.
func (m *workloadMix) supportedGPUs(free *freeCapacity) float64 {
	if len(m.common) == 0 {
		return math.Inf(1)
	}
	return max(min(float64(free.CPUs())*m.gpusPerCPU, float64(free.Memory())*m.gpusPerByte), 0)
}

// leftover is how much of a fragment is expected to stay unused, if it takes each shard that arrives and fits.
func (m *workloadMix) leftover(free milliGPU) float64 {
	// noMore weighs the chance that no shard arrives, so that a rare size of shard does not count as certain.
	const noMore = 0.02
	if free <= 0 {
		return 0
	}
	if m.leftovers[free] == 0 {
		sum, weight := noMore*float64(free), noMore
		for _, s := range m.shares {
			if s.each > free {
				break
			}
			sum += s.weight * m.leftover(free-s.each)
			weight += s.weight
		}
		m.leftovers[free] = sum / weight
	}
	return m.leftovers[free]
}

// roundedIncrease is rounded, so that placements which are as good as each other tie.
func roundedIncrease(before, after float64) int64 { return int64(math.RoundToEven(after - before)) }
