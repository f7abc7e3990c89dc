package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// node is a Node with its bookings.
type node struct {
	*Node
	position int
	nodeTraits
	// healthy are the GPUs that are in service.
	healthy  timeline.GPUSet
	bookings []booking
	// holds are the open reservations, in their order. Each also has a booking, from its start.
	holds []hold
	// present has one step, for what runs now. With no reservation, what is free only grows, so
	// most nodes need nothing more.
	present timeline.Timeline
	// full and held are made when first needed. held is full less the holds.
	full, held *timeline.Timeline
	reserved   bool
	// wantedByGPUJob means that a waiting GPU job could use this node.
	wantedByGPUJob bool
	// promised are the GPUs of the last pass's open reservations that this one has yet to reach.
	promised timeline.GPUSet
	// idleGPUs is the node's place in the index.
	idleGPUs int
	// hasPreemptible means that some kind of job could preempt one that was placed here before the pass.
	hasPreemptible, hasStopping bool
	// views last until the bookings change, which version counts.
	views   []view
	version int
	// placedVersion is the version with only the placed jobs booked. carried means that the pass before booked those.
	placedVersion int
	carriedOver   bool
	// hasTimeLimit means that a placed job has an end, and unsettled that time may do more than bring that nearer.
	hasTimeLimit, needsRebooking bool
	// firstIdentical is the position of the first node that is like this one when both are empty.
	firstIdentical int
	// waste holds under one mix, until the bookings change.
	waste    float64
	wasteMix *workloadMix
	// preemptionCosts is set only on a view.
	preemptionCosts []preemptionCost
	// setAsideGPUs is, in a view, the GPUs that are now set aside for its kind.
	setAsideGPUs timeline.GPUSet
}

// hold keeps what an open reservation has booked from long jobs, until its booking starts.
type hold struct {
	booking
	// begins is later than now where a reservation ahead takes the GPUs first, since a job that ends
	// before that one starts harms neither.
	begins timeline.Instant
}

func (n *node) hold(open booking) {
	h := hold{booking: open}
	for _, ahead := range n.bookings {
		if ahead.From < timeline.Horizon && ahead.Overlaps(open.GPUs, open.Portion) {
			h.begins = max(h.begins, ahead.From)
		}
	}
	n.holds = append(n.holds, h)
	n.invalidate()
}

// invalidate drops what was worked out from the bookings.
func (n *node) invalidate() { n.held, n.views, n.wasteMix, n.version = nil, nil, nil, n.version+1 }

func (p *pass) layOutNodes() {
	all := p.snapshot.Nodes
	p.nodes, p.byName = make([]node, len(all)), make(map[inventory.NodeName]*node, len(all))
	gpus := 0
	for i := range all {
		gpus += len(all[i].GPUs)
	}
	// One allocation serves all nodes. Most have about a job for each GPU.
	arena, bookings := timeline.NewArena(len(all), gpus), make([]booking, gpus)
	firstWith := map[nodeSignature]int{}
	for i := range all {
		n, count := &p.nodes[i], len(all[i].GPUs)
		n.Node, n.position, p.byName[all[i].Name] = &all[i], i, n
		n.nodeTraits = nodeTraits{capacity: timeline.Host(n.CPUs, n.Memory), unified: count > 0 && n.GPUs[0].Unified, uniform: true}
		for gpu := range n.GPUs {
			if n.GPUs[gpu].Problem == "" {
				n.healthy |= timeline.OneGPU(gpu)
			}
			if n.GPUs[gpu].ExclusiveMode {
				n.exclusiveMode |= timeline.OneGPU(gpu)
			}
			n.uniform = n.uniform && n.GPUs[gpu].MIG == nil && n.GPUs[gpu].Memory == n.GPUs[0].Memory
		}
		n.present = arena.New(count, timeline.Host(p.rules.Keep(&n.Hardware)))
		n.bookings, bookings = bookings[:0:count], bookings[count:]
		n.unkept = n.capacity.Minus(n.present.KeptPerGPU.Scale(inventory.GPUs(n.healthy.Count())))
		n.resetTimeline(&n.present)
		signature := p.signatureOf(n)
		if _, seen := firstWith[signature]; !seen {
			firstWith[signature] = i
		}
		n.firstIdentical = firstWith[signature]
	}
}

// nodeSignature is what tells one empty node from another.
type nodeSignature struct {
	nodeTraits
	sound       timeline.GPUSet
	first, last inventory.Model
	gpuMemory   inventory.Bytes
	shards      policy.Shards
}

// nodeTraits are kept in the node, since its hardware is far away in memory.
type nodeTraits struct {
	// unkept is what CPU-only jobs may take of the node when it is empty.
	capacity, unkept timeline.Resources
	// uniform means that its GPUs all have the same memory, and that none can be partitioned.
	unified, uniform bool
	// exclusiveMode are the GPUs whose compute mode rules out shards.
	exclusiveMode timeline.GPUSet
}

func (p *pass) signatureOf(n *node) nodeSignature {
	b := nodeSignature{nodeTraits: n.nodeTraits, sound: n.healthy, shards: p.rules.ShardsOn(n.Name)}
	if len(n.GPUs) > 0 {
		b.first, b.last, b.gpuMemory = n.GPUs[0].Model, n.GPUs[len(n.GPUs)-1].Model, n.GPUs[0].Memory
	}
	return b
}

// resetTimeline sets a timeline of one step to the node with no jobs.
func (n *node) resetTimeline(t *timeline.Timeline) {
	t.Reset(n.capacity, n.healthy)
	for gpu := range n.healthy.All() {
		if n.GPUs[gpu].MIG == nil {
			continue
		}
		for _, instance := range n.GPUs[gpu].MIG.Instances {
			if instance.Problem != "" { // It can be neither used nor destroyed.
				t.Take(0, &timeline.Resources{}, timeline.OneGPU(gpu), timeline.Portion{Positions: instance.Positions})
			}
		}
	}
}

