package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// The end of one job can unblock or cancel any number of others, and each cancel can do the same in turn. So ends wait
// in a queue, and each step tells only so many children. The queue is not stored: a new controller fills it with every
// ended job that a blocked one depends on, since telling a child twice does no harm.

// cascade has the jobs that have ended, and whose children have not all been told.
type cascade struct {
	state *state.State
	queue *state.Value[[]job.ID]
	// queued has the same jobs, each with how far it has come.
	queued state.Map[job.ID, childrenToTell]
}

type childrenToTell struct {
	// listed are the children as they were last listed, and left those of them that are yet to be told.
	listed, left []job.ID
}

func newCascade(of *state.State) *cascade {
	return &cascade{of, state.NewValue[[]job.ID](of), state.NewMap[job.ID, childrenToTell](of)}
}

// add takes a job that has ended.
func (q *cascade) add(parent job.ID) {
	if !q.state.Children.Any(parent) {
		return
	}
	if !q.queued.Has(parent) {
		q.queue.Set(append(q.queue.Get(), parent))
	}
	q.queued.Set(parent, childrenToTell{})
}

// resume is for a controller that has just loaded its jobs.
func (q *cascade) resume() {
	for child := range q.state.AllJobs() {
		if !awaitsWhole(child.Awaits) {
			continue
		}
		for _, d := range child.Request.After {
			if d.On != job.OnEach && !q.state.Unfinished(d.Job) {
				q.add(d.Job)
			}
		}
	}
}

// take gives up to so many children of the first job in the queue. It gives none when it drops that job from the queue.
func (q *cascade) take(most int) (parent job.ID, children []job.ID) {
	parent = q.queue.Get()[0]
	todo := q.queued.Get(parent)
	if len(todo.left) == 0 { // A member of an array that is a child may have got a record of its own meanwhile.
		listed := q.state.Children.Of(parent)
		todo.left = slices.DeleteFunc(slices.Clone(listed), func(child job.ID) bool {
			_, told := slices.BinarySearchFunc(todo.listed, child, job.ID.Compare)
			return told
		})
		todo.listed = listed
	}
	if len(todo.left) == 0 || q.state.Unfinished(parent) { // If it was requeued, its children wait for its next end.
		q.queue.Set(q.queue.Get()[1:])
		q.queued.Delete(parent)
		return parent, nil
	}
	children = todo.left[:min(most, len(todo.left))]
	todo.left = todo.left[len(children):]
	q.queued.Set(parent, todo)
	return parent, children
}

// Cascading reports whether some jobs have yet to be told of an end. Each commit tells some more.
func (d *dependencyResolver) Cascading() bool { return len(d.cascade.queue.Get()) > 0 }

// settle does what follows from the ends in a batch: for their arrays, and for some of the jobs that wait for them.
func (d *dependencyResolver) settle(ctx context.Context) error {
	for settled, left := 0, d.JobsPerStep; ; {
		for ; settled < len(d.batch.Events); settled++ { // It adds to them as it goes.
			d.settleEvent(d.batch.Events[settled])
		}
		if left <= 0 || !d.Cascading() {
			return nil
		}
		parent, children := d.cascade.take(left)
		left -= len(children)
		if err := d.tellChildren(ctx, parent, children); err != nil {
			return err
		}
	}
}

func (d *dependencyResolver) settleEvent(event *job.Event) {
	switch ended := d.uncommitted[event.Job]; {
	case event.Kind == job.EventDropped:
		d.passOnDrop(event)
		d.endIfDone(event)
	case event.Kind == job.EventEnded && ended.State.Ended():
		d.cascade.add(ended.ID)
		if ended.ID.Member {
			d.passOnMemberEnd(ended, event.At)
		}
		d.endIfDone(event)
	}
}

// tellChildren cancels those that can never start now that a parent has ended, and unblocks those that await no other.
func (d *dependencyResolver) tellChildren(ctx context.Context, parentID job.ID, children []job.ID) error {
	if len(children) == 0 {
		return nil
	}
	parent, err := d.find(ctx, parentID)
	if err != nil {
		return err
	}
	for _, id := range children {
		d.judgeChild(parent, id)
		child := d.Live(id)
		if child == nil || !awaitsWhole(child.Awaits) || d.state.AwaitsParent(child) {
			continue
		}
		// Its other parents that are still in the queue must have their say before it can start.
		for _, dependency := range child.Request.After {
			if dependency.Job == parentID || !d.cascade.queued.Has(dependency.Job) {
				continue
			}
			other, err := d.find(ctx, dependency.Job)
			if err != nil {
				return err
			}
			d.judgeChild(other, id)
		}
		if child := d.Live(id); child != nil {
			d.unblock(id, parent.EndedAt, job.ByMember(child.Awaits), fmt.Sprintf("job %s has ended", parentID))
		}
	}
	return nil
}

func (d *dependencyResolver) judgeChild(parent *job.Job, child job.ID) {
	for _, on := range d.state.Children.Conditions(parent.ID, child) {
		d.cancelUnsatisfiable(child, parent.EndedAt, dependencyStatus{never: job.Dependency{Job: parent.ID, On: on}.Judge(parent)})
	}
}

// passOnMemberEnd tells the arrays that await a member's array one by one.
func (d *dependencyResolver) passOnMemberEnd(ended *job.Job, at time.Time) {
	for _, id := range d.state.Children.PairedWith(ended.ID.Array()) {
		member, _ := d.Live(id).Request.Array.Find(ended.ID.Index)
		// This passes over a member with a record, which has a dependency of its own.
		if d.meet(id, at, ended.ID, job.Only(member)) && ended.State != job.Succeeded {
			d.cancelUnsatisfiable(id, at, dependencyStatus{never: unmetByMembers(ended.ID.Array()), unsatisfiable: job.Only(member)})
		}
	}
}

func (d *dependencyResolver) passOnDrop(event *job.Event) {
	array := d.uncommitted[event.Job]
	dropped := event.Members.Within(array.Members.Dropped) // Some may have been requeued since.
	for _, id := range d.state.Children.PairedWith(array.ID) {
		if d.meet(id, event.At, array.ID, dropped) {
			d.cancelUnsatisfiable(id, event.At, dependencyStatus{never: unmetByMembers(array.ID), unsatisfiable: dropped})
		}
	}
	for _, id := range d.state.Children.ParentsIn(array.ID.Number) {
		if member := array.Unrecorded(id); member != nil && member.State.Ended() {
			d.cascade.add(id)
		}
	}
}

// meet takes members out of those that an array awaits of another, and reports whether it awaited any.
func (d *dependencyResolver) meet(id job.ID, at time.Time, ended job.ID, members job.Set) bool {
	awaits := slices.Clone(d.Live(id).Awaits)
	i := slices.IndexFunc(awaits, func(a job.Await) bool { return a.Job == ended.Array() && a.On == job.OnEach })
	if i < 0 || len(awaits[i].Members.Within(members)) == 0 {
		return false
	}
	awaits[i].Members = awaits[i].Members.Minus(members)
	if len(awaits[i].Members) == 0 {
		awaits = slices.Delete(awaits, i, i+1)
	}
	text := fmt.Sprintf("job %s has ended", ended)
	if !ended.Member {
		text = fmt.Sprintf("members of job %s were cancelled", ended)
	}
	d.unblock(id, at, awaits, text)
	return true
}

func (d *dependencyResolver) unblock(id job.ID, at time.Time, left []job.Await, text string) {
	d.apply(&job.Event{Notice: job.Notice{At: at, Kind: job.EventUnblocked, Job: id, Text: text}, Awaits: left})
}
