// Package cache keeps a copy of the queue up to date, from the changes that the controller sends.
package cache

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// KeptEnded is how many of the jobs that have ended are kept, and keptEvents how many events.
const KeptEnded, keptEvents = 1000, 2000

// Queue has the jobs and arrays, and the latest events. A row or a list that it has given out is never changed.
type Queue struct {
	// Rows are in the order of Compare.
	Rows   []*link.Row
	Events []Event
	// Running and Waiting count the members of arrays.
	Running, Waiting int
	// Whole is false until all of the snapshot has come.
	Whole bool
	// HasQueues and HasAccounts mean that some job has had another queue than the default one, or an account.
	HasQueues, HasAccounts bool

	byNumber map[job.Number]*link.Row
}

// Delta is how the rows have changed. A row that has changed is in both lists.
type Delta struct {
	Removed, Added []*link.Row
	// Reordered means that any row may have changed, so the lists are of no use.
	Reordered bool
}

// Empty reports whether no row has changed.
func (d *Delta) Empty() bool { return !d.Reordered && len(d.Removed)+len(d.Added) == 0 }

// NewQueue has no rows.
func NewQueue() *Queue { return &Queue{byNumber: map[job.Number]*link.Row{}} }

// Find gives nil for a job that it does not have.
func (q *Queue) Find(number job.Number) *link.Row { return q.byNumber[number] }

type stage int

const (
	running stage = iota
	waiting
	ended
)

func stageOf(row *link.Row) stage {
	switch row.State {
	case job.Queued, job.Held:
		return waiting
	case job.Succeeded, job.Failed, job.Cancelled:
		return ended
	default:
		return running
	}
}

// Compare is the controller's order: what runs, then what waits by its place, and then what has ended, the latest first.
func Compare(a, b *link.Row) int {
	order := cmp.Compare(stageOf(a), stageOf(b))
	if order == 0 && stageOf(a) == waiting {
		order = cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(b.Priority, a.Priority))
	} else if order == 0 && stageOf(a) == ended {
		order = b.EndedAt.Compare(a.EndedAt)
	}
	if order != 0 {
		return order
	}
	return a.ID.Compare(b.ID)
}

// Splice gives a sorted list without some rows and with others. It looks only at the rows around them.
func Splice(sorted, removed, added []*link.Row, compare func(a, b *link.Row) int) []*link.Row {
	if len(removed)+len(added) == 0 {
		return sorted
	}
	removed, added = slices.SortedFunc(slices.Values(removed), compare), slices.SortedFunc(slices.Values(added), compare)
	out := make([]*link.Row, 0, len(sorted)+len(added))
	copyUpTo := func(row *link.Row) (found bool) {
		at, found := slices.BinarySearchFunc(sorted, row, compare)
		out, sorted = append(out, sorted[:at]...), sorted[at:]
		return found
	}
	for len(removed)+len(added) > 0 {
		if len(added) == 0 || len(removed) > 0 && compare(removed[0], added[0]) <= 0 {
			if copyUpTo(removed[0]) {
				sorted = sorted[1:]
			}
			removed = removed[1:]
		} else {
			copyUpTo(added[0])
			out, added = append(out, added[0]), added[1:]
		}
	}
	return append(out, sorted...)
}

// Apply takes one message of a watch.
func (q *Queue) Apply(changes *link.Changes) Delta {
	q.Running, q.Waiting, q.Whole = changes.Running, changes.Waiting, q.Whole || changes.EndsSnapshot
	q.addEvents(changes.Events)
	delta := q.put(changes.Rows)
	if changes.Order != nil {
		q.reorder(changes.Order)
		delta = Delta{Reordered: true}
	}
	return delta
}

// AddEnded takes jobs that ended before the watch began.
func (q *Queue) AddEnded(rows []link.Row) Delta {
	return q.put(slices.DeleteFunc(rows, func(row link.Row) bool { return q.byNumber[row.ID.Number] != nil }))
}

func (q *Queue) put(rows []link.Row) (delta Delta) {
	seen := make(map[job.Number]bool, len(rows))
	for _, row := range slices.Backward(rows) {
		if seen[row.ID.Number] {
			continue
		}
		if before := q.byNumber[row.ID.Number]; before != nil {
			delta.Removed = append(delta.Removed, before)
		}
		seen[row.ID.Number], q.byNumber[row.ID.Number], delta.Added = true, &row, append(delta.Added, &row)
		q.HasQueues, q.HasAccounts = q.HasQueues || row.Queue != job.DefaultQueue, q.HasAccounts || row.Account != ""
	}
	q.Rows = Splice(q.Rows, delta.Removed, delta.Added, Compare)
	if kept := q.start(ended) + KeptEnded; kept < len(q.Rows) {
		for _, row := range q.Rows[kept:] {
			delete(q.byNumber, row.ID.Number)
		}
		delta.Added = slices.DeleteFunc(delta.Added, func(row *link.Row) bool { return q.byNumber[row.ID.Number] == nil })
		delta.Removed, q.Rows = append(delta.Removed, q.Rows[kept:]...), q.Rows[:kept]
	}
	return delta
}

// start gives the position of the first row that has come to a stage.
func (q *Queue) start(of stage) int {
	position, _ := slices.BinarySearchFunc(q.Rows, of, func(row *link.Row, of stage) int { return cmp.Compare(stageOf(row), of) })
	return position
}

// reorder keeps any job that the order lacks, as one that came with a snapshot and is newer than the order.
func (q *Queue) reorder(order *link.QueueOrder) {
	first, last := q.start(waiting), q.start(ended)
	rows, placed := append(make([]*link.Row, 0, len(q.Rows)), q.Rows[:first]...), make([]link.Row, min(len(order.Numbers), len(order.Priorities)))
	for i := range placed {
		if before := q.byNumber[order.Numbers[i]]; before != nil && stageOf(before) == waiting {
			placed[i] = link.Row{Line: before.Line, Priority: order.Priorities[i], Place: link.PlaceAt(i)}
			rows, q.byNumber[order.Numbers[i]] = append(rows, &placed[i]), &placed[i]
		}
	}
	if len(rows) < last {
		rows = Splice(rows, nil, slices.DeleteFunc(slices.Clone(q.Rows[first:last]), func(row *link.Row) bool { return q.byNumber[row.ID.Number] != row }), Compare)
	}
	q.Rows = append(rows, q.Rows[last:]...)
}

// InLine gives the jobs that wait, first to last. An array that runs is among them if some of its members wait.
func (q *Queue) InLine() []*link.Row {
	first := q.start(waiting)
	line := slices.Clone(q.Rows[first:q.start(ended)])
	for _, row := range q.Rows[:first] {
		if row.Waits() {
			line = slices.Insert(line, sort.Search(len(line), func(i int) bool { return line[i].Priority <= row.Priority }), row)
		}
	}
	return line
}
