package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// dependencyResolver passes each job's end on to the jobs that wait for it, and to its array.
type dependencyResolver struct {
	*recorder
	cascade *cascade
}

// dependencyStatus is how a request's dependencies stand now.
type dependencyStatus struct {
	awaits []job.Await
	// never says why they can never be met: for the whole job, or if unsatisfiable is set for those members.
	never         job.Reason
	unsatisfiable job.Set
}

func (c *reader) dependencyStatusOf(ctx context.Context, request *job.Request) (s dependencyStatus, err error) {
	var whole job.Reason
	seen := map[job.Dependency]bool{}
	for _, d := range request.After {
		target, err := c.find(ctx, d.Job)
		switch {
		case errors.Is(err, ErrNotFound):
			return s, Invalid(fmt.Errorf("--%s: %w", d.On.Flag(), err))
		case err != nil:
			return s, err
		case seen[d]:
		case d.On == job.OnEach:
			if err := c.pairMembers(ctx, &s, request, target); err != nil {
				return s, err
			}
		case !target.State.Ended():
			if !awaitsWhole(s.awaits) {
				s.awaits = append(s.awaits, job.Await{Dependency: d})
			}
		case whole.Code == "":
			whole = d.Judge(target)
		}
		seen[d] = true
	}
	if whole.Code != "" {
		return dependencyStatus{never: whole}, nil
	}
	return s, nil
}

// awaitsWhole reports whether any of some awaits is for the end of a whole job.
func awaitsWhole(awaits []job.Await) bool {
	return slices.ContainsFunc(awaits, func(a job.Await) bool { return a.On != job.OnEach })
}

func (c *reader) pairMembers(ctx context.Context, s *dependencyStatus, request *job.Request, target *job.Job) error {
	theirs := &target.Request.Array
	if target.Members == nil {
		return Invalid(fmt.Errorf("job %s is not an array, so it has no members for --after-each; use --after", target.ID))
	}
	if !theirs.SameMembers(&request.Array) {
		return Invalid(fmt.Errorf("--after-each needs the same members as job %s has; give --array %.200s and --chunk %d",
			target.ID, (&job.Array{Ranges: theirs.Ranges}).Text(), max(theirs.Chunk, 1)))
	}
	ends, err := c.endedMembers(ctx, target)
	var succeeded, failed []job.Ordinal
	for _, end := range ends {
		if member, _ := theirs.Find(end.ID.Index); end.State == job.Succeeded {
			succeeded = append(succeeded, member)
		} else {
			failed = append(failed, member)
		}
	}
	unsatisfiable := job.SetOf(failed).Plus(target.Members.Dropped)
	if pending := job.Run(0, job.Ordinal(theirs.Count())).Minus(job.SetOf(succeeded)).Minus(unsatisfiable); len(pending) > 0 {
		s.awaits = append(s.awaits, job.Await{Dependency: job.Dependency{Job: target.ID, On: job.OnEach}, Members: pending})
	}
	if len(unsatisfiable) > 0 {
		s.unsatisfiable, s.never = s.unsatisfiable.Plus(unsatisfiable), unmetByMembers(target.ID)
	}
	return err
}

func unmetByMembers(array job.ID) job.Reason {
	return job.Reason{Code: job.ReasonDependency, Text: fmt.Sprintf("needed the same member of job %s to succeed, but that did not", array), BlockedBy: []job.ID{array}}
}

// cancelUnsatisfiable cancels what can never start of a job that waits.
func (d *dependencyResolver) cancelUnsatisfiable(id job.ID, at time.Time, s dependencyStatus) {
	j := d.Current(id)
	if s.never.Code == "" || j == nil || !j.State.Waiting() {
		return
	}
	notice := job.Notice{At: at, Kind: job.EventEnded, Job: id, Text: s.never.Text}
	if at.Before(j.SubmittedAt) { // The time is a node's.
		notice.At = j.SubmittedAt
	}
	switch {
	case j.Members == nil:
		d.apply(&job.Event{Notice: notice, Reason: s.never})
	case len(j.Members.Unstarted) == 0:
	case s.unsatisfiable == nil:
		d.drop(notice, j.Members.Unstarted, s.never)
	case len(s.unsatisfiable.Within(j.Members.Unstarted)) > 0:
		d.drop(notice, s.unsatisfiable, s.never)
	}
}

func (d *dependencyResolver) checkNoCycle(of job.ID, parents []job.Dependency) error {
	switch between, found := d.state.FindCycle(of.Number, parents); {
	case !found:
		return nil
	case len(between) == 0:
		return fmt.Errorf("job %s cannot wait for itself; name another job", of)
	default:
		return fmt.Errorf("that would make a cycle, in which job %s waits for itself by way of %s; drop one of those dependencies", of, job.List(between))
	}
}

// blockChildren has the jobs that wait, and depend on one that is to run again, wait for that run.
func (d *dependencyResolver) blockChildren(parent job.ID, at time.Time) {
	for _, id := range d.state.Children.Of(parent) {
		if child := d.Live(id); child.State.Waiting() && !awaitsWhole(child.Awaits) {
			await := job.Await{Dependency: job.Dependency{Job: parent, On: d.state.Children.Conditions(parent, id)[0]}}
			d.block(id, at, append(slices.Clip(child.Awaits), await), parent)
		}
	}
}

// blockPaired does the same for the arrays that await some of another's members one by one.
func (d *dependencyResolver) blockPaired(parent job.ID, members job.Set, at time.Time) {
	for _, id := range d.state.Children.PairedWith(parent) {
		child, paired := d.Live(id), job.Dependency{Job: parent, On: job.OnEach}
		waiting := members.Within(child.Members.Unstarted)
		if len(waiting) == 0 {
			continue
		}
		awaits := slices.Clone(child.Awaits)
		if i := slices.IndexFunc(awaits, func(a job.Await) bool { return a.Dependency == paired }); i >= 0 {
			awaits[i].Members = awaits[i].Members.Plus(waiting)
		} else {
			awaits = append(awaits, job.Await{Dependency: paired, Members: waiting})
		}
		d.block(id, at, awaits, parent)
	}
}

func (d *dependencyResolver) block(id job.ID, at time.Time, awaits []job.Await, by job.ID) {
	d.apply(&job.Event{Notice: job.Notice{At: at, Kind: job.EventBlocked, Job: id, Text: fmt.Sprintf("job %s is to run again", by)}, Awaits: awaits})
}
