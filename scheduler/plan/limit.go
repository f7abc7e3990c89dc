package plan

import (
	"cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A limit counts reservations as well as what runs. If it did not, a later job could use up the limit
// and so take the reservation from an earlier one.

// limitCounter is how much of a limit, or of an array's throttle, is taken.
type limitCounter struct {
	policy.Limit
	used    policy.Amount
	holders []limitHolder
	// waiter is the first job that the limit holds back, or nil.
	waiter *limitWaiter
	// demands and models are for a limit on a model. models caches which ones it counts.
	demands *demandTable
	models  map[inventory.Model]bool
}

// limitHolder is a job that counts against a limit.
type limitHolder struct {
	job    *job.Job
	amount policy.Amount
	// end and latestEnd are as in booking. They are set only for a job that this pass has started or given a reservation.
	end, latestEnd timeline.Instant
}

func (counter *limitCounter) left() policy.Amount { return counter.Most - counter.used }

func (counter *limitCounter) heldIn(parts []job.Part) policy.Amount {
	return counter.HeldIn(parts, func(model inventory.Model) bool {
		if _, known := counter.models[model]; !known {
			counter.models[model] = counter.Counts(model)
		}
		return counter.models[model]
	})
}

func (counter *limitCounter) take(holder limitHolder) {
	counter.used += holder.amount
	counter.holders = append(counter.holders, holder)
	if w := counter.waiter; w != nil && holder.latestEnd > w.passUpTo {
		w.spare -= holder.amount
	}
}

// firstHolders names a few of the jobs that count.
func (counter *limitCounter) firstHolders() (ids []job.ID) {
	for _, holder := range counter.holders[:min(len(counter.holders), maxBlockers)] {
		ids = append(ids, holder.job.ID)
	}
	return ids
}

// limitSet is the limits that a user's jobs in one account and queue count against.
type limitSet struct {
	account  string
	queue    job.QueueName
	counters []*limitCounter
	// inRetry is the same set in the second pass, which decide runs if the first pass delays a reservation.
	inRetry *limitSet
}

// limits counts what jobs hold or have reserved against the site's limits and the throttles of arrays.
type limits struct {
	rules   *policy.Policy
	demands *demandTable
	// anyLimit is false if the site has no limit on what jobs hold.
	anyLimit bool
	counters map[policy.Limit]*limitCounter
	// latestByUser has the set that each user's last job used, which saves most jobs a lookup in sets.
	latestByUser map[string]*limitSet
	sets         map[policy.Scope]*limitSet
	// throttles count members, and are only for the arrays that have one.
	throttles map[job.Number]*limitCounter
}

func newLimits(rules *policy.Policy, demands *demandTable) limits {
	return limits{
		rules: rules, demands: demands, anyLimit: rules.LimitsHolding(), counters: map[policy.Limit]*limitCounter{}, throttles: map[job.Number]*limitCounter{},
		latestByUser: map[string]*limitSet{}, sets: map[policy.Scope]*limitSet{},
	}
}

func newThrottle(members policy.Amount) *limitCounter {
	return &limitCounter{Limit: policy.Limit{Kind: policy.OnJobs, Most: members}}
}

func (l *limits) anyCounter() bool { return l.anyLimit || len(l.throttles) > 0 }

// limitSetOf is nil if no limit applies.
func (l *limits) limitSetOf(j *job.Job) *limitSet {
	if !l.anyLimit {
		return nil
	}
	set := l.latestByUser[j.Owner.Name]
	if set == nil || set.account != j.Request.Account || set.queue != j.Request.Queue {
		key := policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}
		set = l.sets[key]
		if set == nil {
			set = l.newLimitSet(j)
			l.sets[key] = set
		}
		l.latestByUser[key.User] = set
	}
	if len(set.counters) == 0 {
		return nil
	}
	return set
}

func (l *limits) newLimitSet(j *job.Job) *limitSet {
	set := &limitSet{account: j.Request.Account, queue: j.Request.Queue}
	for _, limit := range l.rules.LimitsOn(j.Owner.Name, j.Request.Account, j.Request.Queue) {
		if limit.Kind == policy.OnWaiting {
			continue
		}
		if l.counters[limit] == nil {
			l.counters[limit] = &limitCounter{Limit: limit, demands: l.demands, models: map[inventory.Model]bool{}}
		}
		set.counters = append(set.counters, l.counters[limit])
	}
	return set
}

