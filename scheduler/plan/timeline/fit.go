package timeline

import "github.com/tessel-scheduler/tessel/inventory"

// Need is what one job needs of a timeline: resources, and a portion of each of Count GPUs from Among.
type Need struct {
	Resources
	Portion
	Among GPUSet
	Count int
	// MustLeaveKept is as in Booking.
	MustLeaveKept bool
}

// Usable narrows a set to the GPUs that have room for a portion during a step.
func (t *Timeline) Usable(i int, among GPUSet, each Portion) GPUSet {
	if each.Share == inventory.WholeGPU {
		return among & t.steps[i].Idle
	}
	cells := t.Cells(i)
	for gpu := range (among &^ t.steps[i].Idle).All() {
		if !cells[gpu].admits(each) {
			among &^= OneGPU(gpu)
		}
	}
	return among
}

// Fit reports whether a need is met from one instant up to another, and gives all the GPUs that would do.
func (t *Timeline) Fit(want *Need, from, to Instant) (GPUSet, bool) {
	gpus := want.Among
	first := t.Find(from)
	for i := first; i < len(t.steps) && t.steps[i].At < to; i++ {
		s := &t.steps[i]
		gpus = t.Usable(i, gpus, want.Portion)
		if gpus.Count() < want.Count || !s.Covers(&want.Resources) {
			return 0, false
		}
		if i == first && want.MustLeaveKept && !t.leavesKept(i, want) {
			return 0, false
		}
		if s.guarded != [len(s.guarded)]bool{} && t.takesGuarded(i, want) {
			return 0, false
		}
		// A job that starts together with a reservation ranks below it and goes after it, so it needs no slack there.
		if i > first && s.hasSlack {
			if extra := t.beyondKept(want.Resources, want.Share, want.Count); !s.slack.Covers(&extra) {
				return 0, false
			}
		}
	}
	return gpus, true
}

// FitNow is Fit for the present instant alone. It has no loop, because the planner calls it for each job and node.
func (t *Timeline) FitNow(want *Need) (GPUSet, bool) {
	gpus := t.Usable(0, want.Among, want.Portion)
	if gpus.Count() < want.Count || !t.steps[0].Covers(&want.Resources) || want.MustLeaveKept && !t.leavesKept(0, want) {
		return 0, false
	}
	return gpus, true
}

func (t *Timeline) takesGuarded(i int, want *Need) bool {
	unkept := t.Unkept(i)
	for resource, extra := range t.beyondKept(want.Resources, want.Share, want.Count) {
		if t.steps[i].guarded[resource] && extra > max(unkept[resource], 0) {
			return true
		}
	}
	return false
}

func (t *Timeline) leavesKept(i int, want *Need) bool {
	unkept := t.Unkept(i)
	return unkept.Covers(&want.Resources)
}

// EarliestFit gives the first start, between from and upTo, at which a need is met for a length of time.
// It gives Forever if there is none.
func (t *Timeline) EarliestFit(want *Need, length, from, upTo Instant) Instant {
	for i := t.Find(from); i < len(t.steps) && t.steps[i].At <= upTo; i++ {
		at := max(from, t.steps[i].At)
		if _, ok := t.Fit(want, at, at.After(length)); ok {
			return at
		}
	}
	return Forever
}

// GPUFreeSince is from when a GPU has had room for a portion, without a break, up to an instant.
func (t *Timeline) GPUFreeSince(gpu int, each Portion, at Instant) Instant {
	i := t.Find(at)
	for i > 0 && t.Cells(i - 1)[gpu].admits(each) {
		i--
	}
	return t.steps[i].At
}

// ResourcesFreeSince is from when some resources have been free, without a break, up to an instant.
func (t *Timeline) ResourcesFreeSince(want *Resources, at Instant) Instant {
	i := t.Find(at)
	for i > 0 && t.steps[i-1].Covers(want) {
		i--
	}
	return t.steps[i].At
}

// GPUFreeUntil is when a GPU first has no room for a portion, and at most Horizon.
func (t *Timeline) GPUFreeUntil(gpu int, each Portion) Instant {
	for i := range t.steps {
		if !t.Cells(i)[gpu].admits(each) {
			return min(t.steps[i].At, Horizon)
		}
	}
	return Horizon
}
