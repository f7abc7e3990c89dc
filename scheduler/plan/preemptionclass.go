package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// maxBackfillNotice is the longest notice that a job may need and still borrow reserved GPUs, since the reservation
// has to wait for that long.
const maxBackfillNotice = 5 * time.Minute

// preemptionClass is all that decides whom a job may preempt, who may preempt it, and which set-asides it may use.
type preemptionClass struct {
	preemptionClassKey
	number int
	queue  *policy.Queue
	yields job.Preemptible
	// preemptible means that a job of some class could preempt a job of this class.
	preemptible bool
	// placed counts the parts of its jobs that were placed before the pass.
	placed int
	// hasVictims means that a job is running which this class could preempt.
	hasVictims bool
	// outranked means that a job is waiting which this class gives way to.
	outranked bool
	// unordered counts its waiting jobs, while they are put in order.
	unordered int
}

type preemptionClassKey struct {
	queueName job.QueueName
	asked     job.Preemptible
	// longNotice means that the notice is longer than maxBackfillNotice. resumed means that the job was preempted in
	// its last attempt.
	longNotice, resumed bool
	// admitted has a byte for each set-aside, which is 1 if the job may use it. It is empty if it may use none.
	admitted string
}

// classTable has the preemption classes of the jobs in one pass.
type classTable struct {
	rules     *policy.Policy
	setAsides []job.SetAside
	all       []*preemptionClass
	// anyOutranked means that some class is outranked.
	anyOutranked bool
}

func (t *classTable) classOf(j *job.Job) *preemptionClass {
	key := preemptionClassKey{queueName: j.Request.Queue, asked: j.Request.Preemptible, longNotice: j.Request.Notice() > maxBackfillNotice}
	if last := j.Last(); last != nil && last.Exit != nil {
		key.resumed = last.Exit.Reason.Code == job.ReasonPreempted
	}
	var admitted []byte
	for i := range t.setAsides {
		if t.setAsides[i].Admits(j) {
			admitted = append(append(admitted, make([]byte, i-len(admitted))...), 1)
		}
	}
	key.admitted = string(admitted)
	if i := slices.IndexFunc(t.all, func(class *preemptionClass) bool { return class.preemptionClassKey == key }); i >= 0 {
		return t.all[i]
	}
	class := &preemptionClass{preemptionClassKey: key, number: len(t.all), queue: t.rules.Queue(key.queueName)}
	class.yields = class.queue.Yield(&j.Request)
	class.preemptible = class.yields == job.PreemptNow ||
		slices.ContainsFunc(t.rules.Queues, func(q policy.Queue) bool { return slices.Contains(q.Preempts, key.queueName) })
	t.all = append(t.all, class)
	t.noteVictims(class)
	return class
}

func (class *preemptionClass) listsQueueOf(other *preemptionClass) bool {
	return slices.Contains(class.queue.Preempts, other.queueName)
}

// outranks reports whether the other class gives way to this one, at once or between members.
func (class *preemptionClass) outranks(other *preemptionClass) bool {
	return class.listsQueueOf(other) || other.yields != "" && class.yields == "" && !other.listsQueueOf(class)
}

// preempts reports whether a job of this class may stop one of the other.
func (class *preemptionClass) preempts(other *preemptionClass) bool {
	if !class.listsQueueOf(other) {
		return other.yields == job.PreemptNow && class.outranks(other)
	}
	// A job that was itself preempted, and that yields, may not preempt a job that does not yield. Otherwise queues
	// and flags together could make jobs preempt each other in a ring.
	spared := other.yields == job.PreemptBetween && other.queue.Preemptible == job.PreemptBetween
	return !spared && (!class.resumed || class.yields == "" || other.yields != "")
}

func (class *preemptionClass) admits(setAside int) bool {
	return setAside < len(class.admitted) && class.admitted[setAside] == 1
}

func (class *preemptionClass) minRun() timeline.Instant {
	return timeline.Length(time.Duration(class.queue.MinRun))
}

// awaitsMinRun reports whether only its min_run keeps a running job from being preempted by this class.
func (class *preemptionClass) awaitsMinRun(b *booking) bool {
	return !b.Reserved() && b.protectedUntil > 1 && b.protectedUntil < b.To && class.preempts(b.class)
}

func (t *classTable) noteVictims(class *preemptionClass) {
	class.hasVictims = slices.ContainsFunc(t.all, func(other *preemptionClass) bool { return other.placed > 0 && class.preempts(other) })
}

// putOutrankedLast moves each job behind all the jobs that it gives way to. Otherwise the job would take, or
// reserve, what those could at once take from it.
func (t *classTable) putOutrankedLast(queue []queueEntry) []queueEntry {
	behind := func(class *preemptionClass) bool {
		return slices.ContainsFunc(t.all, func(other *preemptionClass) bool { return other.unordered > 0 && other.outranks(class) })
	}
	for _, class := range t.all {
		class.outranked = class.unordered > 0 && behind(class)
		t.anyOutranked = t.anyOutranked || class.outranked
	}
	if !t.anyOutranked {
		return queue
	}
	var walk func(entries []queueEntry)
	var held []queueEntry
	ordered := queue[:0] // Writing in place is safe, since no entry is written before it has been read.
	walk = func(entries []queueEntry) {
		for _, e := range entries {
			if e.class.outranked && behind(e.class) {
				held = append(held, e)
				continue
			}
			ordered = append(ordered, e)
			e.class.unordered--
			if e.class.unordered == 0 {
				again := held
				held = nil
				walk(again)
			}
		}
	}
	walk(queue)
	return append(ordered, held...)
}
