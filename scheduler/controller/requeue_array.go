package controller

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// memberEnds are how the members of an array had ended, when the array was as given.
type memberEnds struct {
	array *job.Job
	ends  []MemberEnd
}

// readEndsAhead gives nothing for a job that is no array, or after an error, which the step will meet for itself.
func (c *reader) readEndsAhead(ctx context.Context, id job.ID) memberEnds {
	array, err := c.find(ctx, id)
	if err != nil || array.Members == nil {
		return memberEnds{}
	}
	ends, err := c.endedMembers(ctx, array)
	if err != nil {
		return memberEnds{}
	}
	return memberEnds{array, ends}
}

// holdFor reports whether no member has changed since. An array that has ended is a new copy each time that it is read.
func (m memberEnds) holdFor(array *job.Job) bool {
	return m.array == array || array.State.Ended() && reflect.DeepEqual(m.array, array)
}

func (a *jobActions) requeueArray(ctx context.Context, whole change, notice job.Notice, act Act) (rest []job.ID, err error) {
	array, request, deps := whole.job, whole.request, whole.deps
	onlyFailed := act.Action == job.RequeueFailed
	ends := act.readAhead.ends
	if !act.readAhead.holdFor(array) {
		if ends, err = a.endedMembers(ctx, array); err != nil {
			return nil, err
		}
	}
	ends = slices.DeleteFunc(ends, func(end MemberEnd) bool {
		member, _ := request.Array.Find(end.ID.Index)
		return onlyFailed && !job.CountsAsFailed(end.State, end.Code) || deps.unsatisfiable.Has(member)
	})
	dropped := array.Members.Dropped.Minus(deps.unsatisfiable)
	if onlyFailed && !job.CountsAsFailed(job.Cancelled, array.Members.DropReason.Code) {
		dropped = nil
	}
	var again, others []*job.Job
	for _, m := range a.LiveMembers(array) {
		member, _ := request.Array.Find(m.ID.Index)
		if onlyFailed || !m.State.Placed() || m.State == job.Stopping && !m.Reason.Code.Requeues() || deps.unsatisfiable.Has(member) {
			others = append(others, m)
		} else {
			again = append(again, m)
		}
	}
	switch {
	case len(ends)+len(dropped)+len(again) > 0:
	case len(deps.unsatisfiable) > 0:
		return nil, fmt.Errorf("what is left of job %s %s; requeue the job that it depends on first", array.ID, deps.never.Text)
	case onlyFailed:
		return nil, fmt.Errorf("no member of job %s has failed", array.ID)
	default:
		return nil, fmt.Errorf("no member of job %s has started; to change the array, use `tessel edit %[1]s`", array.ID)
	}
	if err := a.prepareRerun(ctx, array, notice, &request, len(ends)+dropped.Count(), len(ends)); err != nil {
		return nil, err
	}
	for _, end := range ends[min(a.JobsPerStep, len(ends)):] {
		rest = append(rest, end.ID)
	}
	for _, end := range ends[:len(ends)-len(rest)] {
		member, err := a.find(ctx, end.ID)
		if err != nil {
			return nil, err
		}
		again = append(again, member)
	}
	reruns, err := a.changesOfMembers(ctx, whole, again, act)
	if err != nil {
		return nil, err
	}
	for _, one := range reruns {
		if err := checkMayRerun(one); err != nil {
			return nil, err
		}
	}
	var edits []change
	if len(act.Edit.Fields) > 0 {
		if edits, err = a.changesOfMembers(ctx, whole, others, act); err != nil {
			return nil, err
		}
	}
	a.rerunArray(whole, dropped, reruns, len(rest), notice)
	if len(act.Edit.Fields) > 0 {
		whole.job = a.Live(array.ID)
		for _, one := range append([]change{whole}, edits...) {
			a.recordEdit(one, notice, act.Edit)
		}
	}
	a.dependencies.cancelUnsatisfiable(array.ID, notice.At, deps)
	return rest, nil
}

// rerunArray brings back the members that were dropped, and reruns some that have a record.
func (a *jobActions) rerunArray(whole change, dropped job.Set, reruns []change, toCome int, notice job.Notice) {
	array := whole.job
	event := &job.Event{Notice: notice, Awaits: whole.deps.awaits, Members: dropped}
	event.Kind, event.Text = job.EventRequeued, job.Count(len(reruns)+toCome+dropped.Count(), "member")
	if array.State.Ended() {
		event.Place = a.backOfQueue(array, notice.At, whole.request.Begin)
	}
	if !reflect.DeepEqual(whole.request, array.Request) {
		event.Request = &whole.request
	}
	a.applyTo(array, event)
	a.probation.ClearArray(array.ID.Number)
	ordinals := make([]job.Ordinal, len(reruns))
	for i, one := range reruns {
		ordinals[i], _ = whole.request.Array.Find(one.job.ID.Index)
		a.rerun(one, notice)
	}
	slices.Sort(ordinals)
	a.dependencies.blockPaired(array.ID, job.SetOf(ordinals).Plus(dropped), notice.At)
	a.dependencies.blockChildren(array.ID, notice.At)
	for _, member := range a.state.Children.ParentsIn(array.ID.Number) {
		if a.Unfinished(member) {
			a.dependencies.blockChildren(member, notice.At)
		}
	}
}

// requeueEndedMembers goes on with the requeue of an array, which has had its edit and its checks by then.
func (a *jobActions) requeueEndedMembers(ctx context.Context, ids []job.ID, notice job.Notice, act Act) error {
	for _, id := range ids {
		member, err := a.find(ctx, id)
		if err != nil {
			return err
		}
		if !member.State.Ended() { // Another command came between the steps.
			continue
		}
		array, err := a.find(ctx, id.Array())
		if err != nil {
			return err
		}
		one := change{job: member, revisions: array.Revisions}
		if one.request, err = a.requestOfMember(member, array, act.Caller); err != nil {
			return err
		}
		if one.deps, err = a.dependencyStatusOf(ctx, &one.request); err != nil {
			return err
		}
		if err := cmp.Or(checkMayRerun(one), a.dependencies.checkNoCycle(id, one.request.After)); err != nil {
			return err
		}
		if err := a.rerunMember(ctx, one, notice); err != nil {
			return err
		}
	}
	return nil
}
