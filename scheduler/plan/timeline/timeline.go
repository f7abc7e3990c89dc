// Package timeline records what is free over time, and finds where a need fits.
//
// A Timeline is a sorted list of steps. Each step has what is free of every counted Resource, and of each
// GPU by its identity, because one GPU can be free at every instant while no single GPU is free throughout.
// The planner has a timeline for each node. A timeline with no GPUs can count what a whole cluster shares.
//
// Some resources are kept for each free GPU, so that CPU-only jobs cannot leave a GPU with no CPUs or
// memory to run on. The package knows nothing of jobs or of the policy.
package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Timeline is what is free over time. Its first step begins now, and its last step never ends.
type Timeline struct {
	steps []Step
	// cells has a row for each step, with a cell for each GPU.
	cells []Cell
	gpus  int
	// KeptPerGPU is what is kept from CPU-only jobs for each free GPU.
	KeptPerGPU Resources
}

// Step is what is free from its instant until the next step's. Only the timeline changes it.
type Step struct {
	At Instant
	Resources
	// Idle are the GPUs that are wholly free, and FreeShare is the sum of what is free on all GPUs.
	Idle      GPUSet
	FreeShare inventory.Share
	// hasSlack is set where a CPU-only reservation starts, which needs the kept amounts to be free then.
	// slack is what jobs that start earlier may still take here, beyond what is kept for their own GPUs.
	hasSlack bool
	slack    Resources
	// keptForHeld is what stays kept for the GPUs that a hold took out of FreeShare.
	keptForHeld Resources
	// guarded marks the resources of which no job may take what is kept for other GPUs than its own.
	guarded [len(Resources{})]bool
}

// Booking takes resources, and a portion of each of some GPUs, from one instant up to another.
type Booking struct {
	From, To Instant
	Resources
	GPUs GPUSet
	Portion
	// MustLeaveKept marks a CPU-only job, which starts only where it leaves enough for the free GPUs.
	MustLeaveKept bool
}

// Reserved reports whether the booking starts later than now.
func (b *Booking) Reserved() bool { return b.From > 0 }

// Overlaps reports whether the booking could stand in the way of a portion of any of some GPUs.
func (b *Booking) Overlaps(gpus GPUSet, each Portion) bool {
	return b.GPUs&gpus != 0 && b.Competes(each)
}

// Arena is the memory for the first steps of many timelines, so that a large cluster takes two allocations.
type Arena struct {
	steps []Step
	cells []Cell
}

// NewArena takes the number of timelines, and of their GPUs in all.
func NewArena(timelines, gpus int) Arena { return Arena{make([]Step, timelines), make([]Cell, gpus)} }

// New gives a timeline on which nothing is free until Reset.
func (a *Arena) New(gpus int, keptPerGPU Resources) Timeline {
	t := Timeline{a.steps[:1:1], a.cells[:gpus:gpus], gpus, keptPerGPU}
	a.steps, a.cells = a.steps[1:], a.cells[gpus:]
	return t
}

// New gives a timeline on which nothing is free until Reset. It has the memory for a number of steps.
func New(gpus int, keptPerGPU Resources, steps int) Timeline {
	return Timeline{make([]Step, 1, steps), make([]Cell, gpus, gpus*steps), gpus, keptPerGPU}
}

// Reset drops all bookings, and makes a capacity and some of the GPUs free for good.
func (t *Timeline) Reset(capacity Resources, free GPUSet) {
	t.steps, t.cells = t.steps[:1], t.cells[:t.gpus]
	t.steps[0] = Step{Resources: capacity, Idle: free, FreeShare: inventory.GPUs(free.Count())}
	clear(t.cells)
	for gpu := range free.All() {
		t.cells[gpu].Free = inventory.WholeGPU
	}
}

// Clone gives a copy that shares no memory with the timeline.
func (t *Timeline) Clone() *Timeline {
	return &Timeline{slices.Clone(t.steps), slices.Clone(t.cells), t.gpus, t.KeptPerGPU}
}

// CopyFrom makes the timeline a copy of another, in the memory that it has already.
func (t *Timeline) CopyFrom(other *Timeline) {
	t.steps = append(t.steps[:0], other.steps...)
	t.cells = append(t.cells[:0], other.cells...)
	t.gpus, t.KeptPerGPU = other.gpus, other.KeptPerGPU
}

