package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// edited gives the request of a job that is to wait, as an edit and then the site's rules leave it.
func (a *jobActions) edited(ctx context.Context, j *job.Job, act Act) (job.Request, job.Revisions, error) {
	if j.ID.Member {
		array, err := a.find(ctx, j.ID.Array())
		if err != nil {
			return job.Request{}, nil, err
		}
		request, err := caughtUp(j, array)
		if err == nil {
			request, err = act.Edit.On(request)
		}
		if err == nil {
			request, err = a.readmit(j, array, request, act.Caller)
		}
		return request, array.Revisions, invalidIfAny(err)
	}
	request, err := act.Edit.On(*j.Upcoming())
	if err != nil {
		return request, nil, Invalid(fmt.Errorf("job %s: %w", j.ID, err))
	}
	if act.Edit.Sets(job.FieldPreemptible) && request.Preemptible == job.PreemptBetween && j.Members == nil {
		return request, nil, Invalid(fmt.Errorf("job %s is not an array, so --preemptible=between does not apply; use --preemptible", j.ID))
	}
	request, err = a.readmit(j, nil, request, act.Caller)
	if j.Members == nil {
		return request, nil, err
	}
	return request, j.Revisions.After(act.Edit), err
}

// readmit applies the site's rules to a job's new request. The array is that of a member, and otherwise nil.
func (c *reader) readmit(j, array *job.Job, request job.Request, caller Caller) (job.Request, error) {
	if request.Routed {
		request.Queue = ""
	}
	request.Now = request.Now && j.State.Waiting() && j.Last() == nil // It is about the first start alone.
	err := request.Check()
	if array != nil { // The rules see its array's size, or a sweep could leave its queue one member at a time.
		request.Array = array.Request.Array
	}
	if err == nil {
		request, err = c.admit(request, caller.personFor(j.Owner))
	}
	if err != nil {
		return request, Invalid(fmt.Errorf("job %s: %w", j.ID, err))
	}
	if array != nil {
		request.Array = job.Array{}
	}
	return request, nil
}

// edit changes a job. Of a large array it leaves some waiting members for editMembers, and gives those. None of them
// can refuse the change, since each asks for just what its array does.
func (a *jobActions) edit(ctx context.Context, j *job.Job, notice job.Notice, act Act) (rest []job.ID, err error) {
	switch {
	case j.State.Ended():
		return nil, fmt.Errorf("job %s has ended; to run it again, use `tessel requeue`, which takes the same flags", j.ID)
	case j.ID.Member && act.Edit.Sets(job.FieldThrottle):
		return nil, Invalid(fmt.Errorf("--throttle applies to a whole array; edit job %s", j.ID.Array()))
	case j.State.Placed():
		return nil, a.editRunning(j, notice, act)
	}
	request, revisions, err := a.edited(ctx, j, act)
	if err != nil {
		return nil, err
	}
	deps := dependencyStatus{awaits: j.Awaits}
	if act.Edit.SetsDependencies() {
		if deps, err = a.dependencyStatusOf(ctx, &request); err == nil {
			err = a.dependencies.checkNoCycle(j.ID, request.After)
		}
	}
	if err == nil && deps.never.Code != "" && deps.unsatisfiable == nil {
		err = Invalid(fmt.Errorf("job %s would be cancelled, since it %s; name another job", j.ID, deps.never.Text))
	}
	if err == nil {
		waiting := 1
		if j.Members != nil {
			waiting = j.Members.Waiting
		}
		err = a.submissions.checkWaiting(j.Owner.Name, &request, waiting, &j.Request)
	}
	if err != nil {
		return nil, err
	}
	own := change{job: j, request: request, revisions: revisions, deps: deps}
	var first []*job.Job
	for _, member := range a.LiveMembers(j) {
		if len(first) < a.JobsPerStep || hasOwnRequest(member) || !member.State.Waiting() {
			first = append(first, member)
		} else {
			rest = append(rest, member.ID)
		}
	}
	members, err := a.changesOfMembers(ctx, own, first, act)
	if err != nil {
		return nil, err
	}
	for _, one := range append([]change{own}, members...) {
		a.recordEdit(one, notice, act.Edit)
	}
	return rest, nil
}

