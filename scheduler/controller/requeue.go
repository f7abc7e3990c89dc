package controller

import (
	"context"
	"fmt"
	"reflect"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// requeue has a job run again under its id. It goes to the back, or a user could keep an early place for good.
// Of a large array it leaves some members that have ended for requeueEndedMembers, and gives those.
func (a *jobActions) requeue(ctx context.Context, j *job.Job, notice job.Notice, act Act) (rest []job.ID, err error) {
	if len(act.Edit.Frames) > 0 {
		return nil, a.requeueFrames(ctx, j, notice, act)
	}
	own, err := a.changeForRequeue(ctx, j, act)
	switch {
	case err != nil:
		return nil, err
	case j.Members != nil:
		return a.requeueArray(ctx, own, notice, act)
	default:
		return nil, a.requeueOne(ctx, own, notice)
	}
}

// requeueFrames has a member run only some of its frames.
func (a *jobActions) requeueFrames(ctx context.Context, j *job.Job, notice job.Notice, act Act) error {
	redo, found := j.RedoFor(act.Edit.Frames)
	switch {
	case !found:
		return Invalid(fmt.Errorf("job %s is not an array member that covers any of those frames", j.ID))
	case j.LeavesGaps(act.Edit.Frames):
		return fmt.Errorf("job %s runs one range of frames at a time, so it would also run those between; requeue them one after another, or name the whole range", j.ID)
	case j.State.Waiting() && redo != j.Redo:
		event := editEvent(j.ID, notice, &job.Edit{Fields: []job.Field{"frames"}})
		event.Request, event.Awaits, event.Redo = &j.Request, j.Awaits, &redo
		a.apply(event)
		return nil
	case j.State.Placed() && redo != (job.Redo{}):
		return fmt.Errorf("job %s is running %s; wait for it to end, or requeue all of it by its id", j.ID, j.Frames())
	}
	own, err := a.changeForRequeue(ctx, j, act)
	if err != nil {
		return err
	}
	own.redo = redo
	return a.requeueOne(ctx, own, notice)
}

func checkRequeueable(j *job.Job, act Act) error {
	switch {
	case j.Members != nil && act.byState():
		return fmt.Errorf("those members of job %s are already waiting", j.ID)
	case j.Members != nil:
		return nil
	case j.Request.Interactive && j.State.Ended():
		return fmt.Errorf("job %s was interactive, and its client has gone; start it again with `tessel run`", j.ID)
	case act.Action == job.RequeueFailed && !job.CountsAsFailed(j.State, j.Reason.Code):
		return fmt.Errorf("job %s has not failed; its state is %s", j.ID, j.State)
	case j.State.Waiting():
		return fmt.Errorf("job %s is already waiting; to change it, use `tessel edit %[1]s`", j.ID)
	case j.State == job.Stopping && !j.Reason.Code.Requeues() && j.Reason.Code != job.ReasonTimeout: // A job may requeue itself at its limit.
		return fmt.Errorf("job %s is stopping; requeue it once it has ended", j.ID)
	default:
		return nil
	}
}

// changeForRequeue applies today's rules, or a job would keep for good what an operator or an old configuration allowed once.
func (a *jobActions) changeForRequeue(ctx context.Context, j *job.Job, act Act) (change, error) {
	if err := checkRequeueable(j, act); err != nil {
		return change{}, err
	}
	request, revisions, err := a.edited(ctx, j, act)
	if err != nil {
		return change{}, err
	}
	deps, err := a.dependencyStatusOf(ctx, &request)
	if err != nil {
		return change{}, err
	}
	if err := a.dependencies.checkNoCycle(j.ID, request.After); err != nil {
		return change{}, err
	}
	if deps.never.Code != "" && deps.unsatisfiable == nil {
		return change{}, fmt.Errorf("job %s %s; requeue the job that it depends on first", j.ID, deps.never.Text)
	}
	return change{job: j, request: request, revisions: revisions, deps: deps}, nil
}

func (a *jobActions) requeueOne(ctx context.Context, own change, notice job.Notice) error {
	j := own.job
	if err := checkMayRerun(own); err != nil {
		return err
	}
	if err := a.prepareRerun(ctx, j, notice, &own.request, 1, 1); err != nil {
		return err
	}
	if j.ID.Member {
		return a.rerunMember(ctx, own, notice)
	}
	a.rerun(own, notice)
	return nil
}

func (a *jobActions) rerunMember(ctx context.Context, one change, notice job.Notice) error {
	id := one.job.ID
	if err := a.reopen(ctx, id.Array(), notice); err != nil {
		return err
	}
	member, _ := a.Live(id.Array()).Request.Array.Find(id.Index)
	a.dependencies.blockPaired(id.Array(), job.Only(member), notice.At)
	a.rerun(one, notice)
	return nil
}

// checkMayRerun holds a requeue to --no-rerun. A job that never began has not had its one run.
func checkMayRerun(one change) error {
	j := one.job
	if one.request.NoRerun && (j.State.Placed() || j.Last() != nil && mayHaveRun(j.Last(), j.Last().Exit.Reason) || j.HasRun()) {
		return Invalid(fmt.Errorf("job %s must not run twice, as it has --no-rerun; add --no-rerun=false to requeue it anyway", j.ID))
	}
	return nil
}

// prepareRerun holds a rerun to the limits of a submission, and keeps its program from expiring.
func (a *jobActions) prepareRerun(ctx context.Context, j *job.Job, notice job.Notice, request *job.Request, waiting, records int) error {
	if err := a.submissions.checkRoom(j.Owner.UID, records); err != nil {
		return err
	}
	if err := a.submissions.checkWaiting(j.Owner.Name, request, waiting, nil); err != nil || !j.State.Ended() {
		return err
	}
	blobs, err := blobsOf(ctx, a.Store, j, j.Pieces())
	if err != nil {
		return fmt.Errorf("%w; submit it again", err)
	}
	a.batch.Programs = append(a.batch.Programs, StoredProgram{j.Owner.UID, blobs, notice.At})
	return nil
}

// reopen makes an array that has ended live again, for one of its members.
func (a *jobActions) reopen(ctx context.Context, id job.ID, notice job.Notice) error {
	array, err := a.find(ctx, id)
	if err == nil && array.State.Ended() {
		notice.Kind, notice.Job, notice.Text = job.EventRequeued, id, ""
		a.applyTo(array, &job.Event{Notice: notice, Place: a.backOfQueue(array, notice.At, array.Request.Begin)})
		a.dependencies.blockChildren(id, notice.At)
	}
	return err
}

// rerun takes a job that runs or has ended, and is no array.
func (a *jobActions) rerun(one change, notice job.Notice) {
	j := one.job
	notice.Job = j.ID
	event := &job.Event{Notice: notice, Revisions: one.revisions, Place: a.backOfQueue(j, notice.At, one.request.Begin)}
	if one.redo != j.Redo {
		event.Redo = &one.redo
	}
	if j.Next != nil || !reflect.DeepEqual(one.request, j.Request.Preferred()) {
		event.Request = &one.request
	}
	if j.State.Ended() {
		event.Kind, event.Awaits = job.EventRequeued, one.deps.awaits
		a.dependencies.holdWithArray(notice.At, a.applyTo(j, event))
		a.dependencies.blockChildren(j.ID, notice.At)
		a.dependencies.cancelUnsatisfiable(j.ID, notice.At, one.deps)
		return
	}
	// The request of an attempt cannot change under it, so the new one waits for its end.
	event.Reason = job.Reason{Code: job.ReasonRequeued, Text: "requeued by " + notice.By.Name}
	event.Kind, event.Text = job.EventStopping, event.Reason.Text
	a.attempts.orderStop(a.apply(event))
}
