package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A limit counts reservations as well as what runs. If it did not, a later job could use up the limit
// and so take the reservation from an earlier one.

// limitCounter is how much of a limit on GPUs, or of an array's throttle, is taken.
type limitCounter struct {
	scope       policy.Scope
	used, limit inventory.Share
	// holders are the first few jobs that count.
	holders []job.ID
}

func (counter *limitCounter) left() inventory.Share { return counter.limit - counter.used }

func (counter *limitCounter) take(id job.ID, amount inventory.Share) {
	if counter.used += amount; len(counter.holders) < maxBlockers && amount > 0 {
		counter.holders = append(counter.holders, id)
	}
}

// limitSet is the limits on GPUs that a user's jobs in one account and queue count against.
type limitSet struct {
	account  string
	queue    job.QueueName
	counters []*limitCounter
	// inRetry is its like in the second try at a pass.
	inRetry *limitSet
}

type limits struct {
	// anyLimit is false if the site has no limit on GPUs.
	anyLimit bool
	byScope  map[policy.Scope]*limitCounter
	// latestByUser has each user's, which spares most jobs the look into budgets.
	latestByUser map[string]*limitSet
	sets         map[policy.Scope]*limitSet
	// throttles count members, and are only for the arrays that have one.
	throttles map[job.Number]*limitCounter
}

func newLimits(site *policy.Site) limits {
	return limits{
		anyLimit: site.LimitsGPUs(), byScope: map[policy.Scope]*limitCounter{}, throttles: map[job.Number]*limitCounter{},
		latestByUser: map[string]*limitSet{}, sets: map[policy.Scope]*limitSet{},
	}
}

func (l *limits) anyCounter() bool { return l.anyLimit || len(l.throttles) > 0 }

// limitSetOf is nil if no limit on GPUs applies.
func (p *pass) limitSetOf(j *job.Job) *limitSet {
	if !p.anyLimit || j.Request.Devices() == 0 {
		return nil
	}
	set := p.latestByUser[j.Owner.Name]
	if set == nil || set.account != j.Request.Account || set.queue != j.Request.Queue {
		key := policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}
		if set = p.sets[key]; set == nil {
			set = p.newLimitSet(j)
			p.sets[key] = set
		}
		p.latestByUser[key.User] = set
	}
	if len(set.counters) == 0 {
		return nil
	}
	return set
}

func (p *pass) newLimitSet(j *job.Job) *limitSet {
	set := &limitSet{account: j.Request.Account, queue: j.Request.Queue}
	for _, ceiling := range p.rules.Ceilings(j.Owner.Name, &j.Request) {
		if ceiling.GPUs == nil {
			continue
		}
		if p.byScope[ceiling.Scope] == nil {
			p.byScope[ceiling.Scope] = &limitCounter{scope: ceiling.Scope, limit: inventory.Share(*ceiling.GPUs)}
		}
		set.counters = append(set.counters, p.byScope[ceiling.Scope])
	}
	return set
}

func (set *limitSet) tightest() *limitCounter {
	return slices.MinFunc(set.counters, func(a, b *limitCounter) int { return cmp.Compare(a.left(), b.left()) })
}

// overLimit reports whether a limit leaves too little for any way to run a job. It does not read the job.
func (e *queueEntry) overLimit() bool {
	if e.limits == nil {
		return false
	}
	each := e.shareLeftPerDevice()
	return each < e.minShare && each < e.maxShare
}

// shareLeftPerDevice is what the tightest limit leaves for each of a job's devices.
func (e *queueEntry) shareLeftPerDevice() inventory.Share {
	return e.limits.tightest().left() / inventory.Share(e.devices*e.nodeCount)
}

func (p *pass) throttleOf(j *job.Job) *limitCounter {
	if !j.ID.Member {
		return nil
	}
	return p.throttles[j.ID.Number]
}

func (p *pass) charge(j *job.Job, gpus inventory.Share) {
	if set := p.limitSetOf(j); set != nil {
		for _, counter := range set.counters {
			counter.take(j.ID, gpus)
		}
	}
	if throttle := p.throttleOf(j); throttle != nil {
		throttle.take(j.ID, 1)
	}
}

func totalShare(placements []placement) (total inventory.Share) {
	for i := range placements {
		total += placements[i].Share * inventory.Share(placements[i].Count)
	}
	return total
}

// withinLimits reports whether a job may go ahead, and takes away the ways that are too large for it.
func (p *pass) withinLimits(next queueEntry) (queueEntry, bool) {
	if throttle := p.throttleOf(next.job); throttle != nil && throttle.used >= throttle.limit {
		return next, false
	}
	if next.limits == nil || next.overLimit() {
		return next, next.limits == nil
	}
	if each := next.shareLeftPerDevice(); each < next.maxShare {
		next.resourceDemand = p.resourceDemandOf(resourceDemandKey{next.eligible, next.class, next.nodeCount, each, next.gpu, next.Resources})
	}
	return next, true
}
