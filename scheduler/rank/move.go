package rank

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Side is where a job is moved to.
type Side string

// The sides.
const (
	Top    Side = "top"
	Bottom Side = "bottom"
	Before Side = "before"
	After  Side = "after"
)

// Move puts a job at an end of the queue, or beside another.
type Move struct {
	Job   job.ID
	Side  Side
	Other job.ID
}

func (m Move) String() string {
	if m.Side == Top || m.Side == Bottom {
		return fmt.Sprintf("moved job %s to the %s", m.Job, m.Side)
	}
	return fmt.Sprintf("moved job %s %s job %s", m.Job, m.Side, m.Other)
}

// Shift is a change to one job's place.
type Shift struct {
	Job  job.ID    `json:"job"`
	From job.Place `json:"from,omitzero"`
	To   job.Place `json:"to,omitzero"`
}

// line is the jobs that can be moved, best first. Members share their array's place, and a job that waits
// for --begin has none yet.
func (r *Ranker) line(jobs []*job.Job) []*job.Job {
	return r.ranked(jobs, func(j *job.Job) bool {
		return !j.ID.Member && !j.Request.Begin.After(r.now) && (j.Members == nil || j.Members.Waiting > 0)
	})
}

func indexOf(line []*job.Job, id job.ID) int {
	return slices.IndexFunc(line, func(j *job.Job) bool { return j.ID == id })
}

// rearrange gives the line with the move made.
func (m Move) rearrange(line []*job.Job) []*job.Job {
	from := indexOf(line, m.Job)
	rest := slices.Delete(slices.Clone(line), from, from+1)
	to := map[Side]int{Bottom: len(rest), Before: indexOf(rest, m.Other), After: indexOf(rest, m.Other) + 1}[m.Side]
	return slices.Insert(rest, to, line[from])
}

func (m Move) check(line []*job.Job) error {
	named := []job.ID{m.Job}
	switch m.Side {
	case Before, After:
		named = append(named, m.Other)
		if m.Job == m.Other {
			return errors.New("a job cannot be moved beside itself; name another")
		}
	case Top, Bottom:
	default:
		return errors.New("say where to move it: --top, --bottom, --before ID or --after ID")
	}
	for _, id := range named {
		if id.Member {
			return fmt.Errorf("the members of an array share its place; name job %s", id.Array())
		}
		if indexOf(line, id) < 0 {
			return fmt.Errorf("job %s has no place in the queue: it has started or ended, or waits for its --begin", id)
		}
	}
	return nil
}

// placeOf gives a job the place of another, with whatever adjustment makes their priorities equal.
func (r *Ranker) placeOf(other, j *job.Job) job.Place {
	theirs := other.QueuePosition()
	place := job.Place{Since: theirs.Since, Ticket: theirs.Ticket, Behind: theirs.Behind, Moved: true}
	terms := r.Terms(other)
	place.Given = terms.Total() - terms.Age - r.fixedTerms(j, place).Total() - r.standingOf(PayerOf(j)).fairShare
	return place
}

// fixedPlace is a job's own place with its term for run time made permanent, so that the job stays beside one that was moved.
func (r *Ranker) fixedPlace(j *job.Job) job.Place {
	place := j.QueuePosition()
	if term := r.Terms(j).RunTime; term != 0 {
		place.Moved, place.Traded = true, place.Traded+term
	}
	return place
}

// tradedPlace is placeOf for an owner. A job that an operator lowered stays marked as such.
func (r *Ranker) tradedPlace(other, j *job.Job) job.Place {
	place, lowered := r.placeOf(other, j), min(j.Place.Given, 0)
	place.Given, place.Traded = lowered, place.Given-lowered
	return place
}

// Move is an operator's: it changes only the job's own place, which may pass anyone.
func (r *Ranker) Move(m Move, jobs []*job.Job) ([]Shift, error) {
	line := r.line(jobs)
	if err := m.check(line); err != nil {
		return nil, err
	}
	wanted := m.rearrange(line)
	at, places := indexOf(wanted, m.Job), map[job.ID]job.Place{}
	// A job that is first may still be waiting for its queue's turn, which an operator's adjustment gives it.
	awaitsTurn := m.Side == Top && len(line) > 1 && r.rules.Queue(wanted[at].Request.Queue).Turn > 0 && wanted[at].Place.Given <= 0
	if slices.Equal(wanted, line) && !awaitsTurn {
		return nil, nil
	}
	// At either end it must stay there, however fair share and forecasts drift.
	margin := job.Points(r.rules.Priority.FairShare) + 1
	if r.runs != nil {
		margin += job.Points(r.rules.Priority.RunTime)
	}
	switch j := wanted[at]; m.Side {
	case Top:
		place := r.placeOf(wanted[1], j)
		place.Given += margin
		if awaitsTurn {
			place.Given = max(place.Given, 1)
		}
		places[j.ID] = place
	case Bottom:
		place := r.placeOf(wanted[at-1], j)
		place.Given -= margin
		places[j.ID] = place
	default:
		other := wanted[indexOf(wanted, m.Other)]
		places[j.ID], places[other.ID] = r.placeOf(other, j), r.fixedPlace(other)
	}
	return r.shifts(wanted, places)
}

// maxFixedPlaces bounds how many of an owner's other jobs a move holds in their places.
const maxFixedPlaces = 1000

