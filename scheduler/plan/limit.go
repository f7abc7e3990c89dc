package plan

import (
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A limit counts reservations as well as what runs. If it did not, a later job could use up the limit
// and so take the reservation from an earlier one.

// limitCounter is how much of a limit on GPUs, or of an array's throttle, is taken.
type limitCounter struct {
	scope       policy.Scope
	used, limit inventory.Share
	holders     []limitHolder
	// waiter is the first job that the limit holds back, or nil.
	waiter *limitWaiter
}

// limitHolder is a job that counts against a limit.
type limitHolder struct {
	job    *job.Job
	amount inventory.Share
	// end and latestEnd are as in booking. They are set only for a job that this pass has started or given a reservation.
	end, latestEnd timeline.Instant
}

func (counter *limitCounter) left() inventory.Share { return counter.limit - counter.used }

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

// limitSet is the limits on GPUs that a user's jobs in one account and queue count against.
type limitSet struct {
	account  string
	queue    job.QueueName
	counters []*limitCounter
	// inRetry is the same set in the second pass, which decide runs if the first pass delays a reservation.
	inRetry *limitSet
}

// limits counts what jobs hold or have reserved against the limits on GPUs and the throttles of arrays.
type limits struct {
	rules *policy.Policy
	// anyLimit is false if the site has no limit on GPUs.
	anyLimit bool
	byScope  map[policy.Scope]*limitCounter
	// latestByUser has the set that each user's last job used, which saves most jobs a lookup in sets.
	latestByUser map[string]*limitSet
	sets         map[policy.Scope]*limitSet
	// throttles count members, and are only for the arrays that have one.
	throttles map[job.Number]*limitCounter
}

func newLimits(rules *policy.Policy) limits {
	return limits{
		rules: rules, anyLimit: rules.LimitsGPUs(), byScope: map[policy.Scope]*limitCounter{}, throttles: map[job.Number]*limitCounter{},
		latestByUser: map[string]*limitSet{}, sets: map[policy.Scope]*limitSet{},
	}
}

func (l *limits) anyCounter() bool { return l.anyLimit || len(l.throttles) > 0 }

// limitSetOf is nil if no limit on GPUs applies.
func (l *limits) limitSetOf(j *job.Job) *limitSet {
	if !l.anyLimit || j.Request.Devices() == 0 {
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
	for _, ceiling := range l.rules.Ceilings(j.Owner.Name, &j.Request) {
		if ceiling.GPUs == nil {
			continue
		}
		if l.byScope[ceiling.Scope] == nil {
			l.byScope[ceiling.Scope] = &limitCounter{scope: ceiling.Scope, limit: inventory.Share(*ceiling.GPUs)}
		}
		set.counters = append(set.counters, l.byScope[ceiling.Scope])
	}
	return set
}

// tightest gives the limit that leaves a job least, and what that is.
func (e *queueEntry) tightest() (tightest *limitCounter, least inventory.Share) {
	for _, counter := range e.limits.counters {
		left := counter.left()
		if w := counter.waiter; w != nil && e.limit > w.passUpTo && left > 0 && w.job.ID != e.job.ID {
			left = min(left, w.spare)
		}
		if tightest == nil || left < least {
			tightest, least = counter, left
		}
	}
	return tightest, least
}

// overLimit reports whether a limit leaves too little for every device option. It does not read the job, for speed.
func (e *queueEntry) overLimit() bool {
	if e.limits == nil {
		return false
	}
	each := e.shareLeftPerDevice()
	return each < e.minShare && each < e.maxShare
}

// shareLeftPerDevice is what the tightest limit leaves for each of a job's devices.
func (e *queueEntry) shareLeftPerDevice() inventory.Share {
	_, left := e.tightest()
	return left / inventory.Share(e.devices*e.nodeCount)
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

func (l *limits) charge(holder limitHolder) {
	if set := l.limitSetOf(holder.job); set != nil {
		for _, counter := range set.counters {
			counter.take(holder)
		}
	}
	if throttle := l.throttleOf(holder.job); throttle != nil {
		holder.amount = 1
		throttle.take(holder)
	}
}

// chargeLimits counts a job that starts at an instant.
func (p *pass) chargeLimits(next queueEntry, placements []placement, at timeline.Instant) {
	p.limits.charge(limitHolder{next.job, totalShare(placements), at.After(next.length), at.After(next.limit)})
}
