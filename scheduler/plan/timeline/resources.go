package timeline

import "github.com/tessel-scheduler/tessel/inventory"

// Resource is something that is booked by amount alone, unlike a GPU, which is booked by identity.
type Resource int

// To count another resource, add its name before resourceCount. The rest of this package loops over all of them.
const (
	// CPU is counted in inventory.MilliCPU.
	CPU Resource = iota
	// Memory is counted in inventory.Bytes.
	Memory
	resourceCount
)

// Resources has an amount of each Resource. An amount is negative where more is booked than exists.
type Resources [resourceCount]int64

// Host gives the Resources that consist of some CPUs and memory.
func Host(cpus inventory.MilliCPU, memory inventory.Bytes) Resources {
	return Resources{CPU: int64(cpus), Memory: int64(memory)}
}

// Unlimited gives more of each resource than any job asks for, with room left for sums not to overflow.
func Unlimited() (r Resources) {
	for i := range r {
		r[i] = 1 << 61
	}
	return r
}

// CPUs gives the amount of CPU in its own unit.
func (r *Resources) CPUs() inventory.MilliCPU { return inventory.MilliCPU(r[CPU]) }

// Memory gives the amount of Memory in its own unit.
func (r *Resources) Memory() inventory.Bytes { return inventory.Bytes(r[Memory]) }

// Minus subtracts each of the other's amounts.
func (r Resources) Minus(other Resources) Resources {
	for i := range r {
		r[i] -= other[i]
	}
	return r
}

// Min gives the smaller amount of each resource.
func (r Resources) Min(other Resources) Resources {
	for i := range r {
		r[i] = min(r[i], other[i])
	}
	return r
}

// NonNegative replaces each negative amount with zero.
func (r Resources) NonNegative() Resources {
	for i := range r {
		r[i] = max(r[i], 0)
	}
	return r
}

// Scale takes amounts for one GPU, and gives the amounts for a share of GPUs.
func (r Resources) Scale(gpus inventory.Share) Resources {
	for i := range r {
		r[i] = inventory.Scale(r[i], gpus)
	}
	return r
}

// Lacks reports whether there is less of one resource than is wanted. A resource that is not wanted is
// never lacking, even where it is overbooked.
func (r *Resources) Lacks(want *Resources, resource Resource) bool {
	return r[resource] < want[resource] && want[resource] > 0
}

// Covers reports whether no resource is lacking.
func (r *Resources) Covers(want *Resources) bool {
	for resource := range resourceCount {
		if r.Lacks(want, resource) {
			return false
		}
	}
	return true
}

// Exceeds reports whether any amount is greater than the other's.
func (r *Resources) Exceeds(other *Resources) bool {
	for i := range r {
		if r[i] > other[i] {
			return true
		}
	}
	return false
}
