package plan

import (
	"slices"
	"sync"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// queueEntry is a waiting job, with copies of the fields that the pass reads most. Keep it small, since a queue can
// be long.
type queueEntry struct {
	job *job.Job
	shape
	// limits is nil if no limit on GPUs applies.
	limits *limitSet
	// nextOrdinal is the first of an array's members that the pass has yet to place.
	nextOrdinal job.Ordinal
	immediate   bool
	array       bool
	claims      bool
	turn        turn
}

// turn is when a job is placed.
type turn uint8

const (
	turnInOrder turn = iota
	// A job that has preempted others goes before the rest of the queue. After that it either holds its claim or has
	// taken its turn.
	turnHoldsClaim
	turnTaken
)

func (p *pass) entryOf(j *job.Job) queueEntry {
	class := p.classes.classOf(j)
	return queueEntry{
		job: j, shape: p.demands.shapeOf(p.requestOf(j, class), class, 0), limits: p.limits.limitSetOf(j), array: j.Members != nil, claims: j.Claims,
		immediate: j.Request.Now && (j.Last() == nil || j.Last().StartedAt.IsZero()),
	}
}

// unrankedPool reuses the memory for the queue before it is ranked, which saves work for the garbage collector.
var unrankedPool = sync.Pool{New: func() any { return new([]queueEntry) }}

// readJobs books the jobs that are placed, and queues those that may start now.
func (p *pass) readJobs(jobs []*job.Job) {
	carried := p.placed
	lineup := rank.NewLineup(p.rules, p.now, len(jobs))
	pooled, _ := unrankedPool.Get().(*[]queueEntry)
	defer unrankedPool.Put(pooled)
	queue := slices.Grow((*pooled)[:0], len(jobs))
	for i, j := range jobs {
		if i%prefetchBatch == 0 {
			p.prefetchSum += prefetch(jobs[i:min(i+prefetchBatch, len(jobs))])
		}
		switch {
		case j.State.Placed():
			p.bookPlaced(j)
			p.limits.chargePlaced(j)
			p.placed = append(p.placed, j)
			lineup.Count(j)
		case p.mayStart(j):
			queue = append(queue, p.entryOf(j))
			queue[len(queue)-1].class.unordered++
			lineup.Add(j)
		default:
			lineup.Count(j)
		}
	}
	// A series has booked the placed jobs already. It reads them only for limits, or to rank several that wait.
	for i := 0; i < len(carried) && (len(queue) > 1 || p.limits.anyCounter()); i++ {
		p.limits.chargePlaced(carried[i])
		lineup.Count(carried[i])
	}
	ranker, order := lineup.Close(p.snapshot.Uses)
	if len(queue) > 1 {
		p.ranker = ranker
	}
	p.queue, *pooled = make([]queueEntry, len(queue)), queue
	for index, i := range order {
		p.queue[index] = queue[i]
	}
}

// readJobsForRetry is readJobs for the second pass of decide. It copies the first pass's queue, and reads only one
// waiting job of each resourceDemand.
func (p *pass) readJobsForRetry(first *pass) {
	p.ranker, p.placed, p.nextBegin = first.ranker, first.placed, first.nextBegin
	for array, throttle := range first.limits.throttles {
		p.limits.throttles[array] = &limitCounter{limit: throttle.limit}
	}
	for i, j := range p.placed {
		if i%prefetchBatch == 0 {
			p.prefetchSum += prefetch(p.placed[i:min(i+prefetchBatch, len(p.placed))])
		}
		p.bookPlaced(j)
		p.limits.chargePlaced(j)
	}
	p.queue = slices.Clone(first.queue)
	for i := range p.queue {
		e := &p.queue[i]
		if e.inRetry == nil {
			e.inRetry = p.entryOf(e.job).resourceDemand
		}
		if e.limits != nil {
			if e.limits.inRetry == nil {
				e.limits.inRetry = p.limits.limitSetOf(e.job)
			}
			e.limits = e.limits.inRetry
		}
		e.resourceDemand, e.nextOrdinal, e.turn = e.inRetry, 0, turnInOrder
		e.class.unordered++
	}
}

func (l *limits) chargePlaced(j *job.Job) {
	if l.anyCounter() {
		l.charge(j, rank.Held(j.Last().Parts))
	}
}

func (p *pass) ranking() *rank.Ranker {
	if p.ranker == nil {
		p.ranker = rank.New(p.snapshot.Uses, p.snapshot.Jobs, p.rules, p.now)
	}
	return p.ranker
}

const prefetchBatch = 32

// prefetch loads the fields that a pass reads of some jobs into the processor's cache. A long queue fits no cache,
// and a tight loop lets the processor overlap the misses. The sum means nothing.
func prefetch(jobs []*job.Job) (sum int) {
	for _, j := range jobs {
		r := &j.Request
		sum += int(j.ID.Number) + len(j.Owner.Name) + len(r.Queue) + r.Nodes + int(r.Time) + len(r.NotOn) + int(r.Grace) + len(r.Preemptible) +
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
func (p *pass) mayStart(j *job.Job) bool {
	if j.Members != nil && j.Request.Array.Throttle > 0 {
		p.limits.throttles[j.ID.Number] = &limitCounter{limit: inventory.Share(j.Request.Array.Throttle)}
	}
	allStarted := j.Members != nil && len(j.Members.Unstarted) == 0
	if j.State != job.Queued || j.Blocked() || allStarted || p.singletons.blocker(j) != nil {
		return false
	}
	begin := j.Request.Begin
	if begin.IsZero() || !begin.After(p.now) {
		return true
	}
	if p.nextBegin.IsZero() || begin.Before(p.nextBegin) {
		p.nextBegin = begin
	}
	return false
}
