package controller

import (
	"cmp"
	"fmt"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// jobActions does what users ask of the jobs that exist: cancel, hold, release, signal, edit and requeue.
type jobActions struct {
	*recorder
	attempts     *attemptTracker
	dependencies *dependencyResolver
	submissions  *submitter
}

// actOnOne takes the actions that are the same for a job, an array and each of its members.
func (a *jobActions) actOnOne(j *job.Job, notice job.Notice, act Act) error {
	switch act.Action {
	case job.Cancel:
		a.cancel(j, notice, act)
		return nil
	case job.Hold:
		return a.hold(j, notice, act)
	case job.Release:
		return a.release(j, notice, act)
	default:
		return a.signal(j, notice, act)
	}
}

// cancel is content with a job that is ending or has ended, so that it is safe to repeat.
func (a *jobActions) cancel(j *job.Job, notice job.Notice, act Act) {
	reason := job.Reason{Code: job.ReasonCancelled, Text: cmp.Or(act.Because, "cancelled by "+notice.By.Name)}
	notice.Text = reason.Text
	switch {
	case j.State.Waiting() && j.Members != nil:
		if len(j.Members.Unstarted) > 0 || j.Members.DropReason.Code != job.ReasonCancelled {
			a.dependencies.drop(notice, j.Members.Unstarted, reason)
		}
	case j.State.Waiting():
		notice.Kind = job.EventEnded
		a.apply(&job.Event{Notice: notice, Reason: reason})
	case j.State == job.Starting || j.State == job.Running || j.State == job.Stopping && mayRunAgain(j):
		a.attempts.stop(notice, reason)
	}
}

func stopOrder(j *job.Job) link.Order {
	return link.Order{Stop: &link.Stop{Attempt: j.AttemptID(), Reason: j.Reason}}
}

func (a *jobActions) hold(j *job.Job, notice job.Notice, act Act) error {
	if !j.State.Waiting() {
		return fmt.Errorf("job %s is %s; only a job that waits can be held", j.ID, j.State)
	}
	// An operator may take over the owner's hold, but not the other way round.
	if j.State == job.Queued || j.HeldBy == j.Owner.UID && act.Caller.UID != j.Owner.UID {
		notice.Kind = job.EventHeld
		a.apply(&job.Event{Notice: notice})
	}
	return nil
}

func (a *jobActions) release(j *job.Job, notice job.Notice, act Act) error {
	switch {
	case j.State.Ended():
		return fmt.Errorf("job %s is not held; it has ended (%s)", j.ID, j.State)
	case j.State != job.Held:
	case j.HeldBy != act.Caller.UID && !act.Caller.Operator:
		return refusal{ErrForbidden, fmt.Sprintf("job %s was %s; only an operator can release it", j.ID, j.Reason.Text)}
	default:
		notice.Kind = job.EventReleased
		a.apply(&job.Event{Notice: notice})
	}
	return nil
}

func (a *jobActions) signal(j *job.Job, notice job.Notice, act Act) error {
	if j.Members != nil {
		return fmt.Errorf("no member of job %s runs; only a job that runs can be signalled", j.ID)
	}
	if !j.State.Placed() || j.Last().StartedAt.IsZero() {
		return fmt.Errorf("job %s is %s; only a job that runs can be signalled", j.ID, j.State)
	}
	for _, part := range j.Last().Holding() {
		if !a.Connected(part.Node) {
			return fmt.Errorf("job %s is on node %s, which is not connected; try again when it is back", j.ID, part.Node)
		}
	}
	notice.Kind, notice.Text = job.EventSignalled, act.Signal.String()
	a.apply(&job.Event{Notice: notice})
	a.attempts.sendToAll(j, link.Order{Signal: &link.Signal{Attempt: j.AttemptID(), Signal: act.Signal}})
	return nil
}
