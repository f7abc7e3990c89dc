package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// maxIDs bounds a step, since each job that has ended costs a read while all others wait.
const maxIDs = 10_000

// Act is one action on some jobs.
type Act struct {
	Caller   Caller
	Selector *job.Selector
	Action   job.Action
	Signal   job.Signal
	// Because says why a job is cancelled, in place of who did it.
	Because string
	// Edit is for an edit, and may go with a requeue.
	Edit *job.Edit
}

// byState reports whether the jobs are picked by their states, so that an array stands only for its members with no record.
func (a *Act) byState() bool { return len(a.Selector.IDs) == 0 && len(a.Selector.States) > 0 }

type action func(context.Context, *job.Job, job.Notice, Act) error

// withMembers has an action on an array reach its members too. It fails only if it does for all.
func (c *Core) withMembers(act action) action {
	return func(ctx context.Context, j *job.Job, notice job.Notice, what Act) error {
		members, err := c.liveMembers(j), act(ctx, j, notice, what)
		if what.byState() || errors.Is(err, ErrForbidden) {
			return err
		}
		for _, member := range members {
			if notice.Job = member.ID; act(ctx, member, notice, what) == nil {
				err = nil
			}
		}
		return err
	}
}

// Control does an action to each job that it can. A job that was named and cannot take it is
// refused; one that a filter found is passed over.
func (c *Core) Control(ctx context.Context, now time.Time, act Act) ([]job.Outcome, error) {
	step, known := map[job.Action]action{
		job.Cancel: c.withMembers(c.cancel), job.Hold: c.withMembers(c.hold), job.Release: c.withMembers(c.release), job.SendSignal: c.withMembers(c.signal),
		job.Requeue: c.requeue, job.RequeueFailed: c.requeue, job.EditRequest: c.edit,
	}[act.Action]
	switch act.Edit = cmp.Or(act.Edit, &job.Edit{}); {
	case act.Action == job.EditRequest && len(act.Edit.Fields) == 0:
		return nil, Invalid(errors.New("say what to change, with submit's flags such as --time 2h"))
	case !known:
		return nil, Invalid(fmt.Errorf("there is no action %.40q", act.Action))
	case act.Action == job.SendSignal && !act.Signal.Valid():
		return nil, Invalid(fmt.Errorf("there is no %s", act.Signal))
	case len(act.Selector.IDs) > maxIDs && !act.Caller.Operator:
		return nil, Invalid(fmt.Errorf("name at most %d jobs by id, or pick them with a filter such as --name", maxIDs))
	case len(act.Selector.IDs) == 0 && !act.Selector.Filtered():
		return nil, Invalid(errors.New("name the jobs by id, or with a filter such as --mine"))
	}
	targets, outcomes, err := c.targets(ctx, act)
	if err != nil {
		return nil, err
	}
	if act.Action == job.Requeue || act.Action == job.RequeueFailed { // Parents come first, in whatever order they were named.
		slices.SortStableFunc(targets, func(a, b *job.Job) int { return cmp.Compare(a.ID.Number, b.ID.Number) })
	}
	for _, j := range targets {
		// What was done to one may have changed another, as an array does its members.
		if latest, err := c.find(ctx, j.ID); err == nil {
			j = latest
		}
		err := notYours(j)
		if act.Caller.mayTouch(j) {
			if err = nil; j.ID.Member && c.live(j.ID) == nil && act.Action != job.Cancel {
				err = c.checkRoom(j.Owner.UID, 1)
			}
		}
		if err == nil {
			err = step(ctx, j, job.Notice{At: now, Job: j.ID, By: act.Caller.User}, act)
		}
		outcome := job.Outcome{Job: j.ID, State: stateAfter(cmp.Or(c.jobsAfter[j.ID], j), act.Action)}
		if err != nil {
			outcome.Refusal, outcome.Forbidden = err.Error(), errors.Is(err, ErrForbidden)
		} else if act.Action == job.EditRequest {
			outcome.Note = noteOnEdit(j, act.Edit)
		}
		if err == nil || len(act.Selector.IDs) > 0 || errors.Is(err, ErrForbidden) || errors.Is(err, ErrInvalid) {
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes, nil
}

// stateAfter says of an array what the action did to it.
func stateAfter(j *job.Job, action job.Action) job.State {
	switch {
	case j.Members == nil || action != job.Cancel || j.State.Ended():
		return j.State
	case j.Members.Running > 0:
		return job.Stopping
	default:
		return job.Cancelled
	}
}

// targets gives each job once, and refusals for the ids that no job has.
func (c *Core) targets(ctx context.Context, act Act) (targets []*job.Job, unknown []job.Outcome, err error) {
	selector := *act.Selector
	if len(selector.IDs) == 0 {
		selector.Mine = selector.Mine || selector.User == ""
		for _, j := range c.jobs {
			if selector.Admits(j, act.Caller.UID) && (act.byState() && slices.Contains(selector.States, j.State) || !act.byState() && !j.ID.Member) {
				targets = append(targets, j)
			}
		}
	}
	seen := map[job.ID]bool{}
	for _, id := range selector.IDs {
		j, err := c.find(ctx, id)
		switch {
		case seen[id]:
		case errors.Is(err, ErrNotFound):
			unknown = append(unknown, job.Outcome{Job: id, Refusal: err.Error()})
		case err != nil:
			return nil, nil, err
		case selector.Admits(j, act.Caller.UID):
			targets = append(targets, j)
		}
		seen[id] = true
	}
	return targets, unknown, nil
}

// cancel is content with a job that is ending or has ended, so that it is safe to repeat.
func (c *Core) cancel(_ context.Context, j *job.Job, notice job.Notice, act Act) error {
	reason := job.Reason{Code: job.ReasonCancelled, Text: cmp.Or(act.Because, "cancelled by "+notice.By.Name)}
	notice.Text = reason.Text
	switch {
	case j.State.Waiting() && j.Members != nil:
		if len(j.Members.Unstarted) > 0 || j.Members.DropReason.Code != job.ReasonCancelled {
			c.drop(notice, j.Members.Unstarted, reason)
		}
	case j.State.Waiting():
		notice.Kind = job.EventEnded
		c.apply(&job.Event{Notice: notice, Reason: reason})
	case j.State == job.Starting || j.State == job.Running || j.State == job.Stopping && mayRunAgain(j):
		c.stop(notice, reason)
	}
	return nil
}

func (c *Core) stop(notice job.Notice, reason job.Reason) {
	notice.Kind, notice.Text = job.EventStopping, publicText(reason)
	c.orderStop(c.apply(&job.Event{Notice: notice, Reason: reason}))
}

func (c *Core) orderStop(j *job.Job) { c.sendToAll(j, stopOrder(j)) }

func stopOrder(j *job.Job) link.Order {
	return link.Order{Stop: &link.Stop{Attempt: j.AttemptID(), Reason: j.Reason}}
}

func (c *Core) hold(_ context.Context, j *job.Job, notice job.Notice, act Act) error {
	if !j.State.Waiting() {
		return fmt.Errorf("job %s is %s; only a job that waits can be held", j.ID, j.State)
	}
	// An operator may take over the owner's hold, but not the other way round.
	if j.State == job.Queued || j.HeldBy == j.Owner.UID && act.Caller.UID != j.Owner.UID {
		notice.Kind = job.EventHeld
		c.apply(&job.Event{Notice: notice})
	}
	return nil
}

func (c *Core) release(_ context.Context, j *job.Job, notice job.Notice, act Act) error {
	switch {
	case j.State.Ended():
		return fmt.Errorf("job %s is not held; it has ended (%s)", j.ID, j.State)
	case j.State != job.Held:
	case j.HeldBy != act.Caller.UID && !act.Caller.Operator:
		return refusal{ErrForbidden, fmt.Sprintf("job %s was %s; only an operator can release it", j.ID, j.Reason.Text)}
	default:
		notice.Kind = job.EventReleased
		c.apply(&job.Event{Notice: notice})
	}
	return nil
}

func (c *Core) signal(_ context.Context, j *job.Job, notice job.Notice, act Act) error {
	if j.Members != nil {
		return fmt.Errorf("no member of job %s runs; only a job that runs can be signalled", j.ID)
	}
	if !j.State.Placed() || j.Last().StartedAt.IsZero() {
		return fmt.Errorf("job %s is %s; only a job that runs can be signalled", j.ID, j.State)
	}
	for _, part := range j.Last().Holding() {
		if !c.connected(part.Node) {
			return fmt.Errorf("job %s is on node %s, which is not connected; try again when it is back", j.ID, part.Node)
		}
	}
	notice.Kind, notice.Text = job.EventSignalled, act.Signal.String()
	c.apply(&job.Event{Notice: notice})
	c.sendToAll(j, link.Order{Signal: &link.Signal{Attempt: j.AttemptID(), Signal: act.Signal}})
	return nil
}