// isEmpty reports whether nothing runs on the node now.
func (n *node) isEmpty() bool {
	now := n.present.Now()
	return now.Idle == n.healthy && now.Resources == n.capacity
}

// overrun is how much longer a job that is past its end is taken to hold its devices.
const overrun = timeline.Instant(time.Second / time.Millisecond)

func (p *pass) bookPlaced(j *job.Job) {
	attempt, end := j.Last(), timeline.Horizon
	if j.Request.Time > 0 {
		began := attempt.StartedAt
		if began.IsZero() {
			began = p.now
		}
		end = p.instantOf(began.Add(j.Request.Time + extraGrace(&j.Request)))
	}
	class, protected := p.classOf(j), timeline.Instant(0)
	switch {
	case j.State == job.Stopping && j.Reason.Code == job.ReasonPreempted:
		end = p.instantOf(attempt.StoppingAt.Add(j.Request.Notice()))
	case j.State == job.Stopping:
		end = p.instantOf(attempt.StoppingAt.Add(j.Request.Grace))
	case class.preemptible && class.minRun() > 0:
		if protected = class.minRun(); !attempt.StartedAt.IsZero() {
			protected += p.instantOf(attempt.StartedAt)
		}
		if protected > 0 {
			p.wakeAt(p.timeOf(protected))
		}
	}
	settled := j.State == job.Running && !attempt.StartedAt.IsZero() && end > 0 && (!class.preemptible || class.minRun() == 0)
	if end <= 0 {
		end = overrun
	}
	holding := attempt.Holding()
	for i := range holding {
		if n := p.byName[holding[i].Node]; n != nil && !n.carriedOver {
			b := n.bookingOf(&holding[i])
			b.job, b.To, b.class, b.protectedUntil, b.stopping = j, end, class, protected, j.State == job.Stopping
			n.hasTimeLimit, n.needsRebooking = n.hasTimeLimit || end < timeline.Horizon, n.needsRebooking || !settled
			class.placed++
			n.hasPreemptible, n.hasStopping = n.hasPreemptible || class.preemptible, n.hasStopping || b.stopping
			n.book(b)
		}
	}
}

func (n *node) bookingOf(part *job.Part) booking {
	var b booking
	b.Resources = timeline.Host(part.CPUs, part.Memory)
	for i := range part.Devices {
		device := &part.Devices[i]
		gpu := device.Index
		if gpu < 0 || gpu >= len(n.GPUs) || n.GPUs[gpu].UUID != device.GPU {
			gpu = n.Find(device.GPU)
		}
		if gpu >= 0 {
			b.GPUs, b.Portion = b.GPUs|timeline.OneGPU(gpu), timeline.Portion{Share: device.Share, Positions: device.Positions}
		}
	}
	return b
}

func (p *pass) instantOf(when time.Time) timeline.Instant {
	return timeline.Instant(when.UnixMilli() - p.now.UnixMilli())
}

// timeOf is zero for what is at or past the horizon.
func (p *pass) timeOf(at timeline.Instant) time.Time {
	if at >= timeline.Horizon {
		return time.Time{}
	}
	return p.now.Add(at.Duration())
}

func (n *node) book(b booking) {
	if b.Reserved() {
		n.fullTimeline()
		n.reserved = true
	} else {
		n.present.Take(0, &b.Resources, b.GPUs, b.Portion)
	}
	if n.full != nil {
		n.full.Book(&b.Booking)
	}
	n.bookings = append(n.bookings, b)
	n.invalidate()
}

// fullTimeline gives the timeline with all bookings on it.
func (n *node) fullTimeline() *timeline.Timeline {
	if n.full == nil {
		n.full = new(timeline.New(len(n.GPUs), n.present.KeptPerGPU, len(n.bookings)+1))
		n.resetTimeline(n.full)
		for i := range n.bookings {
			n.full.Book(&n.bookings[i].Booking)
		}
	}
	return n.full
}

// timelineFor gives the timeline that a job of some length must fit.
func (p *pass) timelineFor(n *node, length timeline.Instant) *timeline.Timeline {
	if len(n.holds) == 0 || length.Duration() <= time.Duration(p.rules.OpenBackfill) {
		return n.fullTimeline()
	}
	if n.held == nil {
		n.held = n.withHolds()
	}
	return n.held
}

// withHolds takes each open reservation's GPUs until its start, and as much of its CPUs and
// memory as will not come back with those GPUs.
func (n *node) withHolds() *timeline.Timeline {
	t := n.fullTimeline().Clone()
	taken := make([]timeline.Resources, len(n.holds))
	for i := range t.Len() {
		at := t.Step(i).At
		clear(taken)
		for h, hold := range n.holds {
			if at < hold.begins || at >= hold.From {
				continue
			}
			amount := hold.Resources
			for _, b := range n.bookings {
				if b.GPUs&hold.GPUs != 0 && b.From <= at && at < b.To {
					amount = amount.Minus(b.Resources)
				}
			}
			for earlier := range h {
				if n.holds[earlier].GPUs&hold.GPUs != 0 {
					amount = amount.Minus(taken[earlier])
				}
			}
			if hold.MustLeaveKept {
				amount = amount.Min(t.Unkept(i))
			}
			taken[h] = amount.NonNegative()
			t.Hold(i, &taken[h], hold.GPUs, hold.Portion)
		}
	}
	return t
}

func (n *node) isHeldFor(j *job.Job) bool {
	return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job == j })
}
