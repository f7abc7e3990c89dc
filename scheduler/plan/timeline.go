package plan

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// instant counts milliseconds from the time of the pass.
type instant int64

const (
	// horizon is when jobs with no time limit are taken to end: after every limited one. One that
	// starts at or after a multiple of it ends at the next.
	horizon instant = 1 << 42
	// forever is after every booking.
	forever instant = math.MaxInt64
)

// lengthOf is how long a job is booked for, or horizon if it has no time limit.
func lengthOf(request *job.Request) instant {
	if request.Time == 0 {
		return horizon
	}
	return instantsIn(request.Time + extraGrace(request))
}

func instantsIn(length time.Duration) instant {
	return instant((length + time.Millisecond - 1) / time.Millisecond)
}

// extraGrace is booked with the time limit, or a long grace would be a way to delay a reservation.
func extraGrace(request *job.Request) time.Duration { return max(request.Grace-job.DefaultGrace, 0) }

func (t instant) after(length instant) instant {
	if length == horizon {
		return (t/horizon + 1) * horizon
	}
	return t + length
}

func (t instant) duration() time.Duration { return time.Duration(t) * time.Millisecond }

// host is an amount of a node's CPUs and memory.
type host struct {
	cpus   inventory.MilliCPU
	memory inventory.Bytes
}

var boundless = host{1 << 61, 1 << 61}

func (h host) minus(other host) host { return host{h.cpus - other.cpus, h.memory - other.memory} }
func (h host) atMost(other host) host {
	return host{min(h.cpus, other.cpus), min(h.memory, other.memory)}
}
func (h host) orZero() host { return host{max(h.cpus, 0), max(h.memory, 0)} }

func (h host) times(gpus inventory.Share) host {
	return host{inventory.Scale(h.cpus, gpus), inventory.Scale(h.memory, gpus)}
}

// covers holds for whatever is not wanted, even where the node is overdrawn.
func (h host) covers(want host) bool {
	return (want.cpus <= 0 || h.cpus >= want.cpus) && (want.memory <= 0 || h.memory >= want.memory)
}

// booking is one job's claim on one node, from one instant up to another.
type booking struct {
	job      *job.Job
	from, to instant
	host
	gpus gpuSet
	portion
	// keeps marks a CPU-only job, which starts only where it leaves enough for the free GPUs.
	keeps bool
	class *preemptionClass
	// setAside is set where the booking is no job's.
	setAside *indexedSetAside
	// protectedUntil is when a running job's min_run ends. going means that it is stopping.
	protectedUntil instant
	stopping       bool
}

func (b *booking) reserved() bool { return b.from > 0 }

// step is what is free from its instant until the next step's.
type step struct {
	at instant
	host
	// idle are the GPUs that are wholly free, and total is the sum of what is free on all of them.
	idle  gpuSet
	total inventory.Share
	// slack is what jobs that start earlier may still take here, beyond what their GPUs are kept. It is
	// boundless unless a CPU-only reservation starts here, which needs the kept amounts to be there.
	slack host
	// keptAside is what stays kept for GPUs that a hold took out of total.
	keptAside host
}

// cell is one GPU in one step.
type cell struct {
	// free can be below zero under a hold.
	free  inventory.Share
	taken inventory.Positions
}

// unpartitioned marks a GPU that has a whole-GPU or shard job, and so cannot be in MIG mode.
const unpartitioned inventory.Positions = 1 << 15

func (c cell) admits(p portion) bool {
	if p.positions == 0 {
		return c.free >= p.share && c.taken&^unpartitioned == 0
	}
	return c.free >= p.share && c.taken&(p.positions|unpartitioned) == 0
}

// competes reports whether two portions of one GPU could stand in each other's way.
func (p portion) competes(other portion) bool {
	return p.positions == 0 || other.positions == 0 || p.positions&other.positions != 0
}

// timeline is what is free on one node over time. The last step lasts for good.
type timeline struct {
	steps []step
	// cells has a row for each step, with a cell for each GPU.
	cells []cell
	gpus  int
	// keep is what is kept from CPU-only jobs for each free GPU.
	keep host
}

func (t *timeline) row(i int) []cell { return t.cells[i*t.gpus : (i+1)*t.gpus] }

func (t *timeline) clone() *timeline {
	return &timeline{slices.Clone(t.steps), slices.Clone(t.cells), t.gpus, t.keep}
}

func (t *timeline) copyFrom(other *timeline) {
	t.steps, t.cells, t.gpus, t.keep = append(t.steps[:0], other.steps...), append(t.cells[:0], other.cells...), other.gpus, other.keep
}

// find gives the step that an instant falls in.
func (t *timeline) find(at instant) int {
	if at == 0 {
		return 0
	}
	return sort.Search(len(t.steps), func(i int) bool { return t.steps[i].at > at }) - 1
}

