package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// pass is the working state of Make. It walks the queue and records the decisions. Its parts each own their
// data, and none of them refers back to the pass.
type pass struct {
	snapshot Snapshot
	rules    *policy.Policy
	clock
	plan *Plan
	// runs is nil unless forecasts steer the pass.
	runs *forecast.History
	// forecastsAtOnce has the ends of placed jobs forecast as they are read, while they are in the processor's cache.
	forecastsAtOnce bool

	nodes       nodeTable
	demands     demandTable
	classes     classTable
	limits      limits
	singletons  singletons
	promises    promises
	packer      packer
	placer      placer
	victims     victimFinder
	lines       lines
	maintenance maintenance
	// considered counts the jobs that had their turn and could not start, and reserved those of them that reserved something.
	considered, reserved contention

	// ranker is nil until it is needed, since a queue of one job needs no ranking.
	ranker *rank.Ranker
	// placed has the jobs that hold resources.
	placed []*job.Job
	// queue has the jobs that may start now, best first. Once the pass is over, waiting has them in its place.
	queue   []queueEntry
	waiting []*job.Job
	// decided has the jobs that were started or given a reservation before backfill, in that order.
	decided []decision
	// upcoming has the jobs that are counted in considered, in order.
	upcoming []*job.Job
	// awaitedSizes has the size that each flexible job which had its turn waits for.
	awaitedSizes map[job.ID]job.Size
	// growable has the placed jobs that could be restarted larger.
	growable []*job.Job
	// nextBegin is when the next job that waits for its --begin joins the queue, or zero.
	nextBegin time.Time
	// prefetchSum only keeps the compiler from dropping the calls of prefetch.
	prefetchSum int
}

func newPass(snapshot Snapshot, rules *policy.Policy, now time.Time) *pass {
	p := &pass{snapshot: snapshot, rules: rules, clock: clock{now}}
	p.limits = newLimits(rules, &p.demands)
	p.plan = &Plan{explainer: explainer{pass: p}}
	p.demands.rules, p.demands.nodes = rules, &p.nodes
	if rules.UsesForecasts() && snapshot.Runs.Informed() {
		p.runs = snapshot.Runs
	}
	p.classes = classTable{rules: rules, setAsides: snapshot.SetAsides, now: now, runs: p.runs, turnsEnd: snapshot.TurnsEnd}
	p.singletons = singletons{jobs: snapshot.Jobs}
	p.promises = promises{nodes: &p.nodes}
	p.packer = packer{rules: rules, jobs: snapshot.Jobs, nodes: &p.nodes, demands: &p.demands}
	p.placer = placer{nodes: &p.nodes, demands: &p.demands, promises: &p.promises, packer: &p.packer}
	p.victims = victimFinder{now: now, nodes: &p.nodes, demands: &p.demands, placer: &p.placer}
	return p
}

// takeBuffers reuses the scratch memory of an earlier pass.
func (p *pass) takeBuffers(from *pass) {
	p.demands.needs = from.demands.needs
	p.placer.placements = from.placer.placements
	p.placer.chosen = from.placer.chosen
	p.placer.ranked = from.placer.ranked
	p.victims.candidates, p.victims.spared = from.victims.candidates, from.victims.spared
}

type decision struct {
	job   *job.Job
	start timeline.Instant
	// placements is set for a reservation. victims is also set if the reservation is a claim.
	placements []placement
	victims    []blocker
	// isForecast means that the start rests on a forecast.
	isForecast bool
}

// decide makes the decisions of a pass that has read its jobs. It may run a second pass, and gives the pass whose
// plan is used.
func (p *pass) decide() *pass {
	p.prepare()
	rest := p.reserveInOrder()
	if len(p.plan.Evictions) < evictionsPerPass && p.brokePromise() {
		// Choosing devices afresh frees the most for backfill, but an early job's new choice can take what a later
		// job was counting on. So plan again with the previous devices, and use that plan if it starts the jobs
		// sooner.
		retry := newPass(p.snapshot, p.rules, p.now)
		retry.promises.keepDevices = true
		retry.useBudgets(p.plan.Budgets)
		retry.demands.demandCache, retry.packer.mix = p.demands.demandCache, p.packer.mix
		retry.takeBuffers(p)
		retry.nodes.layOut(p.snapshot.Nodes, p.rules)
		retry.readJobsForRetry(p)
		retry.prepare()
		if retryRest := retry.reserveInOrder(); retry.soonerThan(p) {
			p, rest = retry, retryRest
		}
	}
	p.backfill(rest)
	p.findOpenings()
	p.noteTurns()
	p.releaseQueue()
	return p
}

