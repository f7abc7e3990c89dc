package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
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
	// present has one step, for what runs now. On a node with no reservation, what is free only grows, so most nodes
	// need no other timeline.
	present timeline.Timeline
	// full and held are made when first needed. held is full less the holds.
	full, held *timeline.Timeline
	reserved   bool
	// forecastsBarredFrom is from when a job must be gone by its time limit, and not just by a forecast.
	forecastsBarredFrom timeline.Instant
	// wantedByGPUJob means that a waiting GPU job could use this node.
	wantedByGPUJob bool
	// promised are the GPUs that the previous pass reserved for jobs which have not had their turn in this pass.
	promised timeline.GPUSet
	// idleGPUs is the node's place in the index.
	idleGPUs int
	// hasPreemptible means that a job which was placed here before the pass can be preempted. hasStopping means that
	// a job here is stopping.
	hasPreemptible, hasStopping bool
	// views are cached until the bookings change. version counts those changes.
	views   []view
	version int
	// placedVersion is the version at which only the placed jobs were booked. carriedOver means that a Series kept
	// those bookings from the previous pass.
	placedVersion int
	carriedOver   bool
	// hasTimeLimit means that a placed job has a known end. needsRebooking means that a Series cannot update the
	// bookings just by moving their ends nearer.
	hasTimeLimit, needsRebooking bool
	// firstIdentical is the position of the first node that is like this one when both are empty.
	firstIdentical int
	// waste caches the node's waste under wasteMix, until the bookings change.
	waste    float64
	wasteMix *workloadMix
	// preemptionCosts caches the result of preemptionCostsOn. It is used only on a view.
	preemptionCosts []preemptionCost
	// setAsideGPUs is set only on a view. It has the GPUs that are now set aside for the view's class.
	setAsideGPUs timeline.GPUSet
}

// invalidate drops what was worked out from the bookings.
func (n *node) invalidate() {
	n.held, n.views, n.wasteMix = nil, nil, nil
	n.version++
}

// nodeTraits are copied into the node, since reading them from its hardware would miss the processor's cache.
type nodeTraits struct {
	// unkept is what CPU-only jobs may take of the node when it is empty.
	capacity, unkept timeline.Resources
	// uniform means that its GPUs all have the same memory, and that none can be partitioned.
	unified, uniform bool
	// exclusiveMode are the GPUs whose compute mode rules out shards.
	exclusiveMode timeline.GPUSet
	// openBackfill is the longest time limit with which a job may use what an open reservation holds.
	openBackfill time.Duration
}

// resetTimeline sets a timeline to the node with no jobs.
func (n *node) resetTimeline(t *timeline.Timeline) {
	t.Reset(n.capacity, n.healthy)
	for gpu := range n.healthy.All() {
		if n.GPUs[gpu].MIG == nil {
			continue
		}
		for _, instance := range n.GPUs[gpu].MIG.Instances {
			if instance.Problem != "" { // A faulty instance can be neither used nor destroyed.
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

func (n *node) book(b booking) {
	if b.Reserved() {
		n.fullTimeline()
		n.reserved = true
		if b.closed {
			n.forecastsBarredFrom = 0
		} else if b.setAside != nil {
			n.forecastsBarredFrom = min(n.forecastsBarredFrom, b.From)
		}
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

// hasRoom reports whether a need is met from now until an instant, for a job of some length.
func (n *node) hasRoom(want *need, length, until timeline.Instant) bool {
	_, fits := n.present.FitNow(&want.Need)
	if fits && n.reserved {
		_, fits = n.timelineFor(length).Fit(&want.Need, 0, until)
	}
	return fits
}
