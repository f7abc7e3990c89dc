package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// maxIDs bounds the jobs that one request of a user names or moves.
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
	// readAhead spares the step that requeues an array a long read of the store.
	readAhead memberEnds
}

// byState reports whether the jobs are picked by their states, so that an array stands only for its members with no record.
func (a *Act) byState() bool {
	return (len(a.Selector.IDs) == 0 || a.Selector.Records) && len(a.Selector.States) > 0
}

func (a *Act) isRequeue() bool { return a.Action == job.Requeue || a.Action == job.RequeueFailed }

func (a *Act) check() error {
	known := []job.Action{job.Cancel, job.Hold, job.Release, job.SendSignal, job.Requeue, job.RequeueFailed, job.EditRequest}
	switch {
	case a.Action == job.EditRequest && len(a.Edit.Fields) == 0:
		return errors.New("say what to change, with submit's flags such as --time 2h")
	case !slices.Contains(known, a.Action):
		return fmt.Errorf("there is no action %.40q", a.Action)
	case a.Action == job.SendSignal && !a.Signal.Valid():
		return fmt.Errorf("there is no %s", a.Signal)
	case len(a.Selector.IDs) > maxIDs && !a.Caller.Operator:
		return fmt.Errorf("name at most %d jobs by id, or pick them with a filter such as --name", maxIDs)
	case a.Selector.Search != job.Search{}:
		return Invalid(errors.New("a search can only list jobs; run it with `tessel queue`, then name the jobs by id"))
	case len(a.Selector.IDs) == 0 && !a.Selector.Filtered():
		return errors.New("name the jobs by id, or with a filter such as --mine")
	default:
		return job.CheckFrames(a.Edit.Frames)
	}
}

// bulkAction is an Act that is under way. It takes as many steps as its jobs need, each with a commit of its own.
type bulkAction struct {
	Act
	// filter is the Selector with its defaults. It is applied again at each job's turn, since the job may have changed.
	filter job.Selector
	// ids are the jobs whose turn is yet to come.
	ids []job.ID
	// open is the array whose members are being taken, or nil.
	open *openTarget
	// unknown are the refusals of ids that no job has.
	unknown, outcomes []job.Outcome
}

// openTarget is a job that has had its turn, and those of its members that have not.
type openTarget struct {
	job     *job.Job
	members []job.ID
	// err is why the job was refused. An array is refused only if all its members are too.
	err  error
	note string
}

func (b *bulkAction) done() bool { return len(b.ids) == 0 && b.open == nil }

func (b *bulkAction) result() []job.Outcome { return append(b.unknown, b.outcomes...) }

// newBulkAction picks the jobs, and puts them in order.
func (c *reader) newBulkAction(act Act) (*bulkAction, error) {
	act.Edit = cmp.Or(act.Edit, &job.Edit{})
	if err := act.check(); err != nil {
		return nil, Invalid(err)
	}
	b, seen := &bulkAction{Act: act, filter: *act.Selector}, map[job.ID]bool{}
	for _, id := range b.filter.IDs {
		if !seen[id] {
			seen[id] = true
			b.ids = append(b.ids, id)
		}
	}
	if len(b.filter.IDs) == 0 {
		b.filter.Mine = b.filter.Mine || b.filter.User == ""
		for j := range c.AllJobs() {
			if b.picks(j) {
				b.ids = append(b.ids, j.ID)
			}
		}
	}
	if act.isRequeue() { // Parents come first, in whatever order they were named.
		slices.SortStableFunc(b.ids, func(x, y job.ID) int { return cmp.Compare(x.Number, y.Number) })
	} else if act.Action == job.Cancel && len(b.ids) > defaultJobsPerStep {
		b.ids = c.inCancelOrder(b.ids)
	}
	return b, nil
}

func (b *bulkAction) picks(j *job.Job) bool {
	switch {
	case !b.filter.Admits(j, b.Caller.UID):
		return false
	case b.byState():
		return slices.Contains(b.filter.States, j.State)
	default:
		return len(b.filter.IDs) > 0 || !j.ID.Member
	}
}

// inCancelOrder puts the jobs that wait before those that run, and children before their parents. So what one step
// frees or unblocks does not start a job that a later step is to cancel.
func (c *reader) inCancelOrder(ids []job.ID) []job.ID {
	var waiting, placed []job.ID
	for _, id := range slices.Backward(slices.SortedFunc(slices.Values(ids), job.ID.Compare)) {
		if j := c.Live(id); j != nil && j.State.Placed() {
			placed = append(placed, id)
		} else {
			waiting = append(waiting, id)
		}
	}
	return append(waiting, placed...)
}

