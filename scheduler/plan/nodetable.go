package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// nodeTable has the nodes of one pass, in the order of the snapshot.
type nodeTable struct {
	all      []node
	byName   map[inventory.NodeName]*node
	index    nodeIndex
	licenses licenseTable
	// hasForecasts means that the placed jobs are booked to their forecast ends.
	hasForecasts bool
	// anyBarsForecasts means that a job's limit can matter on some node although its forecast fits.
	anyBarsForecasts bool
}

func (t *nodeTable) layOut(all []Node, rules *policy.Policy) {
	t.all, t.byName = make([]node, len(all)), make(map[inventory.NodeName]*node, len(all))
	t.licenses = newLicenseTable(rules, len(all))
	gpus := 0
	for i := range all {
		gpus += len(all[i].GPUs)
	}
	// One allocation serves all nodes. Most have about a job for each GPU.
	arena, bookings := timeline.NewArena(len(all), gpus), make([]booking, gpus)
	firstWith := map[nodeSignature]int{}
	for i := range all {
		n, count := &t.all[i], len(all[i].GPUs)
		n.Node, n.position, t.byName[all[i].Name] = &all[i], i, n
		n.forecastsBarredFrom = timeline.Forever
		n.nodeTraits = nodeTraits{
			capacity: timeline.Host(n.CPUs, n.Memory), unified: count > 0 && n.GPUs[0].Unified, uniform: true,
			openBackfill: time.Duration(rules.OpenBackfill),
		}
		for gpu := range n.GPUs {
			if n.GPUs[gpu].Problem == "" {
				n.healthy |= timeline.OneGPU(gpu)
			}
			if n.GPUs[gpu].ExclusiveMode {
				n.exclusiveMode |= timeline.OneGPU(gpu)
			}
			n.uniform = n.uniform && n.GPUs[gpu].MIG == nil && n.GPUs[gpu].Memory == n.GPUs[0].Memory
		}
		n.present = arena.New(count, timeline.Host(rules.Keep(&n.Hardware)))
		n.bookings, bookings = bookings[:0:count], bookings[count:]
		n.unkept = n.capacity.Minus(n.present.KeptPerGPU.Scale(inventory.GPUs(n.healthy.Count())))
		n.resetTimeline(&n.present)
		signature := n.signature(rules)
		if _, seen := firstWith[signature]; !seen {
			firstWith[signature] = i
		}
		n.firstIdentical = firstWith[signature]
	}
}

// nodeSignature is equal for two nodes that are interchangeable when both are empty.
type nodeSignature struct {
	nodeTraits
	sound       timeline.GPUSet
	first, last inventory.Model
	gpuMemory   inventory.Bytes
	shards      policy.Shards
}

func (n *node) signature(rules *policy.Policy) nodeSignature {
	b := nodeSignature{nodeTraits: n.nodeTraits, sound: n.healthy, shards: rules.ShardsOn(n.Name)}
	if len(n.GPUs) > 0 {
		b.first, b.last, b.gpuMemory = n.GPUs[0].Model, n.GPUs[len(n.GPUs)-1].Model, n.GPUs[0].Memory
	}
	return b
}

// book books a placement. It also points the placement at the node itself, in place of a view of the node.
func (t *nodeTable) book(place *placement, b booking) {
	place.node = t.realNode(place)
	place.node.book(b)
	t.licenses.noteLatest(place.node)
	t.anyBarsForecasts = t.anyBarsForecasts || b.closed
	t.index.update(place.node)
}

func (t *nodeTable) markStopping(j *job.Job) {
	t.changeBookings(j, func(b *booking) {
		b.To = b.stopsAt()
		b.latestEnd, b.stopping = b.To, true
	})
}

func (t *nodeTable) markAllStopping(victims []blocker) {
	for _, v := range victims {
		t.markStopping(v.job)
	}
}

// unmarkStopping takes jobs as they were before they were marked.
func (t *nodeTable) unmarkStopping(victims []blocker) {
	for _, v := range victims {
		if !v.stopping {
			t.changeBookings(v.job, func(b *booking) { b.To, b.latestEnd, b.stopping = v.To, v.latestEnd, false })
		}
	}
}

// changeBookings changes the ends of a placed job.
func (t *nodeTable) changeBookings(j *job.Job, change func(*booking)) {
	t.licenses.invalidate()
	for _, part := range j.Last().Holding() {
		if n := t.byName[part.Node]; n != nil {
			b := n.bookingFor(j)
			change(b)
			n.hasStopping = n.hasStopping || b.stopping
			n.full = nil
			n.invalidate()
		}
	}
}

func (n *node) bookingFor(j *job.Job) *booking {
	return &n.bookings[slices.IndexFunc(n.bookings, func(b booking) bool { return b.job == j })]
}

func (t *nodeTable) markChanged(j *job.Job) {
	for i := range j.Last().Parts {
		if n := t.byName[j.Last().Parts[i].Node]; n != nil {
			n.invalidate()
		}
	}
}

// realNode gives a placement's node itself, where the placement may point at a view of it.
func (t *nodeTable) realNode(place *placement) *node { return &t.all[place.node.position] }

func (t *nodeTable) onRealNodes(placements []placement) []placement {
	placements = slices.Clone(placements)
	for i := range placements {
		placements[i].node = t.realNode(&placements[i])
	}
	return placements
}

// fitUntil reports whether placements have room from now until an end, in a job's view of their nodes.
func (t *nodeTable) fitUntil(end timeline.Instant, next queueEntry, placements []placement, mode viewMode) bool {
	return t.licenses.allow(licenseQuery{shape: next.shape, mode: mode, until: end}, placements) && !slices.ContainsFunc(placements, func(place placement) bool {
		return !t.realNode(&place).view(next.class, mode).hasRoom(&place.need, next.length, end)
	})
}