// wants is the least room that a job needs under a limit. Under one on a model, it needs that only to use the model.
func (e *queueEntry) wants(counter *limitCounter) policy.Amount {
	switch {
	case counter.Kind == policy.OnJobs:
		return 1
	case counter.Kind == policy.OnCPUs && e.asksCPUs && e.CPUs() != allCPUs:
		return policy.Amount(e.CPUs()) * policy.Amount(e.nodeCount)
	case counter.Kind == policy.OnCPUs && e.asksCPUs: // Its node decides how many it gets, and the largest must not shut it out.
		return min(policy.Amount(e.mostNodeCPUs)*policy.Amount(e.nodeCount), counter.Most)
	case counter.Kind == policy.OnCPUs:
		return min(policy.Amount(e.mostDefaultCPUs)*policy.Amount(e.nodeCount), counter.Most)
	case e.devices == 0 || counter.Kind == policy.OnModel && counter.demands.withoutModel(e.eligible, &counter.Limit) == e.eligible:
		return 0
	default:
		return policy.Amount(e.minShare) * policy.Amount(e.devices*e.nodeCount)
	}
}

// leftUnder is what a limit leaves for a job, beside any earlier one that waits for it.
func (e *queueEntry) leftUnder(counter *limitCounter) policy.Amount {
	left := counter.left()
	if w := counter.waiter; w != nil && e.limit > w.passUpTo && left > 0 && w.job.ID != e.job.ID {
		return min(left, w.spare)
	}
	return left
}

func (e *queueEntry) lacksRoomUnder(counter *limitCounter) bool {
	wanted := e.wants(counter)
	return wanted > 0 && e.leftUnder(counter) < wanted
}

// overLimit reports whether a limit rules the job out on every model. It seldom reads the job, for speed.
func (e *queueEntry) overLimit() bool {
	for i := 0; e.limits != nil && i < len(e.limits.counters); i++ {
		if counter := e.limits.counters[i]; counter.Kind != policy.OnModel && e.lacksRoomUnder(counter) {
			return true
		}
	}
	return false
}

// withinLimits reports whether its limits let a job go ahead. The entry that it gives has only the models and device
// options that stay within them.
func (s *schedule) withinLimits(next queueEntry) (queueEntry, bool) {
	if s.limits.isThrottled(next.job) || next.overLimit() {
		return next, false
	}
	if next.limits == nil || next.devices == 0 {
		return next, true
	}
	key := next.key
	for _, counter := range next.limits.counters {
		if counter.Kind == policy.OnModel && next.lacksRoomUnder(counter) {
			key.eligible = s.demands.withoutModel(key.eligible, &counter.Limit)
		} else if counter.Kind == policy.OnGPUs || counter.Kind == policy.OnModel && next.wants(counter) > 0 {
			if each := inventory.Share(next.leftUnder(counter)) / inventory.Share(next.devices*next.nodeCount); each < cmp.Or(key.maxShareEach, next.maxShare) {
				key.maxShareEach = each
			}
		}
	}
	if key == next.key {
		return next, true
	}
	narrowed := s.demands.resourceDemandOf(key)
	if key.eligible != next.eligible && !s.demands.hasNodesFor(narrowed) {
		return next, false
	}
	next.resourceDemand = narrowed
	return next, true
}

func (l *limits) throttleOf(j *job.Job) *limitCounter {
	if !j.ID.Member {
		return nil
	}
	return l.throttles[j.ID.Number]
}

func (l *limits) isThrottled(j *job.Job) bool {
	throttle := l.throttleOf(j)
	return throttle != nil && throttle.left() <= 0
}

func (l *limits) charge(holder limitHolder, parts []job.Part) {
	if set := l.limitSetOf(holder.job); set != nil {
		for _, counter := range set.counters {
			if holder.amount = counter.heldIn(parts); holder.amount > 0 {
				counter.take(holder)
			}
		}
	}
	if throttle := l.throttleOf(holder.job); throttle != nil {
		holder.amount = 1
		throttle.take(holder)
	}
}

// chargeLimits counts a job that starts at an instant.
func (s *schedule) chargeLimits(next queueEntry, placements []placement, at timeline.Instant) {
	var parts []job.Part
	if next.limits != nil {
		parts = partsOf(next.job, placements)
	}
	s.limits.charge(limitHolder{job: next.job, end: at.After(next.length), latestEnd: at.After(next.limit)}, parts)
}
