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
func (c *Core) Cascading() bool { return len(c.cascade.queue.Get()) > 0 }

// settle does what follows from the ends in a batch: for their arrays, and for some of the jobs that wait for them.
func (c *Core) settle(ctx context.Context) error {
	for settled, left := 0, c.JobsPerStep; ; {
		for ; settled < len(c.batch.Events); settled++ { // It adds to them as it goes.
			c.settleEvent(c.batch.Events[settled])
		}
		if left <= 0 || !c.Cascading() {
			return nil
		}
		parent, children := c.cascade.take(left)
		left -= len(children)
		if err := c.tellChildren(ctx, parent, children); err != nil {
			return err
		}
	}
}

func (c *Core) settleEvent(event *job.Event) {
	switch ended := c.uncommitted[event.Job]; {
	case event.Kind == job.EventDropped:
		c.passOnDrop(event)
		c.endIfDone(event)
	case event.Kind == job.EventEnded && ended.State.Ended():
		c.cascade.add(ended.ID)
		if ended.ID.Member {
			c.passOnMemberEnd(ended, event.At)
		}
		c.endIfDone(event)
	}
}

// tellChildren cancels those that can never start now that a parent has ended, and unblocks those that await no other.
func (c *Core) tellChildren(ctx context.Context, parentID job.ID, children []job.ID) error {
	if len(children) == 0 {
		return nil
	}
	parent, err := c.find(ctx, parentID)
	if err != nil {
		return err
	}
	for _, id := range children {
		c.judgeChild(parent, id)
		child := c.Live(id)
		if child == nil || !awaitsWhole(child.Awaits) || c.state.AwaitsParent(child) {
			continue
		}
		// Its other parents that are still in the queue must have their say before it can start.
		for _, d := range child.Request.After {
			if d.Job == parentID || !c.cascade.queued.Has(d.Job) {
				continue
			}
			other, err := c.find(ctx, d.Job)
			if err != nil {
				return err
			}
			c.judgeChild(other, id)
		}
		if child := c.Live(id); child != nil {
			c.unblock(id, parent.EndedAt, job.ByMember(child.Awaits), fmt.Sprintf("job %s has ended", parentID))
		}
	}
	return nil
}

func (c *Core) judgeChild(parent *job.Job, child job.ID) {
	for _, on := range c.state.Children.Conditions(parent.ID, child) {
		c.cancelUnsatisfiable(child, parent.EndedAt, dependencyStatus{never: job.Dependency{Job: parent.ID, On: on}.Judge(parent)})
	}
}

// passOnMemberEnd tells the arrays that await a member's array one by one.
func (c *Core) passOnMemberEnd(ended *job.Job, at time.Time) {
	for _, id := range c.state.Children.PairedWith(ended.ID.Array()) {
		member, _ := c.Live(id).Request.Array.Find(ended.ID.Index)
		// This passes over a member with a record, which has a dependency of its own.
		if c.meet(id, at, ended.ID, job.Only(member)) && ended.State != job.Succeeded {
			c.cancelUnsatisfiable(id, at, dependencyStatus{never: unmetByMembers(ended.ID.Array()), unsatisfiable: job.Only(member)})
		}
	}
}

func (c *Core) passOnDrop(event *job.Event) {
	array := c.uncommitted[event.Job]
	dropped := event.Members.Within(array.Members.Dropped) // Some may have been requeued since.
	for _, id := range c.state.Children.PairedWith(array.ID) {
		if c.meet(id, event.At, array.ID, dropped) {
			c.cancelUnsatisfiable(id, event.At, dependencyStatus{never: unmetByMembers(array.ID), unsatisfiable: dropped})
		}
	}
	for _, id := range c.state.Children.ParentsIn(array.ID.Number) {
		if member := array.Unrecorded(id); member != nil && member.State.Ended() {
			c.cascade.add(id)
		}
	}
}

// meet takes members out of those that an array awaits of another, and reports whether it awaited any.
func (c *Core) meet(id job.ID, at time.Time, ended job.ID, members job.Set) bool {
	awaits := slices.Clone(c.Live(id).Awaits)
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
	c.unblock(id, at, awaits, text)
	return true
}

func (c *Core) unblock(id job.ID, at time.Time, left []job.Await, text string) {
	c.apply(&job.Event{Notice: job.Notice{At: at, Kind: job.EventUnblocked, Job: id, Text: text}, Awaits: left})
}