// brokePromise reports whether a job now starts later than the previous pass said.
func (p *pass) brokePromise() bool {
	return slices.ContainsFunc(p.decided, func(d decision) bool {
		before := p.promises.previous[d.job.ID]
		return before != nil && d.victims == nil && !before.Start.IsZero() && !before.IsForecast && !d.isForecast && d.start > p.instantOf(before.Start)
	})
}

// soonerThan compares two passes by the first job, in order, that they treat differently.
func (p *pass) soonerThan(other *pass) bool {
	for i := range min(len(p.decided), len(other.decided)) {
		mine, theirs := p.decided[i], other.decided[i]
		if mine.job.ID != theirs.job.ID {
			return p.ranking().Compare(mine.job, theirs.job) < 0
		}
		if mine.start != theirs.start {
			return mine.start < theirs.start
		}
	}
	return false
}

// prepare does all that comes between reading the jobs and walking the queue.
func (p *pass) prepare() {
	for i := range p.nodes.all {
		p.nodes.all[i].placedVersion = p.nodes.all[i].version
	}
	p.bookSetAsides()
	if !p.nextBegin.IsZero() {
		p.wakeAt(p.nextBegin)
	}
	if !p.classes.nextChange.IsZero() {
		p.wakeAt(p.classes.nextChange)
	}
	for _, avoided := range p.snapshot.Avoided {
		if avoided.Until.After(p.now) {
			p.wakeAt(avoided.Until)
		}
	}
	for _, class := range p.classes.all {
		p.classes.noteVictims(class)
	}
	p.queue = p.classes.putOutrankedLast(p.queue)
	p.nodes.index.build(p.nodes.all)
	p.demands.markWanted()
	p.promises.read(&p.snapshot)
	p.honourClaims()
}

func (p *pass) refuse(next queueEntry) {
	if next.immediate {
		p.plan.Refused = append(p.plan.Refused, next.job)
	}
}

// place starts a job, or else has it preempt others.
func (p *pass) place(next queueEntry) bool {
	placed := p.tryToPlace(next)
	if !placed {
		p.lines.noteWaiting(next.line)
	}
	return placed
}

func (p *pass) tryToPlace(next queueEntry) bool {
	// This pass may preempt no more, so jobs that outrank this one may be left waiting. If this job started, the
	// next pass might preempt it at once.
	if next.class.outranked && len(p.plan.Evictions) == evictionsPerPass && !next.immediate {
		return false
	}
	if p.lines.hasWaiting(next.line) { // A forecast must not take it past an earlier job of its user and shape.
		next.shape = next.byLimit()
	}
	return p.startRetryElsewhere(next) || p.start(next) || p.evict(next)
}

// start starts a job if it fits now.
func (p *pass) start(next queueEntry) bool {
	placements := p.placer.fitNow(next)
	if placements != nil {
		p.chargeLimits(next, placements, 0)
		p.launch(next, placements)
	}
	return placements != nil
}

func (p *pass) launch(next queueEntry, placements []placement) {
	for i := range placements {
		p.nodes.book(&placements[i], placements[i].booking(next, 0))
	}
	p.plan.Starts = append(p.plan.Starts, Start{next.job, partsOf(next.job, placements), next.chosenSize(), job.Standing{OnTurn: next.class.onTurn, OverBudget: next.class.overBudget}})
}

func (p *pass) wakeAt(when time.Time) {
	if p.plan.Wake.IsZero() || when.Before(p.plan.Wake) {
		p.plan.Wake = when
	}
}
