package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// limitVictims gives the jobs that must stop before a job's limits have room for it: those that are stopping already and,
// with mayPreempt, the cheapest that it can preempt. It gives nil if those would not be enough.
func (p *preemptor) limitVictims(next queueEntry, mayPreempt bool) (victims []blocker) {
	for _, counter := range next.limits.counters {
		lacking := next.awaits(counter) - counter.left()
		if lacking <= 0 || next.awaits(counter) == 0 {
			continue
		}
		var candidates []blocker
		for _, holder := range counter.holders {
			switch b := p.nodes.placedBookingOf(holder.job); {
			case b.node == nil:
			case slices.ContainsFunc(victims, func(v blocker) bool { return v.job == b.job }):
				lacking -= holder.amount
			case b.stopping || mayPreempt && b.protectedUntil <= 0 && next.class.preempts(b.class):
				candidates = append(candidates, b)
			}
		}
		chosen, enough := p.victims.cheapestToFree(candidates, counter, lacking)
		if !enough || counter.waiter != nil {
			return nil
		}
		victims = append(victims, chosen...)
	}
	return victims
}

// cheapestToFree takes the cheapest candidates until they hold an amount, and then spares those that turn out not to be needed.
func (f *victimFinder) cheapestToFree(candidates []blocker, counter *limitCounter, amount policy.Amount) (chosen []blocker, enough bool) {
	held := func(b blocker) policy.Amount { return counter.heldIn(b.job.Last().Parts) }
	slices.SortStableFunc(candidates, func(a, b blocker) int { return cmp.Compare(f.costOf(&a.booking), f.costOf(&b.booking)) })
	taken := 0
	for ; amount > 0 && taken < len(candidates); taken++ {
		amount -= held(candidates[taken])
	}
	for _, b := range slices.Backward(candidates[:taken]) {
		if amount+held(b) <= 0 {
			amount += held(b)
		} else {
			chosen = append(chosen, b)
		}
	}
	return chosen, amount <= 0
}

// evictForLimits claims a place for a job whose limits are filled by jobs that give way to it, if it could then start.
func (p *preemptor) evictForLimits(next queueEntry) bool {
	if !next.class.hasVictims || !p.mayPreemptMore() {
		return false
	}
	key := next.key
	key.maxShareEach = next.minShare * inventory.Share(min(next.devices, 1))
	for _, counter := range next.limits.counters {
		if next.awaits(counter) < next.wants(counter) {
			key.eligible = p.demands.withoutModel(key.eligible, &counter.Limit)
		}
	}
	next.shape = shape{p.demands.resourceDemandOf(key), next.limit, next.limit}
	forLimits := p.limitVictims(next, true)
	if forLimits == nil {
		return false
	}
	// With those marked as stopping, the search for GPUs takes theirs first.
	p.nodes.markAllStopping(forLimits)
	claimed := next.licensed() && p.evictWithLicenses(next, forLimits) || !next.licensed() && p.evictBeside(next, forLimits)
	if !claimed {
		p.nodes.unmarkStopping(forLimits)
	}
	return claimed
}

// evictBeside claims a place for a job, with any more victims that it needs beside some that are marked already.
func (p *preemptor) evictBeside(next queueEntry, chosen []blocker) bool {
	placements, forGPUs := slices.Clone(p.placer.fitNow(next)), []blocker(nil)
	if placements == nil {
		placements, forGPUs = p.findVictims(next)
	}
	victims := slices.Concat(chosen, forGPUs)
	if placements == nil || !p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutVictims) {
		return false
	}
	p.preempt(next, placements, victims)
	return true
}

// placedBookingOf gives a job's booking on the first of its nodes. Its node is nil if the job was not placed before the pass.
func (t *nodeTable) placedBookingOf(j *job.Job) blocker {
	if !j.State.Placed() {
		return blocker{}
	}
	for _, part := range j.Last().Holding() {
		if n := t.byName[part.Node]; n != nil {
			return blocker{n, *n.bookingFor(j)}
		}
	}
	return blocker{}
}
