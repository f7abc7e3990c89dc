package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// The first job that a limit holds back reserves room under that limit, as others reserve GPUs. Otherwise smaller jobs
// could keep the limit too full for it, for good.

// limitWaiter is such a job.
type limitWaiter struct {
	job *job.Job
	// at is when its limits have room for it. isForecast means that this rests on a forecast.
	at         timeline.Instant
	isForecast bool
	// A later job goes ahead if its time limit ends by passUpTo, or if it fits in what will be spare.
	passUpTo timeline.Instant
	spare    policy.Amount
}

// awaits is the room that a job would wait for under a limit. It does not wait for a model that it could never have.
func (e *queueEntry) awaits(counter *limitCounter) policy.Amount {
	if wanted := e.wants(counter); counter.Kind != policy.OnModel || wanted <= counter.Most {
		return wanted
	}
	return 0
}

// mayAwaitLimit reports whether a limit that is too full for a job has no earlier job waiting for it.
func (e *queueEntry) mayAwaitLimit() bool {
	return e.limits != nil && slices.ContainsFunc(e.limits.counters, func(counter *limitCounter) bool {
		wanted := e.awaits(counter)
		return counter.waiter == nil && wanted > 0 && counter.left() < wanted && counter.Most >= wanted
	})
}

// awaitLimit takes a job that withinLimits has held back. It reports whether the job has preempted others for room.
func (p *pass) awaitLimit(next queueEntry) bool {
	if next.immediate || p.limits.isThrottled(next.job) || !next.mayAwaitLimit() || !p.demands.hasNodesFor(next.resourceDemand) || p.awaitsMaintenance(next) {
		return false
	}
	if p.preemptor.evictForLimits(next) {
		return true
	}
	p.reserver.reserveLimits(next)
	return false
}

func (r *reserver) reserveLimits(next queueEntry) {
	counters := next.limits.counters
	waiter, releases := limitWaiter{job: next.job}, make([][]limitHolder, len(counters))
	for i, counter := range counters {
		wanted := next.awaits(counter)
		if counter.Most < wanted {
			return
		}
		if wanted == 0 || counter.left() >= wanted && r.waitedBy(next.job) < overdueAfter {
			continue // It must not idle a limit that others share, while it waits for its own.
		}
		releases[i] = r.releasesOf(counter)
		left := counter.left()
		for _, holder := range releases[i] {
			if left >= wanted {
				break
			}
			left += holder.amount
			waiter.at, waiter.isForecast = max(waiter.at, holder.end), waiter.isForecast || holder.end < holder.latestEnd
		}
	}
	waiter.passUpTo = waiter.at
	if waiter.at >= timeline.Horizon {
		waiter.passUpTo = timeline.Length(time.Duration(r.rules.OpenBackfill))
	}
	for i, counter := range counters {
		if releases[i] == nil || counter.waiter != nil {
			continue
		}
		counter.waiter = new(waiter)
		counter.waiter.spare = counter.left() - next.awaits(counter)
		for _, holder := range releases[i] {
			// Any of the jobs with no end in sight may be the last to go, so none of them counts on leaving room to spare.
			if holder.end <= waiter.at && waiter.at < timeline.Horizon {
				counter.waiter.spare += holder.amount
			}
		}
	}
}

// releasesOf gives a limit's holders with their ends, the soonest first.
func (r *reserver) releasesOf(counter *limitCounter) []limitHolder {
	releases := append([]limitHolder{}, counter.holders...)
	for i := range releases {
		if holder := &releases[i]; holder.job.State.Placed() {
			holder.end, holder.latestEnd = r.expectedEndOf(holder.job, r.runs, false), r.latestEndOf(holder.job)
		}
	}
	slices.SortStableFunc(releases, func(a, b limitHolder) int { return cmp.Compare(a.end, b.end) })
	return releases
}

// ownLimitWaiter is nil unless the job has reserved room under a limit.
func (e *queueEntry) ownLimitWaiter() *limitWaiter {
	for i := 0; e.limits != nil && i < len(e.limits.counters); i++ {
		if waiter := e.limits.counters[i].waiter; waiter != nil && waiter.job.ID == e.job.ID {
			return waiter
		}
	}
	return nil
}

// otherLimitWaiter is nil unless another job has reserved room under one of its limits.
func (e *queueEntry) otherLimitWaiter() *limitWaiter {
	for i := 0; e.limits != nil && i < len(e.limits.counters); i++ {
		if waiter := e.limits.counters[i].waiter; waiter != nil && waiter.job.ID != e.job.ID {
			return waiter
		}
	}
	return nil
}
