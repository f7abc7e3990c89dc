package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A change to an array reaches each of its members, and leaves what was changed of a member alone in other fields.

// fromArray gives a member as its array stands for it.
func fromArray(member, array *job.Job) *job.Job {
	ordinal, _ := array.Request.Array.Find(member.ID.Index)
	return array.Member(ordinal)
}

// hasOwnRequest reports whether a member's request may differ from its array's in more than the edits that it missed.
func hasOwnRequest(member *job.Job) bool { return member.Edits > 0 || member.Next != nil }

// caughtUp gives a member's request with those edits of its array that it has not had.
func caughtUp(member, array *job.Job) (job.Request, error) {
	missed := job.Edit{Fields: array.Revisions.Since(member.Revisions), Values: fromArray(member, array).Request}
	return missed.On(*member.Upcoming())
}

// requestOfMember gives the request that a member is to have next, under an array that has passed the site's rules.
func (a *jobActions) requestOfMember(member, array *job.Job, caller Caller) (job.Request, error) {
	if !hasOwnRequest(member) {
		return fromArray(member, array).Request, nil
	}
	request, err := caughtUp(member, array)
	if err != nil {
		return request, err
	}
	return a.readmit(member, array, request, caller)
}

// changesOfMembers works out what a change to an array means for some of its members. It fails if any cannot take it.
func (a *jobActions) changesOfMembers(ctx context.Context, whole change, members []*job.Job, act Act) ([]change, error) {
	array := *whole.job
	array.Request, array.Revisions, array.Awaits = whole.request, whole.revisions, whole.deps.awaits
	changes := make([]change, len(members))
	for i, member := range members {
		fresh := fromArray(member, &array)
		request, err := a.requestOfMember(member, &array, act.Caller)
		one := change{job: member, request: request, revisions: array.Revisions, deps: dependencyStatus{awaits: member.Awaits}}
		sameAsArray := slices.Equal(one.request.After, fresh.Request.After)
		switch {
		case err != nil:
		case member.State.Ended() && sameAsArray:
			one.deps.awaits = fresh.Awaits
		case member.State.Ended() || member.State.Waiting() && act.Edit.SetsDependencies():
			one.deps, err = a.dependencyStatusOf(ctx, &one.request)
			if err == nil && !sameAsArray {
				err = a.dependencies.checkNoCycle(member.ID, one.request.After)
			}
		}
		if err != nil {
			return nil, err
		}
		changes[i] = one
	}
	return changes, nil
}

// noteOnEdit says which members an edit of an array does not reach at once.
func noteOnEdit(j *job.Job, edit *job.Edit) string {
	waits := func(field job.Field) bool {
		return field == job.FieldTime || !field.WhileRunning() && field != job.FieldThrottle
	}
	if j.Members == nil || j.Members.Running == 0 || !slices.ContainsFunc(edit.Fields, waits) {
		return ""
	}
	return fmt.Sprintf("job %s has %s, which will have the change only in another run",
		j.ID, job.Count(j.Members.Running, "running member"))
}
