package plan

import (
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// jobQueue reads a snapshot's jobs. It books those that are placed, and ranks those that may start.
type jobQueue struct {
	*schedule
	entries    *entryMaker
	singletons singletons
	// ranker is nil until it is needed, since a queue of one job needs no ranking.
	ranker *rank.Ranker
	// placed has the jobs that hold resources.
	placed []*job.Job
	// queue has the jobs that may start now, best first. Once the pass is over, waiting has them in its place.
	queue   []queueEntry
	waiting []*job.Job
	// nextBegin is when the next job that waits for its --begin joins the queue, or zero.
	nextBegin time.Time
	// prefetchSum only keeps the compiler from dropping the calls of prefetch.
	prefetchSum int
}

// entryPool reuses the memory of queues, which saves work for the garbage collector.
var entryPool = sync.Pool{New: func() any { return new([]queueEntry) }}

func borrowEntries(count int) []queueEntry {
	pooled, _ := entryPool.Get().(*[]queueEntry)
	return slices.Grow((*pooled)[:0], count)
}

// releaseQueue keeps only the order of the jobs, since a plan outlives its pass.
func (q *jobQueue) releaseQueue() {
	q.waiting = make([]*job.Job, len(q.queue))
	for i := range q.queue {
		q.waiting[i] = q.queue[i].job
	}
	entryPool.Put(new(q.queue))
	q.queue = nil
}

// readJobs books the jobs that are placed, and queues those that may start now.
func (q *jobQueue) readJobs(jobs []*job.Job) {
	carried := q.placed
	lineup := rank.NewLineup(q.snapshot.past(), q.rules, q.now, len(jobs))
	queue := borrowEntries(len(jobs))
	q.sparePlacedWideJobs(nil)
	var matches [prefetchBatch]forecast.Match
	for i, j := range jobs {
		if i%prefetchBatch == 0 {
			batch := jobs[i:min(i+prefetchBatch, len(jobs))]
			q.prefetchSum += prefetch(batch)
			q.runs.MatchAll(batch, matches[:])
		}
		switch {
		case j.State.Placed():
			q.bookPlaced(j)
			q.limits.chargePlaced(j)
			q.placed = append(q.placed, j)
			lineup.Count(j)
			q.sparePlacedWideJobs(queue)
		case q.mayStart(j):
			e, expected := q.entries.entryAndForecastOf(j, &matches[i%prefetchBatch])
			queue = append(queue, e)
			e.class.unordered++
			lineup.Add(j, expected)
		default:
			lineup.Count(j)
		}
	}
	// A series has booked the placed jobs already. It reads them only for limits, or to rank several that wait.
	for i := 0; i < len(carried) && (len(queue) > 1 || q.limits.anyCounter()); i++ {
		q.limits.chargePlaced(carried[i])
		lineup.Count(carried[i])
	}
	ranker, order := lineup.Close()
	if len(queue) > 1 {
		q.ranker = ranker
	}
	q.queue = borrowEntries(len(jobs))[:len(queue)]
	for index, i := range order {
		q.queue[index] = queue[i]
	}
	entryPool.Put(new(queue))
}

// readJobsForRetry is readJobs for the second pass of decide. It copies the first pass's queue, and reads only one
// waiting job of each resourceDemand.
func (q *jobQueue) readJobsForRetry(first *jobQueue) {
	q.ranker, q.placed, q.nextBegin = first.ranker, first.placed, first.nextBegin
	q.entries.lines = lines{first.entries.lines.numbers, make([]bool, len(first.entries.lines.waiting))}
	q.classes.nextChange, q.classes.anyWide = first.classes.nextChange, first.classes.anyWide
	for array, throttle := range first.limits.throttles {
		q.limits.throttles[array] = newThrottle(throttle.Most)
	}
	for i, j := range q.placed {
		if i%prefetchBatch == 0 {
			q.prefetchSum += prefetch(q.placed[i:min(i+prefetchBatch, len(q.placed))])
		}
		q.bookPlaced(j)
		q.limits.chargePlaced(j)
	}
	q.queue = append(borrowEntries(len(first.queue)), first.queue...)
	for i := range q.queue {
		e := &q.queue[i]
		if e.inRetry == nil {
			e.inRetry = q.entries.queueEntryOf(e.job).resourceDemand
		}
		if e.limits != nil {
			if e.limits.inRetry == nil {
				e.limits.inRetry = q.limits.limitSetOf(e.job)
			}
			e.limits = e.limits.inRetry
		}
		e.resourceDemand, e.membersPlaced, e.turn = e.inRetry, 0, turnInOrder
		e.class.unordered++
	}
}

func (l *limits) chargePlaced(j *job.Job) {
	if l.anyCounter() {
		l.charge(limitHolder{job: j}, j.Last().Parts)
	}
}

func (q *jobQueue) ranking() *rank.Ranker {
	if q.ranker == nil {
		q.ranker = rank.New(q.snapshot.past(), q.snapshot.Jobs, q.rules, q.now)
	}
	return q.ranker
}

const prefetchBatch = 32

// prefetch loads the fields that a pass reads of some jobs into the processor's cache. A long queue fits no cache,
// and a tight loop lets the processor overlap the misses. The sum means nothing.
func prefetch(jobs []*job.Job) (sum int) {
	for _, j := range jobs {
		r := &j.Request
		sum += int(j.ID.Number) + len(j.Owner.Name) + len(r.Queue) + r.Nodes + int(r.Time) + len(r.NotOn) + len(r.Sizes) + int(r.Grace) + len(r.Preemptible) +
			len(j.State) + j.SubmittedAt.Nanosecond() + len(j.Attempts) + int(j.Place.Own) + len(j.Awaits) + int(oneIf(j.Members != nil)) +
			int(oneIf(r.Exclusive)) + int(oneIf(r.Origin.Singleton))
	}
	// Pointers are followed in a second loop, because each would stall the loop above.
	for _, j := range jobs {
		if j.Owner.Name != "" {
			sum += int(j.Owner.Name[0])
		}
		if len(j.Request.Models) > 0 {
			sum += len(j.Request.Models[0])
		}
		if last := j.Last(); last != nil && len(last.Parts) > 0 {
			sum += len(last.Parts[0].Devices) + last.StartedAt.Nanosecond()
		}
	}
	return sum
}

// mayStart reports whether a job that is not placed joins the queue. It also notes an array's throttle, and
// the next --begin.
func (q *jobQueue) mayStart(j *job.Job) bool {
	if j.Members != nil && j.Request.Array.Throttle > 0 {
		q.limits.throttles[j.ID.Number] = newThrottle(policy.Amount(j.Request.Array.Throttle))
	}
	allStarted := j.Members != nil && len(j.Members.Unstarted) == 0
	if j.State != job.Queued || j.Blocked() || allStarted || q.singletons.blocker(j) != nil {
		return false
	}
	if spent := q.classes.spentBudgetOf(j); spent != nil && spent.HoldsBack(&j.Request) {
		return false
	}
	begin := j.Request.Begin
	if begin.IsZero() || !begin.After(q.now) {
		return true
	}
	if q.nextBegin.IsZero() || begin.Before(q.nextBegin) {
		q.nextBegin = begin
	}
	return false
}

// sparePlacedWideJobs classes again the waiting jobs that ask for no whole GPU, once it is known that a job with several
// GPUs could be preempted. Most clusters have none, and are spared twice the classes.
func (q *jobQueue) sparePlacedWideJobs(queue []queueEntry) {
	if q.classes.anyWide || !slices.ContainsFunc(q.classes.all, func(class *preemptionClass) bool { return class.wide && class.placed > 0 }) {
		return
	}
	q.classes.anyWide = true
	for i := range queue {
		if e := &queue[i]; !e.gpu.Whole() {
			key := e.key
			key.class.unordered--
			key.class = q.classes.classOf(e.job)
			key.class.unordered++
			e.resourceDemand = q.demands.resourceDemandOf(key)
		}
	}
}
