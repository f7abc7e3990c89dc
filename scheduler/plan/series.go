package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Series plans pass after pass for a cluster whose nodes and rules stay the same. Its plans are those
// of Make, but it books again only the nodes on which something has changed. That is what makes a long
// replay quick. Each pass takes over the memory of the last, whose plan then gives no more reasons.
type Series struct {
	nodes []Node
	rules policy.Policy
	last  *pass
	// spare is an old list of placed jobs, whose memory the next pass reuses.
	spare []*job.Job
}

// NewSeries takes what all its passes share.
func NewSeries(nodes []Node, rules policy.Policy) *Series { return &Series{nodes: nodes, rules: rules} }

// maxCachedDemands bounds the demandCache that a series keeps.
const maxCachedDemands = 1024

// Make plans the next pass, on the series' own nodes in place of the snapshot's.
func (s *Series) Make(snapshot Snapshot, now time.Time) *Plan {
	snapshot.Nodes = s.nodes
	p := newPass(snapshot, &s.rules, now)
	p.readBudgets()
	// Preemption classes depend on the set-asides, so no booking can be kept while there are any.
	last := s.last
	if last == nil || len(snapshot.SetAsides)+len(last.snapshot.SetAsides) > 0 ||
		len(last.demands.baseDemands)+len(last.demands.eligibleByKey) > maxCachedDemands {
		p.nodes.layOut(snapshot.Nodes, p.rules)
		p.jobs.readJobs(snapshot.Jobs)
	} else {
		p.jobs.placed, s.spare = s.spare[:0], last.jobs.placed
		p.continueFrom(last)
	}
	s.last = p.decide()
	return s.last.plan
}

// continueFrom reads a snapshot by how it differs from that of the previous pass.
func (p *pass) continueFrom(last *pass) {
	p.nodes = last.nodes
	p.nodes.anyBarsForecasts, p.nodes.hasForecasts = false, false
	p.nodes.licenses = newLicenseTable(p.rules, len(p.nodes.all))
	p.classes.all = last.classes.all
	p.demands.demandCache = last.demands.demandCache
	p.packer.lastMix = cmp.Or(last.packer.mix, last.packer.lastMix)
	p.takeBuffers(last)
	for _, class := range p.classes.all {
		class.unordered = 0
	}
	unplaced, toBook := p.jobs.compareJobs(last.jobs.placed)
	elapsed := -p.instantOf(last.now)
	for i := range p.nodes.all {
		n := &p.nodes.all[i]
		n.wantedByGPUJob = false
		n.promised = 0
		n.full = nil
		n.views = nil
		n.carriedOver = n.version == n.placedVersion && !n.needsRebooking
		if n.carriedOver {
			n.carriedOver = n.advance(elapsed)
		}
		if n.carriedOver {
			continue
		}
		for b := range n.bookings {
			if j := n.bookings[b].job; j.State.Placed() {
				n.bookings[b].class.placed--
				if p.jobs.isCurrent(j) {
					toBook = append(toBook, j)
				}
			}
		}
		n.clearBookings()
	}
	slices.SortFunc(toBook, func(a, b *job.Job) int { return a.ID.Compare(b.ID) })
	for _, j := range slices.Compact(toBook) {
		p.bookPlaced(j)
	}
	p.jobs.readJobs(unplaced)
}

// compareJobs lists the placed jobs, and marks the nodes where one has come, gone or changed. A job that
// has not changed is the same pointer, so most need not be read.
func (q *jobQueue) compareJobs(before []*job.Job) (unplaced, arrived []*job.Job) {
	for _, j := range q.snapshot.Jobs {
		for len(before) > 0 && before[0] != j && before[0].ID.Compare(j.ID) <= 0 {
			q.nodes.markChanged(before[0])
			before = before[1:]
		}
		switch {
		case len(before) > 0 && before[0] == j:
			q.placed = append(q.placed, j)
			before = before[1:]
		case j.State.Placed():
			q.nodes.markChanged(j)
			q.placed = append(q.placed, j)
			arrived = append(arrived, j)
		default:
			unplaced = append(unplaced, j)
		}
	}
	for _, gone := range before {
		q.nodes.markChanged(gone)
	}
	return unplaced, arrived
}

func (q *jobQueue) isCurrent(j *job.Job) bool {
	i, live := job.Find(q.snapshot.Jobs, j.ID)
	return live && q.snapshot.Jobs[i] == j
}

// advance brings the ends of a node's jobs nearer. It reports false if one of them has passed.
func (n *node) advance(elapsed timeline.Instant) bool {
	for i := 0; n.hasTimeLimit && i < len(n.bookings); i++ {
		if b := &n.bookings[i]; b.To < timeline.Horizon {
			b.To -= elapsed
			b.latestEnd = b.To
			if b.To <= 0 {
				return false
			}
		}
	}
	return true
}

func (n *node) clearBookings() {
	n.bookings = n.bookings[:0]
	n.holds = nil
	n.reserved, n.forecastsBarredFrom = false, timeline.Forever
	n.hasPreemptible = false
	n.hasStopping = false
	n.hasTimeLimit, n.needsRebooking = false, false
	n.resetTimeline(&n.present)
	n.invalidate()
}
