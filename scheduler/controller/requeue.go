package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// requeue has a job run again under its id. It goes to the back, or a user could keep an early place for good.
func (c *Core) requeue(ctx context.Context, j *job.Job, notice job.Notice, act Act) error {
	onlyFailed := act.Action == job.RequeueFailed
	switch {
	case j.Members != nil && act.byState():
		return fmt.Errorf("the members of job %s that it stands for already wait", j.ID)
	case j.Members != nil:
	case j.Request.Interactive && j.State.Ended():
		return fmt.Errorf("job %s was interactive, and its client has gone; start it again with `tessel run`", j.ID)
	case onlyFailed && !job.CountsAsFailed(j.State, j.Reason.Code):
		return fmt.Errorf("job %s has not failed; its state is %s", j.ID, j.State)
	case j.State.Waiting():
		return fmt.Errorf("job %s already waits; `tessel edit` changes it", j.ID)
	case j.State == job.Stopping && !j.Reason.Code.Requeues():
		return fmt.Errorf("job %s is stopping; requeue it once it has ended", j.ID)
	}
	// Today's rules apply, or a job would keep for good what an operator or an old configuration allowed once.
	request, revisions, err := c.edited(ctx, j, act)
	if err != nil {
		return err
	}
	deps, err := c.standingOf(ctx, &request)
	if err == nil {
		err = c.checkNoCycle(j.ID, request.After)
	}
	if err != nil {
		return err
	}
	if deps.never.Code != "" && deps.doomed == nil {
		return fmt.Errorf("job %s %s; requeue that one first", j.ID, deps.never.Text)
	}
	own := change{j, request, revisions, deps}
	if j.Members != nil {
		return c.requeueArray(ctx, own, notice, act)
	}
	if err := checkMayRerun(own); err != nil {
		return err
	}
	if err := c.prepareRerun(ctx, j, notice, &request, 1, 1); err != nil {
		return err
	}
	if j.ID.Member {
		if err := c.reopen(ctx, j.ID.Array(), notice); err != nil {
			return err
		}
		member, _ := c.live(j.ID.Array()).Request.Array.Find(j.ID.Index)
		c.blockPaired(j.ID.Array(), job.Only(member), notice.At)
	}
	c.rerun(own, notice)
	return nil
}

// checkMayRerun holds a requeue to --no-rerun. A job that never began has not had its one run.
func checkMayRerun(one change) error {
	j := one.job
	if one.request.NoRerun && (j.State.Placed() || j.Last() != nil && mayHaveRun(j.Last(), j.Last().Exit.Reason) || j.HasRun()) {
		return Invalid(fmt.Errorf("job %s must not run twice, as it has --no-rerun; add --no-rerun=false if it may after all", j.ID))
	}
	return nil
}

// prepareRerun holds a rerun to the limits of a submission, and keeps its program from expiring.
func (c *Core) prepareRerun(ctx context.Context, j *job.Job, notice job.Notice, request *job.Request, waiting, records int) error {
	if err := c.checkRoom(j.Owner.UID, records); err != nil {
		return err
	}
	if err := c.checkWaiting(j.Owner.Name, request, waiting, nil); err != nil || !j.State.Ended() {
		return err
	}
	blobs, err := c.blobsOf(ctx, j)
	if err != nil {
		return fmt.Errorf("%w; submit it again", err)
	}
	c.batch.Programs = append(c.batch.Programs, StoredProgram{j.Owner.UID, blobs, notice.At})
	return nil
}

func (c *Core) backOfQueue(j *job.Job, at, begin time.Time) *job.Place {
	return new(notBefore(job.Place{Since: at, Ticket: c.lastNumber, Behind: 1, Own: j.Place.Own, Given: min(j.Place.Given, 0)}, begin))
}

// reopen makes an array that has ended live again, for one of its members.
func (c *Core) reopen(ctx context.Context, id job.ID, notice job.Notice) error {
	array, err := c.find(ctx, id)
	if err == nil && array.State.Ended() {
		notice.Kind, notice.Job, notice.Text = job.EventRequeued, id, ""
		c.applyTo(array, &job.Event{Notice: notice, Place: c.backOfQueue(array, notice.At, array.Request.Begin)})
		c.blockChildren(id, notice.At)
	}
	return err
}

