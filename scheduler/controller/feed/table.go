package feed

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// entry is a row as it was last sent. Its line is nil once the job has ended.
type entry struct {
	link.Row
	job *job.Job
}

// table has a row for each live job and array.
type table struct {
	entries map[job.Number]*entry
	// placed and ranked are the jobs that ran and that waited at the last ranking, and unranked are those that came since.
	// Snapshots share these lists, so they are only ever appended to or replaced.
	placed, ranked, unranked []*entry
	// ranker is as of that ranking, and rankedJobs are the jobs of ranked as they were then.
	ranker           *rank.Ranker
	rankedJobs       []*job.Job
	running, waiting int
}

// put gives a job's row, and reports whether that has changed.
func (t *table) put(j *job.Job, line job.Line) (link.Row, bool) {
	e, known := t.entries[j.ID.Number]
	if !known {
		e = &entry{}
		t.entries[j.ID.Number], t.unranked = e, append(t.unranked, e)
	}
	before := e.Row
	if e.job != j || !line.State.Waiting() {
		e.job, e.Priority, e.Place = j, t.ranker.Terms(j).Total(), 0
		if line.State.Waiting() {
			e.Place = t.placeOf(j)
		}
	}
	if !known || *e.Line != line {
		t.count(e.Line, -1)
		e.Line = new(line)
		t.count(e.Line, +1)
	}
	row := e.Row
	if line.State.Ended() {
		delete(t.entries, j.ID.Number)
		*e = entry{}
	}
	return row, row != before
}

func (t *table) count(line *job.Line, sign int) {
	if line != nil {
		running, waiting := line.Counts()
		t.running, t.waiting = t.running+sign*running, t.waiting+sign*waiting
	}
}

func (t *table) placeOf(j *job.Job) link.Place {
	position, found := slices.BinarySearchFunc(t.rankedJobs, j, t.ranker.Compare)
	if found {
		return link.PlaceAt(position)
	}
	return link.PlaceAt(position) - 1
}

// ranking is a new order of a table.
type ranking struct {
	ranker         *rank.Ranker
	placed, ranked []*entry
	jobs           []*job.Job
	order          link.QueueOrder
}

func (t *table) rank(ranker *rank.Ranker) *ranking {
	r := &ranking{ranker: ranker}
	var waiting []*entry
	var jobs []*job.Job
	for _, e := range slices.Concat(t.placed, t.ranked, t.unranked) {
		if e.Line != nil && e.State.Waiting() {
			waiting, jobs = append(waiting, e), append(jobs, e.job)
		} else if e.Line != nil {
			r.placed = append(r.placed, e)
		}
	}
	for _, i := range ranker.Order(jobs) {
		r.ranked, r.jobs = append(r.ranked, waiting[i]), append(r.jobs, jobs[i])
		r.order.Numbers, r.order.Priorities = append(r.order.Numbers, jobs[i].ID.Number), append(r.order.Priorities, ranker.Terms(jobs[i]).Total())
	}
	return r
}

// adopt gives the new order, or nil if it changes no row.
func (t *table) adopt(r *ranking) (order *link.QueueOrder) {
	t.ranker, t.placed, t.ranked, t.unranked, t.rankedJobs = r.ranker, r.placed, r.ranked, nil, r.jobs
	for i, e := range t.ranked {
		if e.Place != link.PlaceAt(i) || e.Priority != r.order.Priorities[i] {
			e.Place, e.Priority, order = link.PlaceAt(i), r.order.Priorities[i], &r.order
		}
	}
	return order
}
