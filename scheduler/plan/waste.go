package plan

import (
	"math"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// A node's waste is how much of its free GPU capacity the jobs to come are expected to leave unused, in
// thousandths of a GPU. It is the sum of three forecasts: unusable, starved and leftover.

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

// read reuses the vacancy's memory.
func (v *freeCapacity) read(n *node) {
	now := n.present.Now()
	v.position = n.position
	v.Resources = now.Resources
	v.idle = now.Idle
	v.total = milliPerGPU * milliGPU(now.Idle.Count())
	v.fragments = v.fragments[:0]
	for gpu := range (n.healthy &^ now.Idle).All() {
		if c := n.present.Cells(0)[gpu]; c.Free > 0 && c.Taken == timeline.Unpartitioned {
			v.fragments = append(v.fragments, fragment{timeline.OneGPU(gpu), toMilliGPU(c.Free)})
			v.total += toMilliGPU(c.Free)
		}
	}
}

// setAfter makes the vacancy what another would be, with a need met on some of its GPUs.
func (v *freeCapacity) setAfter(before *freeCapacity, want *need, gpus timeline.GPUSet) {
	each := toMilliGPU(want.Share)
	v.position, v.Resources, v.idle = before.position, before.Minus(want.Resources), before.idle&^gpus
	v.total, v.fragments = before.total-each*milliGPU(gpus.Count()), v.fragments[:0]
	for _, s := range before.fragments {
		if s.gpu&gpus != 0 {
			s.free -= each
		}
		v.fragments = append(v.fragments, s)
	}
	if each < milliPerGPU && gpus&before.idle != 0 {
		v.fragments = append(v.fragments, fragment{gpus, milliPerGPU - each})
	}
}

func (m *workloadMix) waste(v *freeCapacity) float64 {
	if v.total <= 0 {
		return 0
	}
	waste := m.unusable(v) + m.stranded(v)
	for _, s := range v.fragments {
		waste += m.leftover(s.free)
	}
	return waste
}

// unusable is what the next job could not use: the slivers that are too small for it, or all that is
// free if it does not fit. This is the measure of Fragmentation Gradient Descent.
func (m *workloadMix) unusable(v *freeCapacity) float64 {
	unusable := float64(v.total)
	for i := range m.common {
		s := &m.common[i]
		if s.Exceeds(&v.Resources) {
			continue
		}
		among := s.eligible.gpus[v.position]
		count := (among & v.idle).Count()
		usable := milliPerGPU * milliGPU(count)
		if s.each < milliPerGPU {
			for _, other := range v.fragments {
				if other.free >= s.each && other.gpu&among != 0 {
					count++
					usable += other.free
				}
			}
		}
		if count >= s.count {
			unusable -= s.weight * float64(usable)
		}
	}
	return unusable
}

// stranded is what would still be free when the CPUs or the memory ran out, at the rate of the mix.
func (m *workloadMix) stranded(v *freeCapacity) float64 {
	// Jobs come in lumps, so the last of the CPUs and memory seldom finds a taker.
	const taken = 0.9
	return max(float64(v.total)-taken*m.supportedGPUs(v), 0)
}

// supportedGPUs is how much GPU the free CPUs and memory are enough for.
func (m *workloadMix) supportedGPUs(v *freeCapacity) float64 {
	if len(m.common) == 0 {
		return math.Inf(1)
	}
	return max(min(float64(v.CPUs())*m.gpusPerCPU, float64(v.Memory())*m.gpusPerByte), 0)
}

// leftover is what a sliver is expected to end as, if it takes each shard that comes and fits.
func (m *workloadMix) leftover(free milliGPU) float64 {
	// noMore weighs the chance that none comes, so that a rare size of shard does not count as sure.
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