// rerun takes a job that runs or has ended, and is no array.
func (c *Core) rerun(one change, notice job.Notice) {
	j := one.job
	notice.Job = j.ID
	event := &job.Event{Notice: notice, Revisions: one.revisions, Place: c.backOfQueue(j, notice.At, one.request.Begin)}
	if j.Next != nil || !reflect.DeepEqual(one.request, j.Request) {
		event.Request = &one.request
	}
	if j.State.Ended() {
		event.Kind, event.Awaits = job.EventRequeued, one.deps.awaits
		c.holdWithArray(notice.At, c.applyTo(j, event))
		c.blockChildren(j.ID, notice.At)
		c.doom(j.ID, notice.At, one.deps)
		return
	}
	// The request of an attempt cannot change under it, so the new one waits for its end.
	event.Reason = job.Reason{Code: job.ReasonRequeued, Text: "requeued by " + notice.By.Name}
	event.Kind, event.Text = job.EventStopping, event.Reason.Text
	c.orderStop(c.apply(event))
}

func (c *Core) requeueArray(ctx context.Context, whole change, notice job.Notice, act Act) error {
	array, request, deps := whole.job, whole.request, whole.deps
	onlyFailed := act.Action == job.RequeueFailed
	ends, err := c.endedMembers(ctx, array)
	if err != nil {
		return err
	}
	ends = slices.DeleteFunc(ends, func(end MemberEnd) bool {
		member, _ := request.Array.Find(end.ID.Index)
		return onlyFailed && !job.CountsAsFailed(end.State, end.Code) || deps.doomed.Has(member)
	})
	dropped := array.Members.Dropped.Minus(deps.doomed)
	if onlyFailed && !job.CountsAsFailed(job.Cancelled, array.Members.DropReason.Code) {
		dropped = nil
	}
	var again, others []*job.Job
	for _, m := range c.liveMembers(array) {
		member, _ := request.Array.Find(m.ID.Index)
		if onlyFailed || !m.State.Placed() || m.State == job.Stopping && !m.Reason.Code.Requeues() || deps.doomed.Has(member) {
			others = append(others, m)
		} else {
			again = append(again, m)
		}
	}
	switch {
	case len(ends)+len(dropped)+len(again) > 0:
	case len(deps.doomed) > 0:
		return fmt.Errorf("what is left of job %s %s; requeue that one first", array.ID, deps.never.Text)
	case onlyFailed:
		return fmt.Errorf("no member of job %s has failed", array.ID)
	default:
		return fmt.Errorf("no member of job %s has started; `tessel edit` changes it", array.ID)
	}
	if err := c.prepareRerun(ctx, array, notice, &request, len(ends)+dropped.Count(), len(ends)); err != nil {
		return err
	}
	for _, end := range ends {
		member, err := c.find(ctx, end.ID)
		if err != nil {
			return err
		}
		again = append(again, member)
	}
	reruns, err := c.changesOfMembers(ctx, whole, again, act)
	if err != nil {
		return err
	}
	for _, one := range reruns {
		if err := checkMayRerun(one); err != nil {
			return err
		}
	}
	var edits []change
	if len(act.Edit.Fields) > 0 {
		if edits, err = c.changesOfMembers(ctx, whole, others, act); err != nil {
			return err
		}
	}
	c.rerunArray(whole, dropped, reruns, notice)
	if len(act.Edit.Fields) > 0 {
		whole.job = c.live(array.ID)
		for _, one := range append([]change{whole}, edits...) {
			c.recordEdit(one, notice, act.Edit)
		}
	}
	c.doom(array.ID, notice.At, deps)
	return nil
}

// rerunArray brings back the members that were dropped, and reruns some that have a record.
func (c *Core) rerunArray(whole change, dropped job.Set, reruns []change, notice job.Notice) {
	array := whole.job
	event := &job.Event{Notice: notice, Awaits: whole.deps.awaits, Members: dropped}
	event.Kind, event.Text = job.EventRequeued, job.Count(len(reruns)+dropped.Count(), "member")
	if array.State.Ended() {
		event.Place = c.backOfQueue(array, notice.At, whole.request.Begin)
	}
	if !reflect.DeepEqual(whole.request, array.Request) {
		event.Request = &whole.request
	}
	c.applyTo(array, event)
	c.forgiveArray(array.ID.Number)
	ordinals := make([]job.Ordinal, len(reruns))
	for i, one := range reruns {
		ordinals[i], _ = whole.request.Array.Find(one.job.ID.Index)
		c.rerun(one, notice)
	}
	slices.Sort(ordinals)
	c.blockPaired(array.ID, job.SetOf(ordinals).Plus(dropped), notice.At)
	c.blockChildren(array.ID, notice.At)
	for _, member := range c.children.parentsIn(array.ID.Number) {
		if job.Unfinished(c.jobs, member) {
			c.blockChildren(member, notice.At)
		}
	}
}
