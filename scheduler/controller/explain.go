package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller/admission"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// Why says why a job waits. It plans passes of its own, which change nothing.
func (c *Controller) Why(ctx context.Context, caller Caller, id job.ID) (job.Explanation, error) {
	return inTurn(ctx, c, func(now time.Time) (job.Explanation, error) {
		published := c.read()
		snapshot, rules, j := published.Snapshot(), published.Rules, published.Current(id)
		if j != nil && j.Members != nil && len(j.Members.Unstarted) == 0 {
			// An array waits for whatever its first waiting member does.
			members := published.LiveMembers(j)
			if i := slices.IndexFunc(members, func(m *job.Job) bool { return m.State.Waiting() }); i >= 0 {
				j = members[i]
			}
		}
		if j != nil && j.State == job.Queued && (j.Members == nil || len(j.Members.Unstarted) > 0) {
			var array *job.Job
			if j.ID.Member {
				array = published.Live(j.ID.Array())
			}
			return plan.Explain(snapshot, *rules, now, j, func(changed job.Request) (job.Request, error) {
				return published.readmit(j, array, changed, caller)
			}), nil
		}
		var err error
		if j == nil {
			if j, err = c.find(ctx, id); err != nil {
				return job.Explanation{}, err
			}
		}
		explanation := job.Explanation{State: j.Shown(), Reason: viewFor(caller, j).Reason}
		for _, other := range snapshot.Jobs {
			if other.State.Placed() && (other.ID == id || other.ID.Array() == id) && len(explanation.Parts) < pageSize {
				explanation.Parts = append(explanation.Parts, other.Last().Parts...)
			}
		}
		return explanation, nil
	})
}

// DryRun says where and when a request would start, if it were submitted now.
func (c *Controller) DryRun(ctx context.Context, caller Caller, asked job.Request) (job.Explanation, error) {
	if err := asked.Check(); err != nil {
		return job.Explanation{}, Invalid(err)
	}
	person := caller.personFor(caller.User)
	return inTurn(ctx, c, func(now time.Time) (job.Explanation, error) {
		published := c.read()
		snapshot, rules := published.Snapshot(), published.Rules
		request, err := published.namedDependencies(ctx, caller.UID, asked)
		if err == nil {
			request, err = published.admit(request, person)
		}
		var deps dependencyStatus
		if err == nil {
			deps, err = published.dependencyStatusOf(ctx, &request)
		}
		if err == nil {
			err = invalidIfAny(admission.CheckWaiting(rules, published.CountWaiting(), caller.Name, &request, max(request.Array.Count(), 1), nil))
		}
		if err != nil {
			return job.Explanation{}, err
		}
		if deps.never.Code != "" && deps.unsatisfiable == nil {
			return job.Explanation{State: job.Cancelled, Reason: deps.never}, nil
		}
		snapshot, j := plan.Proposed(snapshot, caller.User, request, now)
		j.Awaits = deps.awaits
		explanation := plan.Explain(snapshot, *rules, now, j, func(changed job.Request) (job.Request, error) {
			return published.readmit(j, nil, changed, caller)
		})
		if request.Queue != asked.Queue && request.Queue != job.DefaultQueue {
			explanation.Details = append(explanation.Details, fmt.Sprintf("The site's rules put it in the queue %s.", request.Queue))
		}
		return explanation, nil
	})
}

// inTurn runs one costly query at a time, so that they can never take more than a core from the real planner.
func inTurn[T any](ctx context.Context, c *Controller, answer func(now time.Time) (T, error)) (none T, err error) {
	select {
	case c.explaining <- struct{}{}:
		defer func() { <-c.explaining }()
		return answer(time.Now())
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// submitNow stores nothing if the job could not start. Should another take its place in between,
// the job is stored as cancelled.
func (c *Controller) submitNow(ctx context.Context, candidate *Candidate) (job.ID, error) {
	owner := candidate.submission.Owner
	earlier, err := c.core.Store.JobWithKey(ctx, owner.UID, candidate.submission.Key)
	if err != nil {
		return job.ID{}, err
	}
	if earlier == (job.ID{}) {
		trial, err := c.DryRun(ctx, candidate.caller, candidate.submission.Request)
		if err != nil {
			return job.ID{}, err
		}
		if !trial.StartsNow {
			remedy := "; leave out --now to wait"
			if len(trial.Suggestions) > 0 && trial.Suggestions[0].Now {
				remedy = "; " + trial.Suggestions[0].Flags + " it would start now"
			}
			return job.ID{}, Invalid(errors.New("the job cannot start at once: it " + trial.Reason.Text + remedy))
		}
	}
	id, err := c.BeginSubmit(ctx, candidate)()
	if err != nil {
		return id, err
	}
	j, err := c.Await(ctx, id, func(j *job.Job) bool { return j.State != job.Queued })
	if err == nil && j.State == job.Cancelled && j.Reason.Code == job.ReasonResources {
		err = Invalid(errors.New("the job " + j.Reason.Text))
	}
	return id, err
}
