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

// queueEntry is a waiting job, with copies of the fields that the pass reads most. Keep it small, since a queue can
// be long.
type queueEntry struct {
	job *job.Job
	shape
	// limits is nil if no limit applies.
	limits *limitSet
	// membersPlaced counts those of an array's members that have had their turns.
	membersPlaced int32
	// line numbers the jobs of one user and shape, where their forecasts may differ. It is 0 elsewhere.
	line      int32
	immediate bool
	array     bool
	claims    bool
	turn      turn
	// size is the position among a flexible job's sizes. holdsOut means that the job passes over smaller ones to wait for it.
	flexible, holdsOut bool
	size               uint8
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

// entryOf gives a flexible job at the size that it waits for.
func (p *pass) entryOf(j *job.Job) queueEntry { return p.atAwaitedSize(p.queueEntryOf(j)) }

func (p *pass) queueEntryOf(j *job.Job) queueEntry {
	e, _ := p.entryAndForecastOf(j, new(p.runs.Match(j)))
	return e
}

// entryAndForecastOf also gives the forecast that the job is ranked by, or 0.
func (p *pass) entryAndForecastOf(j *job.Job, match *forecast.Match) (queueEntry, time.Duration) {
	class := p.classes.classOf(j)
	e := queueEntry{
		job: j, shape: p.demands.shapeOf(p.requestOf(j, class), class, 0), limits: p.limits.limitSetOf(j), array: j.Members != nil, claims: j.Claims,
		immediate: j.Request.Now && (j.Last() == nil || j.Last().StartedAt.IsZero()),
	}
	if e.flexible = j.Request.Flexible(); e.flexible {
		e.resourceDemand = p.demands.resized(e.resourceDemand, j.Request.SmallestSize())
	}
	if p.runs == nil {
		return e, 0
	}
	ofShape := match.OfShape()
	own := ofShape
	if id := match.ShapeID(); id != (forecast.ShapeID{}) {
		own, e.line = match.Trusted(0), p.lines.numberOf(id)
	}
	e.length = bookedLength(own, e.limit)
	return e, ofShape.Length
}

// entryPool reuses the memory of queues, which saves work for the garbage collector.
var entryPool = sync.Pool{New: func() any { return new([]queueEntry) }}

func borrowEntries(count int) []queueEntry {
	pooled, _ := entryPool.Get().(*[]queueEntry)
	return slices.Grow((*pooled)[:0], count)
}

// releaseQueue keeps only the order of the jobs, since a plan outlives its pass.
func (p *pass) releaseQueue() {
	p.waiting = make([]*job.Job, len(p.queue))
	for i := range p.queue {
		p.waiting[i] = p.queue[i].job
	}
	entryPool.Put(new(p.queue))
	p.queue = nil
}

// readJobs books the jobs that are placed, and queues those that may start now.
func (p *pass) readJobs(jobs []*job.Job) {
	carried := p.placed
	lineup := rank.NewLineup(p.snapshot.past(), p.rules, p.now, len(jobs))
	queue := borrowEntries(len(jobs))
	p.sparePlacedWideJobs(nil)
	var matches [prefetchBatch]forecast.Match
	for i, j := range jobs {
		if i%prefetchBatch == 0 {
			batch := jobs[i:min(i+prefetchBatch, len(jobs))]
			p.prefetchSum += prefetch(batch)
			p.runs.MatchAll(batch, matches[:])
		}
		switch {
		case j.State.Placed():
			p.bookPlaced(j)
			p.limits.chargePlaced(j)
			p.placed = append(p.placed, j)
			lineup.Count(j)
			p.sparePlacedWideJobs(queue)
		case p.mayStart(j):
			e, expected := p.entryAndForecastOf(j, &matches[i%prefetchBatch])
			queue = append(queue, e)
			e.class.unordered++
			lineup.Add(j, expected)
		default:
			lineup.Count(j)
		}
	}
	// A series has booked the placed jobs already. It reads them only for limits, or to rank several that wait.
	for i := 0; i < len(carried) && (len(queue) > 1 || p.limits.anyCounter()); i++ {
		p.limits.chargePlaced(carried[i])
		lineup.Count(carried[i])
	}
	ranker, order := lineup.Close()
	if len(queue) > 1 {
		p.ranker = ranker
	}
	p.queue = borrowEntries(len(jobs))[:len(queue)]
	for index, i := range order {
		p.queue[index] = queue[i]
	}
	entryPool.Put(new(queue))
}

// readJobsForRetry is readJobs for the second pass of decide. It copies the first pass's queue, and reads only one
// waiting job of each resourceDemand.
func (p *pass) readJobsForRetry(first *pass) {
	p.ranker, p.placed, p.nextBegin = first.ranker, first.placed, first.nextBegin
	p.lines = lines{first.lines.numbers, make([]bool, len(first.lines.waiting))}
	p.classes.nextChange, p.classes.anyWide = first.classes.nextChange, first.classes.anyWide
	for array, throttle := range first.limits.throttles {
		p.limits.throttles[array] = newThrottle(throttle.Most)
	}
	for i, j := range p.placed {
		if i%prefetchBatch == 0 {
			p.prefetchSum += prefetch(p.placed[i:min(i+prefetchBatch, len(p.placed))])
		}
		p.bookPlaced(j)
		p.limits.chargePlaced(j)
	}
	p.queue = append(borrowEntries(len(first.queue)), first.queue...)
	for i := range p.queue {
		e := &p.queue[i]
		if e.inRetry == nil {
			e.inRetry = p.queueEntryOf(e.job).resourceDemand
		}
		if e.limits != nil {
			if e.limits.inRetry == nil {
				e.limits.inRetry = p.limits.limitSetOf(e.job)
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

func (p *pass) ranking() *rank.Ranker {
	if p.ranker == nil {
		p.ranker = rank.New(p.snapshot.past(), p.snapshot.Jobs, p.rules, p.now)
	}
	return p.ranker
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
func (p *pass) mayStart(j *job.Job) bool {
	if j.Members != nil && j.Request.Array.Throttle > 0 {
		p.limits.throttles[j.ID.Number] = newThrottle(policy.Amount(j.Request.Array.Throttle))
	}
	allStarted := j.Members != nil && len(j.Members.Unstarted) == 0
	if j.State != job.Queued || j.Blocked() || allStarted || p.singletons.blocker(j) != nil {
		return false
	}
	if spent := p.classes.spentBudgetOf(j); spent != nil && spent.HoldsBack(&j.Request) {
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

// sparePlacedWideJobs classes again the waiting jobs that ask for no whole GPU, once it is known that a job with several
// GPUs could be preempted. Most clusters have none, and are spared twice the classes.
func (p *pass) sparePlacedWideJobs(queue []queueEntry) {
	if p.classes.anyWide || !slices.ContainsFunc(p.classes.all, func(class *preemptionClass) bool { return class.wide && class.placed > 0 }) {
		return
	}
	p.classes.anyWide = true
	for i := range queue {
		if e := &queue[i]; !e.gpu.Whole() {
			key := e.key
			key.class.unordered--
			key.class = p.classes.classOf(e.job)
			key.class.unordered++
			e.resourceDemand = p.demands.resourceDemandOf(key)
		}
	}
}
