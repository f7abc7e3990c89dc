package timeline

import (
	"iter"
	"math/bits"

	"github.com/tessel-scheduler/tessel/inventory"
)

// GPUSet has a bit for each GPU of one node, by its position in the node's hardware.
type GPUSet uint64

// OneGPU gives the set of a single GPU.
func OneGPU(gpu int) GPUSet { return 1 << gpu }

// AllGPUs gives the set of every GPU of a node that has count of them.
func AllGPUs(count int) GPUSet { return 1<<count - 1 }

// Has reports whether a GPU is in the set.
func (s GPUSet) Has(gpu int) bool { return s&OneGPU(gpu) != 0 }

// Count is the size of the set.
func (s GPUSet) Count() int { return bits.OnesCount64(uint64(s)) }

// Lowest gives the count GPUs with the lowest positions.
func (s GPUSet) Lowest(count int) GPUSet {
	rest := s
	for range count {
		rest &= rest - 1
	}
	return s &^ rest
}

// All gives the positions in rising order.
func (s GPUSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(s); rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}

// Portion is what a job takes of each of its GPUs.
type Portion struct {
	Share inventory.Share
	// Positions is set only for a MIG instance.
	Positions inventory.Positions
}

// Competes reports whether two portions of one GPU could stand in each other's way.
func (p Portion) Competes(other Portion) bool {
	return p.Positions == 0 || other.Positions == 0 || p.Positions&other.Positions != 0
}

// Cell is the state of one GPU during one step.
type Cell struct {
	// Free can be below zero under a hold.
	Free inventory.Share
	// Taken has the MIG positions that are in use, or Unpartitioned.
	Taken inventory.Positions
}

// Unpartitioned marks a GPU that has a whole-GPU or shard job, and so cannot be in MIG mode.
const Unpartitioned inventory.Positions = 1 << 15

func (c Cell) admits(p Portion) bool {
	if p.Positions == 0 {
		return c.Free >= p.Share && c.Taken&^Unpartitioned == 0
	}
	return c.Free >= p.Share && c.Taken&(p.Positions|Unpartitioned) == 0
}
