package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// pass is the working state of Make. It walks the queue, and decides whether each job starts, preempts others or
// reserves. Its parts book those decisions on one schedule, and none of them refers back to the pass.
type pass struct {
	schedule
	entries   entryMaker
	jobs      jobQueue
	preemptor preemptor
	reserver  reserver
	grower    grower

	// considered counts the jobs that had their turn and could not start. upcoming has them, in order.
	considered contention
	upcoming   []*job.Job
}

func newPass(snapshot Snapshot, rules *policy.Policy, now time.Time) *pass {
	p := &pass{}
	s := &p.schedule
	s.begin(snapshot, rules, now)
	s.plan.explainer.pass = p
	p.entries = entryMaker{schedule: s}
	p.jobs = jobQueue{schedule: s, entries: &p.entries, singletons: singletons{jobs: snapshot.Jobs}}
	p.preemptor = preemptor{
		schedule: s, entries: &p.entries, awaited: snapshot.awaitedNode(now),
		victims: victimFinder{now: now, nodes: &s.nodes, demands: &s.demands, placer: &s.placer},
	}
	p.reserver = reserver{schedule: s}
	p.grower = grower{schedule: s, entries: &p.entries}
	return p
}

// takeBuffers reuses the scratch memory of an earlier pass.
func (p *pass) takeBuffers(from *pass) {
	p.demands.needs = from.demands.needs
	p.placer.placements = from.placer.placements
	p.placer.chosen = from.placer.chosen
	p.placer.ranked = from.placer.ranked
	p.preemptor.victims.candidates, p.preemptor.victims.spared = from.preemptor.victims.candidates, from.preemptor.victims.spared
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
		retry.jobs.readJobsForRetry(&p.jobs)
		retry.prepare()
		if retryRest := retry.reserveInOrder(); retry.soonerThan(p) {
			p, rest = retry, retryRest
		}
	}
	p.backfill(rest)
	p.grower.findOpenings()
	p.noteTurns()
	p.jobs.releaseQueue()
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
			return p.jobs.ranking().Compare(mine.job, theirs.job) < 0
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
	if !p.jobs.nextBegin.IsZero() {
		p.wakeAt(p.jobs.nextBegin)
	}
	if !p.classes.nextChange.IsZero() {
		p.wakeAt(p.classes.nextChange)
	}
	if awaited := p.preemptor.awaited; awaited != nil {
		p.wakeAt(awaited.Until)
	}
	for _, avoided := range p.snapshot.Avoided {
		if avoided.Until.After(p.now) {
			p.wakeAt(avoided.Until)
		}
	}
	for _, class := range p.classes.all {
		p.classes.noteVictims(class)
	}
	p.jobs.queue = p.classes.putOutrankedLast(p.jobs.queue)
	p.nodes.index.build(p.nodes.all)
	p.demands.markWanted()
	p.promises.read(&p.snapshot)
	p.honourClaims()
}

// place starts a job, or else has it preempt others.
func (p *pass) place(next queueEntry) bool {
	placed := p.tryToPlace(next)
	if !placed {
		p.entries.lines.noteWaiting(next.line)
	}
	return placed
}

func (p *pass) tryToPlace(next queueEntry) bool {
	// This pass may preempt no more, so jobs that outrank this one may be left waiting. If this job started, the
	// next pass might preempt it at once.
	if next.class.outranked && !p.preemptor.mayPreemptMore() && !next.immediate {
		return false
	}
	if p.entries.lines.hasWaiting(next.line) { // A forecast must not take it past an earlier job of its user and shape.
		next.shape = next.byLimit()
	}
	return p.startRetryElsewhere(next) || p.start(next) || p.preemptor.evict(next)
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
