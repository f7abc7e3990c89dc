package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// maxBackfillNotice is the longest notice that a job may need and still borrow reserved GPUs, since the reservation
// has to wait for that long.
const maxBackfillNotice = 5 * time.Minute

// shareWait is how long a job that asks for no whole GPU waits for other room, before it preempts one that has several.
const shareWait = 30 * time.Minute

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
	// longNotice means that the notice is longer than maxBackfillNotice. resumed means that the job was preempted or
	// resized in its last attempt.
	longNotice, resumed bool
	// admitted are the set-asides that the job may use, and outOfReach those that it is unlikely to run into.
	admitted, outOfReach setAsideSet
	// onTurn means that it has given way for as long as its queue's turn, and now does so only to queues that never do.
	onTurn bool
	// overBudget means that it is preemptible because its budget was spent.
	overBudget bool
	// patient marks a job that has yet to wait for shareWait, and wide a preemptible one that such a job spares.
	patient, wide bool
}

// setAsideSet has a byte for each set-aside, which is 1 if it is in the set. The empty set is "".
type setAsideSet string

func (s setAsideSet) has(position int) bool { return position < len(s) && s[position] == 1 }

// with takes positions in rising order.
func (s setAsideSet) with(position int) setAsideSet {
	return s + setAsideSet(make([]byte, position-len(s))) + "\x01"
}

// classTable has the preemption classes of the jobs in one pass.
type classTable struct {
	rules     *policy.Policy
	setAsides []job.SetAside
	now       time.Time
	turnsEnd  map[job.QueueName]time.Time
	// budgets is nil unless one of them is spent.
	budgets budget.Standings
	// runs is nil if forecasts are off.
	runs *forecast.History
	// nextChange is when time alone next changes some job's class, or zero.
	nextChange time.Time
	// anyWide means that a job is placed whose class is wide.
	anyWide bool
	all     []*preemptionClass
	// anyOutranked means that some class is outranked.
	anyOutranked bool
}

func (t *classTable) classOf(j *job.Job) *preemptionClass {
	key := preemptionClassKey{queueName: j.Request.Queue, asked: j.Request.Preemptible, longNotice: j.Request.Notice() > maxBackfillNotice}
	if last := j.Last(); last != nil && last.Exit != nil {
		key.resumed = last.Exit.Reason.Code == job.ReasonPreempted || last.Exit.Reason.Code == job.ReasonResized
	}
	if j.State.Placed() && j.Last().Standing.OverBudget || !j.State.Placed() && t.spentBudgetOf(j) != nil {
		key.asked, key.overBudget = job.PreemptNow, true
	}
	if len(t.setAsides) > 0 {
		key.admitted, key.outOfReach = t.setAsidesOf(j)
	}
	if len(t.rules.Queues) > 0 || key.asked != "" {
		queue := t.rules.Queue(key.queueName)
		key.wide = queue.Yield(key.asked) == job.PreemptNow && j.Request.Devices()*j.Request.Nodes > 1
		key.onTurn = queue.Turn > 0 && t.isOnTurn(j, time.Duration(queue.Turn))
	}
	if t.anyWide && !j.Request.Whole() && !j.State.Placed() {
		until := j.QueuePosition().Since.Add(shareWait)
		key.patient = until.After(t.now)
		t.noteChange(until)
	}
	if i := slices.IndexFunc(t.all, func(class *preemptionClass) bool { return class.preemptionClassKey == key }); i >= 0 {
		return t.all[i]
	}
	class := &preemptionClass{preemptionClassKey: key, number: len(t.all), queue: t.rules.Queue(key.queueName)}
	class.yields = class.queue.Yield(key.asked)
	class.preemptible = class.yields == job.PreemptNow ||
		slices.ContainsFunc(t.rules.Queues, func(q policy.Queue) bool { return slices.Contains(q.Preempts, key.queueName) })
	t.all = append(t.all, class)
	t.noteVictims(class)
	return class
}

func (t *classTable) noteChange(at time.Time) {
	if at.After(t.now) && (t.nextChange.IsZero() || at.Before(t.nextChange)) {
		t.nextChange = at
	}
}

func (class *preemptionClass) listsQueueOf(other *preemptionClass) bool {
	return slices.Contains(class.queue.Preempts, other.queueName)
}

// outranks reports whether the other class gives way to this one, at once or between members.
func (class *preemptionClass) outranks(other *preemptionClass) bool {
	if other.onTurn {
		return class.listsQueueOf(other) && class.yields == ""
	}
	return class.listsQueueOf(other) || other.yields != "" && class.yields == "" && !other.listsQueueOf(class)
}

// preempts reports whether a job of this class may stop one of the other.
func (class *preemptionClass) preempts(other *preemptionClass) bool {
	if !class.listsQueueOf(other) {
		return other.yields == job.PreemptNow && class.outranks(other) && (!class.patient || !other.wide)
	}
	// A job that was itself preempted, and that yields, may not preempt a job that does not yield. Otherwise queues
	// and flags together could make jobs preempt each other in a ring.
	spared := other.yields == job.PreemptBetween && other.queue.Preemptible == job.PreemptBetween
	return !spared && class.outranks(other) && (!class.resumed || class.yields == "" || other.yields != "")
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

// GivesWayTo gives a waiting job that another goes after, whatever their priorities. It is nil if there is none.
func GivesWayTo(j *job.Job, jobs []*job.Job, rules *policy.Policy, now time.Time) *job.Job {
	classes := classTable{rules: rules, now: now}
	own := classes.classOf(j)
	for _, other := range jobs {
		waits := other.State == job.Queued && !other.Blocked() && (other.Members == nil || len(other.Members.Unstarted) > 0)
		if waits && other.ID != j.ID && classes.classOf(other).outranks(own) {
			return other
		}
	}
	return nil
}