// MoveOwn is an owner's. The owner's jobs in one queue trade places, such that nobody else comes to
// stand behind more of them, or behind more of their GPU time. It can also put a job further down.
func (r *Ranker) MoveOwn(m Move, jobs []*job.Job) ([]Shift, error) {
	line := r.line(jobs)
	if err := m.check(line); err != nil {
		return nil, err
	}
	moved := line[indexOf(line, m.Job)]
	own := slices.DeleteFunc(slices.Clone(line), func(j *job.Job) bool {
		return j.Owner.UID != moved.Owner.UID || j.Request.Queue != moved.Request.Queue || r.Shares.ByAccount && PayerOf(j) != PayerOf(moved)
	})
	if (m.Side == Before || m.Side == After) && indexOf(own, m.Other) < 0 {
		return r.lower(m, line)
	}
	wanted := m.rearrange(own)
	if slices.Equal(wanted, own) {
		return nil, nil
	}
	places := map[job.ID]job.Place{}
	var needed, had load
	slot := -1
	for i, j := range wanted {
		for needed = needed.plus(r.loadOf(j)); slot < i || slot+1 < len(own) && !had.covers(needed); {
			slot++
			had = had.plus(r.loadOf(own[slot]))
		}
		if j.Place.Given < 0 && r.Compare(own[slot], j) < 0 {
			return nil, fmt.Errorf("an operator lowered job %s, so only an operator can move it up", j.ID)
		}
		after := *j
		switch {
		case own[slot] != j:
			after.Place = r.tradedPlace(own[slot], j)
		case i < maxFixedPlaces:
			after.Place = r.fixedPlace(j)
		default:
			after.Place = j.QueuePosition()
		}
		if r.key(&after).area < r.key(own[slot]).area {
			return nil, errBySize
		}
		places[j.ID] = after.Place
	}
	return r.shifts(wanted, places)
}

// lower moves a job down to one that it cannot trade places with.
func (r *Ranker) lower(m Move, line []*job.Job) ([]Shift, error) {
	wanted := m.rearrange(line)
	from, to := indexOf(line, m.Job), indexOf(wanted, m.Job)
	if to == from {
		return nil, nil
	}
	if to < from {
		return nil, fmt.Errorf("job %s would gain on others: you may trade places only among your own jobs of one queue and account; "+
			"use --top, or ask an operator", m.Job)
	}
	j, ahead, after := wanted[to], wanted[to-1], *wanted[to]
	// It may take a place that is no older than its own. An older one would turn into a gain as fair share drifts.
	if !ahead.QueuePosition().Since.Before(j.QueuePosition().Since) {
		after.Place = r.tradedPlace(ahead, j)
		after.Place.Behind++
		if r.Compare(ahead, &after) < 0 && (to+1 == len(wanted) || r.Compare(&after, wanted[to+1]) < 0) {
			return []Shift{{j.ID, j.Place, after.Place}}, nil
		}
	}
	after.Place = j.Place
	for after.Place.Own += min(r.Terms(ahead).Total()-r.Terms(j).Total(), 0); r.Compare(ahead, &after) > 0; {
		after.Place.Own--
	}
	return []Shift{{j.ID, j.Place, after.Place}}, nil
}

// load is what others wait behind. Its area also counts the jobs with no GPU.
type load struct{ jobs, gpuTime, area float64 }

func (r *Ranker) loadOf(j *job.Job) load {
	l := load{jobs: 1}
	if j.Members != nil {
		l.jobs = float64(j.Members.Waiting)
	}
	l.area = l.jobs * r.area(&j.Request, r.shapeForecast(j))
	if j.Request.Devices() > 0 {
		l.gpuTime = l.area
	}
	return l
}

func (l load) plus(other load) load {
	return load{l.jobs + other.jobs, l.gpuTime + other.gpuTime, l.area + other.area}
}

// covers allows for sums that were rounded in another order.
func (l load) covers(other load) bool {
	const rounding = 1 - 1e-12
	return l.jobs >= other.jobs && l.gpuTime >= other.gpuTime*rounding && l.area >= other.area*rounding
}

var errBySize = fmt.Errorf("under the order %q jobs go by their size, so this one cannot stand there; `tessel priority --adjust` outweighs size", policy.SmallFirst)

// shifts lines up the jobs that share a place, and checks that the order is then the one wanted.
func (r *Ranker) shifts(wanted []*job.Job, places map[job.ID]job.Place) (shifts []Shift, err error) {
	var ahead key
	for i, j := range wanted {
		after := *j
		if place, given := places[j.ID]; given {
			after.Place = place
		}
		k := r.key(&after)
		// No tie is left to the ids, or a later trade could pass a job of another's that stands in the same place.
		if i > 0 && k.score == ahead.score && k.since == ahead.since && k.ticket == ahead.ticket && k.behind <= ahead.behind {
			k.behind, after.Place = ahead.behind+1, after.QueuePosition()
			after.Place.Behind = k.behind
		}
		if i > 0 && ahead.compare(&k) > 0 {
			return nil, errBySize
		}
		ahead = k
		if !after.QueuePosition().Equal(j.QueuePosition()) {
			shifts = append(shifts, Shift{j.ID, j.Place, after.Place})
		}
	}
	return shifts, nil
}

// Adjust sets a job's adjustment. An owner's is apart from an operator's, and cannot be above zero.
func Adjust(j *job.Job, to job.Points, operator bool) ([]Shift, error) {
	place := j.Place
	switch {
	case j.ID.Member:
		return nil, fmt.Errorf("the members of an array share its priority; name job %s", j.ID.Array())
	case to < -job.MaxPoints || to > job.MaxPoints:
		return nil, fmt.Errorf("an adjustment must be from -%d to %[1]d", job.MaxPoints)
	case operator:
		place.Own, place.Given, place.Traded, place.Moved = 0, to, 0, false
	case to > 0:
		return nil, errors.New("only an operator may raise a priority; you can lower your other jobs, or use `tessel move`")
	default:
		place.Own = to
	}
	if place.Equal(j.Place) {
		return nil, nil
	}
	return []Shift{{j.ID, j.Place, place}}, nil
}
