package plan

import "github.com/tessel-scheduler/tessel/scheduler/plan/timeline"

// contention counts, for each GPU, the waiting jobs that could use it. Reservations are rationed by these counts, so
// that a line for one model, node or MIG profile takes none from the jobs that wait for another.
type contention struct {
	// forGPUs has, at k, each node's GPUs that more than k jobs want. forCPUs counts CPU-only jobs, as if a node had one GPU.
	forGPUs, forCPUs [][]timeline.GPUSet
}

func (c *contention) levelsOf(demand *gpuDemand) *[][]timeline.GPUSet {
	if demand.devices == 0 {
		return &c.forCPUs
	}
	return &c.forGPUs
}

// wantedOn gives the GPUs that a demand could use on one of its usable nodes.
func (demand *gpuDemand) wantedOn(node int) (gpus timeline.GPUSet) {
	if demand.devices == 0 {
		return timeline.OneGPU(0)
	}
	for i := demand.spans[node].from; i < demand.spans[node].to; i++ {
		gpus |= demand.options[i].Among
	}
	return gpus
}

func (c *contention) add(demand *gpuDemand, nodes int) {
	levels := c.levelsOf(demand)
	for i := range demand.usable.all() {
		for k, carry := 0, demand.wantedOn(i); carry != 0; k++ {
			if k == len(*levels) {
				*levels = append(*levels, make([]timeline.GPUSet, nodes))
			}
			level := (*levels)[k]
			level[i], carry = level[i]|carry, level[i]&carry
		}
	}
}

// reaches reports whether at least count jobs want each GPU that a demand could use. Counts only grow, so known keeps
// the highest that it has been seen to reach.
func (c *contention) reaches(count int, demand *gpuDemand, known *int32) bool {
	if count <= int(*known) {
		return true
	}
	levels := *c.levelsOf(demand)
	if count > len(levels) {
		return false
	}
	for i := range demand.usable.all() {
		if demand.wantedOn(i)&^levels[count-1][i] != 0 {
			return false
		}
	}
	*known = int32(count)
	return true
}