// advanceBulk is one step of an action.
func (a *jobActions) advanceBulk(ctx context.Context, now time.Time, b *bulkAction) error {
	for left := a.JobsPerStep; left > 0 && !b.done(); {
		if b.open != nil {
			members := b.open.members[:min(left, len(b.open.members))]
			b.open.members = b.open.members[len(members):]
			left -= len(members)
			a.actOnMembers(ctx, now, b, members)
		} else {
			id := b.ids[0]
			b.ids = b.ids[1:]
			left--
			if err := a.actOn(ctx, now, b, id); err != nil {
				return err
			}
		}
		if b.open != nil && len(b.open.members) == 0 {
			wasArray := b.open.job.Members != nil
			a.closeTarget(b)
			if wasArray && b.isRequeue() { // The next may be an array too, whose members are read between steps.
				return nil
			}
		}
	}
	return nil
}

// actOn gives a job its turn. It fails only if the store does.
func (a *jobActions) actOn(ctx context.Context, now time.Time, b *bulkAction, id job.ID) error {
	j, err := a.find(ctx, id)
	switch {
	case errors.Is(err, ErrNotFound):
		b.unknown = append(b.unknown, job.Outcome{Job: id, Refusal: err.Error()})
		return nil
	case err != nil:
		return err
	case !b.picks(j):
		return nil
	}
	target := &openTarget{job: j}
	b.open = target
	if !b.Caller.mayTouch(j) {
		target.err = notYours(j)
		return nil
	}
	if j.ID.Member && a.Live(j.ID) == nil && b.Action != job.Cancel {
		target.err = a.submissions.checkRoom(j.Owner.UID, 1)
		if target.err != nil {
			return nil //nolint:nilerr // It is the outcome of this job, and the action goes on with the others.
		}
	}
	switch notice := (job.Notice{At: now, Job: j.ID, By: b.Caller.User}); {
	case b.isRequeue():
		target.members, target.err = a.requeue(ctx, j, notice, b.Act)
	case b.Action == job.EditRequest:
		target.members, target.err = a.edit(ctx, j, notice, b.Act)
		target.note = noteOnEdit(j, b.Edit)
	default:
		members := a.LiveMembers(j)
		target.err = a.actOnOne(j, notice, b.Act)
		if !b.byState() && !errors.Is(target.err, ErrForbidden) {
			for _, member := range members {
				target.members = append(target.members, member.ID)
			}
		}
	}
	return nil
}

func (a *jobActions) actOnMembers(ctx context.Context, now time.Time, b *bulkAction, members []job.ID) {
	target := b.open
	if b.isRequeue() || b.Action == job.EditRequest {
		goOn, done := a.requeueEndedMembers, "requeued"
		if b.Action == job.EditRequest {
			goOn, done = a.editMembers, "edited"
		}
		if err := goOn(ctx, members, job.Notice{At: now, By: b.Caller.User}, b.Act); err != nil {
			target.err = fmt.Errorf("only some members of job %s were %s: %w", target.job.ID, done, err)
			target.members = nil
		}
		return
	}
	for _, id := range members {
		if member := a.Live(id); member != nil && a.actOnOne(member, job.Notice{At: now, Job: id, By: b.Caller.User}, b.Act) == nil {
			target.err = nil
		}
	}
}

// closeTarget gives a job its outcome. A job that was named and cannot take the action is refused, and one that a
// filter found is passed over.
func (a *jobActions) closeTarget(b *bulkAction) {
	target, err := b.open, b.open.err
	b.open = nil
	latest := cmp.Or(a.Live(target.job.ID), a.uncommitted[target.job.ID], target.job)
	outcome := job.Outcome{Job: latest.ID, State: stateAfter(latest, b.Action), Note: target.note}
	if err != nil {
		outcome.Refusal, outcome.Forbidden, outcome.Note = err.Error(), errors.Is(err, ErrForbidden), ""
	}
	if err == nil || len(b.filter.IDs) > 0 || errors.Is(err, ErrForbidden) || errors.Is(err, ErrInvalid) {
		b.outcomes = append(b.outcomes, outcome)
	}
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

// Control does an action to each job that it can, all in the open transaction.
func (a *jobActions) Control(ctx context.Context, now time.Time, act Act) ([]job.Outcome, error) {
	b, err := a.newBulkAction(act)
	for err == nil && !b.done() {
		err = a.advanceBulk(ctx, now, b)
	}
	if err != nil {
		return nil, err
	}
	return b.result(), nil
}

// Control does an action to each job that it can, with a commit for each step. It goes on if its caller leaves.
func (c *Controller) Control(ctx context.Context, act Act) ([]job.Outcome, error) {
	b, err := c.read().newBulkAction(act)
	if err != nil {
		return nil, err
	}
	for first := true; !b.done(); first = false {
		if b.isRequeue() && b.open == nil {
			b.readAhead = c.read().readEndsAhead(ctx, b.ids[0])
		}
		err := commitStep(c, func(now time.Time) error { return c.core.advanceBulk(context.WithoutCancel(ctx), now, b) })
		if err != nil && !first {
			return nil, fmt.Errorf("only some of the jobs were done, so repeat the command for the rest; the next job gave this error: %w", err)
		}
		if err != nil {
			return nil, err
		}
	}
	return b.result(), nil
}
