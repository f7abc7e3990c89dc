// Package plan decides which jobs start, which hold a reservation, and why the rest wait.
//
// Make is a pure function of a snapshot, the policy and a time. It touches no clock, disk or network
// and does not depend on map order, so the controller, replay, why and --dry-run all agree.
//
// Each node has a timeline of what is free on every GPU, and of CPUs and memory. Waiting jobs are
// taken in order: each starts if it fits now, or preempts jobs that give way to it, or else books its
// earliest fit, until the reservations are used up. The rest may go ahead wherever they fit around those.
package plan

import (
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Node is a machine as the planner sees it.
type Node struct {
	Name inventory.NodeName
	inventory.Hardware
	// Unavailable says why it takes no jobs now, and is empty if it does.
	Unavailable string
}

// Snapshot is the cluster at one moment. The planner changes nothing in it.
type Snapshot struct {
	Nodes []Node
	// Jobs are those that have not ended, in the order of their submission.
	Jobs []*job.Job
	// Reservations are those of the pass before.
	Reservations []Reservation
	SetAsides    []job.SetAside
	Avoided      []Avoidance
	Uses         rank.Uses
}

// Start is a job to start now.
type Start struct {
	Job   *job.Job
	Parts []job.Part
}

// Reservation is a waiting job's claim on named devices.
type Reservation struct {
	Job   job.ID
	Parts []job.Part
	// Start is zero for an open reservation: one behind a job with no time limit.
	Start time.Time
	// IdleSince is when an open reservation first kept something idle, or zero.
	IdleSince time.Time
}

// Plan is the result of one pass. It is safe for concurrent use.
type Plan struct {
	Starts       []Start
	Reservations []Reservation
	Evictions    []Eviction
	// Refused are the jobs that asked to start at once, and cannot.
	Refused []*job.Job
	// Wake is when time alone will next change the plan, or zero.
	Wake time.Time

	// mutex guards the explainer, which caches its answers and reuses the memory of the pass.
	mutex     sync.Mutex
	explainer explainer
}

// Make plans one pass.
func Make(snapshot Snapshot, rules policy.Policy, now time.Time) *Plan {
	p := newPass(snapshot, &rules, now)
	p.layOutNodes()
	p.readJobs(snapshot.Jobs)
	return p.decide().plan
}

// decide takes a pass that has read its jobs, and gives the one whose plan stands.
func (p *pass) decide() *pass {
	p.prepare()
	rest := p.reserveInOrder()
	if len(p.plan.Evictions) < evictionsPerPass && p.brokePromise() {
		// Picking devices afresh frees the most for backfill, but an early job's new pick can take
		// what a later one was counting on. Then the old picks stand, if they do better.
		retry := newPass(p.snapshot, p.rules, p.now)
		retry.keepDevices, retry.demandCache, retry.scratch, retry.mix = true, p.demandCache, p.scratch, p.mix
		retry.layOutNodes()
		retry.readJobsForRetry(p)
		retry.prepare()
		if retryRest := retry.reserveInOrder(); retry.soonerThan(p) {
			p, rest = retry, retryRest
		}
	}
	p.backfill(rest)
	return p
}

// pass is the working state of Make.
type pass struct {
	snapshot Snapshot
	rules    *policy.Policy
	now      time.Time
	plan     *Plan

	nodes  []node
	byName map[inventory.NodeName]*node
	index  nodeIndex
	demands
	limits
	packer
	// ranker is nil until ranking or a queue of several needs it.
	ranker *rank.Ranker
	// placed has the jobs that hold resources.
	placed []*job.Job
	// nextBegin is when the next job that waits for its --begin joins the queue, or zero.
	nextBegin time.Time
	// sameName is nil until a singleton needs it.
	sameName     map[ownedName]sameNameJobs
	classes      []*preemptionClass
	anyOutranked bool
	// prefetchSum only keeps the compiler from dropping fetch.
	prefetchSum int
	// queue has the jobs that may start now, best first.
	queue []queueEntry
	// decided has the start of each job that the walk in order started or reserved for.
	decided []decision
	// promised maps a job to its reservation in the pass before.
	promised map[job.ID]*Reservation
	// marked has those whose GPUs are marked as promised, until their job has its turn.
	marked      map[job.ID]bool
	keepDevices bool
	scratch
}

// scratch is memory that one step after another uses.
type scratch struct {
	candidates         []candidateNode
	placements, chosen []placement
	ranked             []*placement
	needs              []need
	spared             []*timeline.Timeline
}

type decision struct {
	job   *job.Job
	start timeline.Instant
	// placements is set for a reservation, and victims for one that waits only for jobs that are preempted.
	placements []placement
	victims    []blocker
}

func newPass(snapshot Snapshot, rules *policy.Policy, now time.Time) *pass {
	p := &pass{snapshot: snapshot, rules: rules, now: now, limits: newLimits(&rules.Site)}
	p.plan = &Plan{explainer: explainer{pass: p}}
	return p
}

// prepare does all that comes between reading the jobs and walking the queue.
func (p *pass) prepare() {
	for i := range p.nodes {
		p.nodes[i].placedVersion = p.nodes[i].version
	}
	if p.bookSetAsides(); !p.nextBegin.IsZero() {
		p.wakeAt(p.nextBegin)
	}
	for _, avoided := range p.snapshot.Avoided {
		if avoided.Until.After(p.now) {
			p.wakeAt(avoided.Until)
		}
	}
	for _, class := range p.classes {
		p.noteVictims(class)
	}
	p.putOutrankedLast()
	p.index.build(p.nodes)
	p.markWanted()
	p.notePromises()
	p.honourClaims()
}

// reserveInOrder walks the queue until the reservations are used up, and returns the rest of it.
func (p *pass) reserveInOrder() []queueEntry {
	left := int(p.rules.Reservations)
	for i := range p.queue {
		if left == 0 {
			return p.queue[i:]
		}
		if e := &p.queue[i]; e.turn == turnInOrder && !e.immediate && len(p.marked) == 0 && e.overLimit() {
			continue
		}
		p.takeTurn(&p.queue[i], func(next queueEntry) bool {
			if left == 0 {
				return false
			}
			p.withdrawPromise(next.job.ID)
			next, allowed := p.withinLimits(next)
			switch starts := len(p.plan.Starts); {
			case allowed && p.place(next):
				if len(p.plan.Starts) > starts {
					p.decided = append(p.decided, decision{job: next.job})
				}
			case allowed && !next.immediate && p.reserve(next):
				left--
			default:
				p.refuse(next)
				return false
			}
			return true
		})
		if left == 0 && p.queue[i].array {
			return p.queue[i:]
		}
	}
	return nil
}

// backfill starts whatever fits around the reservations, however far down the queue it is.
func (p *pass) backfill(rest []queueEntry) {
	try := func(next queueEntry) bool {
		next, allowed := p.withinLimits(next)
		placed := allowed && p.place(next)
		if !placed {
			p.refuse(next)
		}
		return placed
	}
	order := shortFirst
	if p.rules.Order == policy.FIFO {
		order = asQueued
	}
	for next := range order(rest) {
		if !next.class.outranked && !p.cannotPlace(next) {
			p.takeTurn(next, try)
		}
	}
	for i := 0; i < len(rest) && p.anyOutranked; i++ {
		if next := &rest[i]; next.class.outranked && !p.cannotPlace(next) {
			p.takeTurn(next, try)
		}
	}
}

// cannotPlace answers for most of a long queue, without the cost of reading each job.
func (p *pass) cannotPlace(next *queueEntry) bool {
	return !next.immediate && (next.turn == turnInOrder && next.overLimit() || p.knownToFail(next.shape, next.failedStarts) && !p.mayEvict(next.shape))
}

func (p *pass) refuse(next queueEntry) {
	if next.immediate {
		p.plan.Refused = append(p.plan.Refused, next.job)
	}
}

// place starts a job, or else has it preempt others.
func (p *pass) place(next queueEntry) bool {
	// The next pass has more to preempt, and might begin with this job.
	if next.class.outranked && len(p.plan.Evictions) == evictionsPerPass && !next.immediate {
		return false
	}
	return p.startRetryElsewhere(next) || p.start(next) || p.evict(next)
}

// start starts a job if it fits now.
func (p *pass) start(next queueEntry) bool {
	placements := p.fitNow(next)
	if placements != nil {
		p.charge(next.job, totalShare(placements))
		p.launch(next, placements)
	}
	return placements != nil
}

func (p *pass) launch(next queueEntry, placements []placement) {
	for i := range placements {
		p.book(&placements[i], placements[i].booking(next, 0))
	}
	p.plan.Starts = append(p.plan.Starts, Start{next.job, partsOf(next.job, placements)})
}

// book also has the pick name the node itself, in place of a view of it.
func (p *pass) book(place *placement, b booking) {
	place.node = p.realNode(place)
	place.node.book(b)
	p.index.update(place.node)
}

func (p *pass) wakeAt(when time.Time) {
	if p.plan.Wake.IsZero() || when.Before(p.plan.Wake) {
		p.plan.Wake = when
	}
}

func (plan *Plan) startOf(j *job.Job) *Start {
	if i := slices.IndexFunc(plan.Starts, func(s Start) bool { return s.Job.ID == j.ID }); i >= 0 {
		return &plan.Starts[i]
	}
	return nil
}