// Len is the number of steps.
func (t *Timeline) Len() int { return len(t.steps) }

// Step gives a step by its index. The pointer is valid until the next Book.
func (t *Timeline) Step(i int) *Step { return &t.steps[i] }

// Now gives the first step.
func (t *Timeline) Now() *Step { return &t.steps[0] }

// Cells gives the state of each GPU during a step.
func (t *Timeline) Cells(i int) []Cell { return t.cells[i*t.gpus : (i+1)*t.gpus] }

// Find gives the index of the step that an instant falls in.
func (t *Timeline) Find(at Instant) int {
	if at == 0 {
		return 0
	}
	return sort.Search(len(t.steps), func(i int) bool { return t.steps[i].At > at }) - 1
}

// split makes a step begin at an instant, and gives its index.
func (t *Timeline) split(at Instant) int {
	if at == Forever {
		return len(t.steps)
	}
	i := t.Find(at)
	if t.steps[i].At == at {
		return i
	}
	next := t.steps[i]
	next.At, next.hasSlack = at, false
	t.steps = slices.Insert(t.steps, i+1, next)
	t.cells = slices.Insert(t.cells, (i+1)*t.gpus, t.Cells(i)...)
	return i + 1
}

// Book takes a booking from every step that it covers. It does not check that the booking fits.
func (t *Timeline) Book(b *Booking) {
	first := t.split(b.From)
	end := t.split(b.To)
	for i := first; i < end; i++ {
		t.Take(i, &b.Resources, b.GPUs, b.Portion)
		if s := &t.steps[i]; i > first && s.hasSlack {
			s.slack = s.slack.Minus(t.beyondKept(b.Resources, b.Share, b.GPUs.Count()))
		}
	}
	if b.MustLeaveKept && b.Reserved() {
		t.limitSlack(first, b.Resources)
	}
}

// limitSlack stops jobs that are booked later from taking what a CPU-only reservation must leave at its start.
func (t *Timeline) limitSlack(i int, reserved Resources) {
	s, unkept := &t.steps[i], t.Unkept(i)
	if !s.hasSlack {
		s.hasSlack, s.slack = true, Unlimited()
	}
	for resource, amount := range reserved {
		if amount > 0 {
			s.slack[resource] = min(s.slack[resource], unkept[resource])
		}
	}
}

// beyondKept is the part of a job's resources that was not kept for its GPUs anyway.
func (t *Timeline) beyondKept(amount Resources, each inventory.Share, gpus int) Resources {
	return amount.Minus(t.KeptPerGPU.Scale(each * inventory.Share(gpus)))
}

// Take removes resources, and a portion of each of some GPUs, from one step.
func (t *Timeline) Take(i int, amount *Resources, gpus GPUSet, each Portion) {
	s, cells := &t.steps[i], t.Cells(i)
	for resource := range amount {
		s.Resources[resource] -= amount[resource]
	}
	s.Idle &^= gpus
	for gpu := range gpus.All() {
		s.FreeShare -= min(each.Share, max(cells[gpu].Free, 0))
		cells[gpu].Free -= each.Share
		cells[gpu].Taken |= cmp.Or(each.Positions, Unpartitioned)
	}
}

// Hold is Take for GPUs that short jobs may still use. What is kept for those GPUs stays kept, so a hold
// frees nothing for CPU-only jobs.
func (t *Timeline) Hold(i int, amount *Resources, gpus GPUSet, each Portion) {
	before := t.Unkept(i)
	t.Take(i, amount, gpus, each)
	for resource, after := range t.Unkept(i) {
		t.steps[i].keptForHeld[resource] += max(after-before[resource], 0)
	}
}

// GuardKept is for a hold of a CPU-only job. Without it, GPU jobs could keep the kept amounts short, and the job out, for good.
func (t *Timeline) GuardKept(i int, held Resources) {
	for resource, amount := range held {
		t.steps[i].guarded[resource] = t.steps[i].guarded[resource] || amount > 0
	}
}

// Unkept is what a step has beyond the amounts that are kept for its free GPUs. It can be negative.
func (t *Timeline) Unkept(i int) (unkept Resources) {
	s := &t.steps[i]
	for resource := range unkept {
		unkept[resource] = s.Resources[resource] - inventory.Scale(t.KeptPerGPU[resource], s.FreeShare) - s.keptForHeld[resource]
	}
	return unkept
}