// split makes a step begin at an instant, and gives its position.
func (t *timeline) split(at instant) int {
	if at == forever {
		return len(t.steps)
	}
	i := t.find(at)
	if t.steps[i].at == at {
		return i
	}
	next := t.steps[i]
	next.at, next.slack = at, boundless
	t.steps = slices.Insert(t.steps, i+1, next)
	t.cells = slices.Insert(t.cells, (i+1)*t.gpus, t.row(i)...)
	return i + 1
}

func (t *timeline) book(b *booking, to instant) {
	first := t.split(b.from)
	for i, end := first, t.split(to); i < end; i++ {
		t.take(i, b.host, b.gpus, b.portion)
		if s := &t.steps[i]; i > first && s.slack != boundless {
			s.slack = s.slack.minus(t.beyondKept(b.host, b.share, b.gpus.count()))
		}
	}
	if s := &t.steps[first]; b.keeps && b.reserved() {
		s.slack.cpus = min(s.slack.cpus, t.unkept(first).cpus)
		if b.memory > 0 {
			s.slack.memory = min(s.slack.memory, t.unkept(first).memory)
		}
	}
}

func (t *timeline) beyondKept(amount host, share inventory.Share, gpus int) host {
	return amount.minus(t.keep.times(share * inventory.Share(gpus)))
}

func (t *timeline) take(i int, amount host, gpus gpuSet, each portion) {
	s, row := &t.steps[i], t.row(i)
	s.host = s.minus(amount)
	s.idle &^= gpus
	for gpu := range gpus.all() {
		s.total -= min(each.share, max(row[gpu].free, 0))
		row[gpu].free -= each.share
		row[gpu].taken |= cmp.Or(each.positions, unpartitioned)
	}
}

// need is what one job needs of one node.
type need struct {
	host
	// count of the way's GPUs must each admit its portion.
	*deviceOption
	count int
	keeps bool
}

// usable narrows a set to the GPUs that admit a portion in a step.
func (t *timeline) usable(i int, among gpuSet, each portion) gpuSet {
	if each.share == inventory.WholeGPU {
		return among & t.steps[i].idle
	}
	row := t.row(i)
	for gpu := range (among &^ t.steps[i].idle).all() {
		if !row[gpu].admits(each) {
			among &^= only(gpu)
		}
	}
	return among
}

// unkept is what a step has beyond the amounts kept for its free GPUs. It can be negative.
func (t *timeline) unkept(i int) host {
	s := &t.steps[i]
	return s.minus(t.keep.times(s.total)).minus(s.keptAside)
}

// room reports whether a need is met throughout a span, and by which GPUs.
func (t *timeline) room(want *need, from, to instant) (gpuSet, bool) {
	gpus := want.among
	first := t.find(from)
	for i := first; i < len(t.steps) && t.steps[i].at < to; i++ {
		if gpus = t.usable(i, gpus, want.portion); gpus.count() < want.count || !t.steps[i].covers(want.host) {
			return 0, false
		}
		if i == first && want.keeps && !t.unkept(i).covers(want.host) {
			return 0, false
		}
		// A job that starts with a reservation ranks below it and goes after it, so it needs no slack there.
		if slack := t.steps[i].slack; i > first && slack != boundless && !slack.covers(t.beyondKept(want.host, want.share, want.count)) {
			return 0, false
		}
	}
	return gpus, true
}

// earliest gives the first instant, from one up to another, at which there is room; or forever.
func (t *timeline) earliest(want *need, length, from, upTo instant) instant {
	for i := t.find(from); i < len(t.steps) && t.steps[i].at <= upTo; i++ {
		at := max(from, t.steps[i].at)
		if _, ok := t.room(want, at, at.after(length)); ok {
			return at
		}
	}
	return forever
}

// freeSince is from when a GPU has admitted a portion, without a break, up to an instant.
func (t *timeline) freeSince(gpu int, each portion, at instant) instant {
	i := t.find(at)
	for i > 0 && t.row(i - 1)[gpu].admits(each) {
		i--
	}
	return t.steps[i].at
}

// hostFreeSince is the same for CPUs and memory.
func (t *timeline) hostFreeSince(want host, at instant) instant {
	i := t.find(at)
	for i > 0 && t.steps[i-1].covers(want) {
		i--
	}
	return t.steps[i].at
}

// freeUntil is when a GPU that admits a portion now stops doing so, and at most the horizon.
func (t *timeline) freeUntil(gpu int, each portion) instant {
	for i := range t.steps {
		if !t.row(i)[gpu].admits(each) {
			return min(t.steps[i].at, horizon)
		}
	}
	return horizon
}
