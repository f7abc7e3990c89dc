package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// node is a Node with its bookings.
type node struct {
	*Node
	position int
	nodeTraits
	// healthy are the GPUs that are in service.
	healthy  gpuSet
	bookings []booking
	// holds are the open reservations, in their order. Each also has a booking, from its start.
	holds []hold
	// present has one step, for what runs now. With no reservation, what is free only grows, so
	// most nodes need nothing more.
	present timeline
	// full and held are made when first needed. held is full less the holds.
	full, held *timeline
	reserved   bool
	// wantedByGPUJob means that a waiting GPU job could use this node.
	wantedByGPUJob bool
	// promised are the GPUs of the last pass's open reservations that this one has yet to reach.
	promised gpuSet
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
	setAsideGPUs gpuSet
}

// hold keeps what an open reservation has booked from long jobs, until its booking starts.
type hold struct {
	booking
	// begins is later than now where a reservation ahead takes the GPUs first, since a job that ends
	// before that one starts harms neither.
	begins instant
}

func (n *node) hold(open booking) {
	h := hold{booking: open}
	for _, ahead := range n.bookings {
		if ahead.from < horizon && ahead.gpus&open.gpus != 0 && ahead.competes(open.portion) {
			h.begins = max(h.begins, ahead.from)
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
	// One allocation of each kind serves all nodes. Most have about a job for each GPU.
	steps, cells, bookings := make([]step, len(all)), make([]cell, gpus), make([]booking, gpus)
	firstWith := map[nodeSignature]int{}
	for i := range all {
		n, count := &p.nodes[i], len(all[i].GPUs)
		n.Node, n.position, p.byName[all[i].Name] = &all[i], i, n
		n.nodeTraits = nodeTraits{capacity: host{n.CPUs, n.Memory}, unified: count > 0 && n.GPUs[0].Unified, uniform: true}
		for gpu := range n.GPUs {
			if n.GPUs[gpu].Problem == "" {
				n.healthy |= only(gpu)
			}
			if n.GPUs[gpu].ExclusiveMode {
				n.exclusiveMode |= only(gpu)
			}
			n.uniform = n.uniform && n.GPUs[gpu].MIG == nil && n.GPUs[gpu].Memory == n.GPUs[0].Memory
		}
		n.present = timeline{steps: steps[i : i+1 : i+1], cells: cells[:count:count], gpus: count}
		n.present.keep.cpus, n.present.keep.memory = p.rules.Keep(&n.Hardware)
		n.bookings, cells, bookings = bookings[:0:count], cells[count:], bookings[count:]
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
	sound       gpuSet
	first, last inventory.Model
	gpuMemory   inventory.Bytes
	shards      policy.Shards
}

// nodeTraits are kept in the node, since its hardware is far away in memory.
type nodeTraits struct {
	capacity host
	// uniform means that its GPUs all have the same memory, and that none can be partitioned.
	unified, uniform bool
	// exclusiveMode are the GPUs whose compute mode rules out shards.
	exclusiveMode gpuSet
}

func (p *pass) signatureOf(n *node) nodeSignature {
	b := nodeSignature{nodeTraits: n.nodeTraits, sound: n.healthy, shards: p.rules.ShardsOn(n.Name)}
	if len(n.GPUs) > 0 {
		b.first, b.last, b.gpuMemory = n.GPUs[0].Model, n.GPUs[len(n.GPUs)-1].Model, n.GPUs[0].Memory
	}
	return b
}

// resetTimeline sets a timeline of one step to the node with no jobs.
func (n *node) resetTimeline(t *timeline) {
	t.steps[0] = step{host: n.capacity, idle: n.healthy, total: inventory.GPUs(n.healthy.count()), slack: boundless}
	for gpu := range n.healthy.all() {
		if t.cells[gpu].free = inventory.WholeGPU; n.GPUs[gpu].MIG == nil {
			continue
		}
		for _, instance := range n.GPUs[gpu].MIG.Instances {
			if instance.Problem != "" { // It can be neither used nor destroyed.
				t.take(0, host{}, only(gpu), portion{positions: instance.Positions})
			}
		}
	}
}

// isEmpty reports whether nothing runs on the node now.
func (n *node) isEmpty() bool {
	now := &n.present.steps[0]
	return now.idle == n.healthy && now.host == n.capacity
}

// unkept is what CPU-only jobs may take of the node when it is empty.
func (n *node) unkept() host {
	return n.capacity.minus(n.present.keep.times(inventory.GPUs(n.healthy.count())))
}

// overrun is how much longer a job that is past its end is taken to hold its devices.
const overrun = instant(time.Second / time.Millisecond)

func (p *pass) bookPlaced(j *job.Job) {
	attempt, end := j.Last(), horizon
	if j.Request.Time > 0 {
		began := attempt.StartedAt
		if began.IsZero() {
			began = p.now
		}
		end = p.instantOf(began.Add(j.Request.Time + extraGrace(&j.Request)))
	}
	class, protected := p.classOf(j), instant(0)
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
			b.job, b.to, b.class, b.protectedUntil, b.stopping = j, end, class, protected, j.State == job.Stopping
			n.hasTimeLimit, n.needsRebooking = n.hasTimeLimit || end < horizon, n.needsRebooking || !settled
			class.placed++
			n.hasPreemptible, n.hasStopping = n.hasPreemptible || class.preemptible, n.hasStopping || b.stopping
			n.book(b)
		}
	}
}

func (n *node) bookingOf(part *job.Part) booking {
	b := booking{host: host{part.CPUs, part.Memory}}
	for i := range part.Devices {
		device := &part.Devices[i]
		gpu := device.Index
		if gpu < 0 || gpu >= len(n.GPUs) || n.GPUs[gpu].UUID != device.GPU {
			gpu = n.Find(device.GPU)
		}
		if gpu >= 0 {
			b.gpus, b.portion = b.gpus|only(gpu), portion{device.Share, device.Positions}
		}
	}
	return b
}

func (p *pass) instantOf(when time.Time) instant {
	return instant(when.UnixMilli() - p.now.UnixMilli())
}

// timeOf is zero for what is at or past the horizon.
func (p *pass) timeOf(at instant) time.Time {
	if at >= horizon {
		return time.Time{}
	}
	return p.now.Add(at.duration())
}

func (n *node) book(b booking) {
	if b.reserved() {
		n.fullTimeline()
		n.reserved = true
	} else {
		n.present.take(0, b.host, b.gpus, b.portion)
	}
	if n.full != nil {
		n.full.book(&b, b.to)
	}
	n.bookings = append(n.bookings, b)
	n.invalidate()
}

// fullTimeline gives the timeline with all bookings on it.
func (n *node) fullTimeline() *timeline {
	if n.full == nil {
		steps, gpus := len(n.bookings)+1, len(n.GPUs)
		n.full = &timeline{make([]step, 1, steps), make([]cell, gpus, gpus*steps), gpus, n.present.keep}
		n.resetTimeline(n.full)
		for i := range n.bookings {
			n.full.book(&n.bookings[i], n.bookings[i].to)
		}
	}
	return n.full
}

// timelineFor gives the timeline that a job of some length must fit.
func (p *pass) timelineFor(n *node, length instant) *timeline {
	if len(n.holds) == 0 || length.duration() <= time.Duration(p.rules.OpenBackfill) {
		return n.fullTimeline()
	}
	if n.held == nil {
		n.held = n.withHolds()
	}
	return n.held
}

// withHolds takes each open reservation's GPUs until its start, and as much of its CPUs and
// memory as will not come back with those GPUs.
func (n *node) withHolds() *timeline {
	t := n.fullTimeline().clone()
	taken := make([]host, len(n.holds))
	for i := range t.steps {
		at := t.steps[i].at
		clear(taken)
		for h, hold := range n.holds {
			if at < hold.begins || at >= hold.from {
				continue
			}
			amount := hold.host
			for _, b := range n.bookings {
				if b.gpus&hold.gpus != 0 && b.from <= at && at < b.to {
					amount = amount.minus(b.host)
				}
			}
			for earlier := range h {
				if n.holds[earlier].gpus&hold.gpus != 0 {
					amount = amount.minus(taken[earlier])
				}
			}
			if hold.keeps {
				amount = amount.atMost(t.unkept(i))
			}
			taken[h] = amount.orZero()
			unkept := t.unkept(i)
			t.take(i, taken[h], hold.gpus, hold.portion)
			// Short jobs may still use those GPUs, so a hold must free nothing for CPU-only jobs.
			t.steps[i].keptAside = t.steps[i].keptAside.minus(unkept.minus(t.unkept(i)).atMost(host{}))
		}
	}
	return t
}