// editMembers goes on with the edit of an array. A member that has started since is treated as one that ran before the edit.
func (a *jobActions) editMembers(ctx context.Context, ids []job.ID, notice job.Notice, act Act) error {
	for _, id := range ids {
		member, array := a.Live(id), a.Live(id.Array())
		if member == nil || array == nil {
			continue
		}
		whole := change{job: array, request: array.Request, revisions: array.Revisions, deps: dependencyStatus{awaits: array.Awaits}}
		changes, err := a.changesOfMembers(ctx, whole, []*job.Job{member}, act)
		if err != nil {
			return err
		}
		a.recordEdit(changes[0], notice, act.Edit)
	}
	return nil
}

// change is a job with the request that it is to have for its next attempt.
type change struct {
	job       *job.Job
	request   job.Request
	revisions job.Revisions
	deps      dependencyStatus
	// redo is for a requeue.
	redo job.Redo
}

func editEvent(id job.ID, notice job.Notice, edit *job.Edit) *job.Event {
	notice.Kind, notice.Job, notice.Text = job.EventEdited, id, "--"+strings.Join(job.Texts[string](edit.Fields), ", --")
	return &job.Event{Notice: notice}
}

// recordEdit changes a job that waits. Of one that runs, it changes now only what needs no word to its nodes.
func (a *jobActions) recordEdit(one change, notice job.Notice, edit *job.Edit) {
	j, event := one.job, editEvent(one.job.ID, notice, edit)
	event.Request, event.Revisions, event.Awaits = &one.request, one.revisions, one.deps.awaits
	if j.State.Placed() {
		now := j.Request
		now.Name, now.Comment, now.Retries, now.NoRerun = one.request.Name, one.request.Comment, one.request.Retries, one.request.NoRerun
		now.Notify, now.MailTo = one.request.Notify, one.request.MailTo
		event.Request, event.Awaits = &now, nil
		if !reflect.DeepEqual(now.Preferred(), one.request) {
			event.Next = &one.request
		}
	}
	if edit.Sets(job.FieldBegin) {
		// It never goes back to the place of its submission, which it may have traded or used.
		place := j.QueuePosition()
		if place.Since.After(notice.At) {
			place.Since = notice.At
		}
		event.Place = new(notBefore(place, one.request.Begin))
	}
	a.apply(event)
	a.dependencies.cancelUnsatisfiable(j.ID, notice.At, one.deps)
}

// notBefore has a job that waits for its --begin join the queue then.
func notBefore(place job.Place, begin time.Time) job.Place {
	if begin.After(place.Since) {
		place.Since = begin
	}
	return place
}

// editRunning leaves out the site's rules, since the job stays where it is.
func (a *jobActions) editRunning(j *job.Job, notice job.Notice, act Act) error {
	if j.State == job.Stopping {
		return fmt.Errorf("job %s is stopping; edit it once it waits again", j.ID)
	}
	if i := slices.IndexFunc(act.Edit.Fields, func(f job.Field) bool { return !f.WhileRunning() }); i >= 0 {
		return fmt.Errorf("job %s is %s, so only --name, --comment, --notify, --time, --retries and --no-rerun can change; to restart the job with the new value, run `tessel requeue %[1]s --%[3]s ...`",
			j.ID, j.State, act.Edit.Fields[i])
	}
	request, err := act.Edit.On(j.Request)
	if err = errors.Join(err, request.Check()); err != nil {
		return err
	}
	if had := j.Request.Time; had > 0 && (request.Time == 0 || request.Time > had) && !act.Caller.Operator {
		return refusal{ErrForbidden, fmt.Sprintf("job %s runs, and others have been promised its GPUs; only an operator may give it more time", j.ID)}
	}
	if started := j.Last().StartedAt; request.Time != j.Request.Time && request.Time > 0 && !started.IsZero() && started.Add(request.Time).Before(notice.At) {
		return Invalid(fmt.Errorf("job %s has already run for %s, and --time counts from its start; give more, or cancel it",
			j.ID, job.FormatDuration(notice.At.Sub(started))))
	}
	for _, part := range j.Last().Holding() {
		if request.Time != j.Request.Time && !a.Connected(part.Node) {
			return Invalid(fmt.Errorf("job %s is on node %s, which is not connected and so cannot be told a new time limit; try again when it is back", j.ID, part.Node))
		}
	}
	event := editEvent(j.ID, notice, act.Edit)
	event.Request = &request
	if j.Next != nil {
		next, _ := act.Edit.On(*j.Next) // Its fields were taken above.
		event.Next = &next
	}
	j = a.apply(event)
	a.attempts.sendToAll(j, limitOrder(j))
	return nil
}

func limitOrder(j *job.Job) link.Order {
	return link.Order{Limit: &link.Limit{Attempt: j.AttemptID(), Time: j.Request.Time}}
}
