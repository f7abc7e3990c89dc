package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// standing is how a request's dependencies stand now.
type standing struct {
	awaits []job.Await
	// never says why they can never be met: for the whole job, or if doomed is set for those members.
	never  job.Reason
	doomed job.Set
}

func (c *Core) standingOf(ctx context.Context, request *job.Request) (s standing, err error) {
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
		return standing{never: whole}, nil
	}
	return s, nil
}

// awaitsWhole reports whether any of some awaits is for the end of a whole job.
func awaitsWhole(awaits []job.Await) bool {
	return slices.ContainsFunc(awaits, func(a job.Await) bool { return a.On != job.OnEach })
}

func (c *Core) pairMembers(ctx context.Context, s *standing, request *job.Request, target *job.Job) error {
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
	doomed := job.SetOf(failed).Plus(target.Members.Dropped)
	if pending := job.Run(0, job.Ordinal(theirs.Count())).Minus(job.SetOf(succeeded)).Minus(doomed); len(pending) > 0 {
		s.awaits = append(s.awaits, job.Await{Dependency: job.Dependency{Job: target.ID, On: job.OnEach}, Members: pending})
	}
	if len(doomed) > 0 {
		s.doomed, s.never = s.doomed.Plus(doomed), unmetByMembers(target.ID)
	}
	return err
}

func unmetByMembers(array job.ID) job.Reason {
	return job.Reason{Code: job.ReasonDependency, Text: fmt.Sprintf("needed the same member of job %s to succeed, but that did not", array), BlockedBy: []job.ID{array}}
}

// doom cancels what can never start of a job that waits.
func (c *Core) doom(id job.ID, at time.Time, s standing) {
	j := c.current(id)
	if s.never.Code == "" || j == nil || !j.State.Waiting() {
		return
	}
	notice := job.Notice{At: at, Kind: job.EventEnded, Job: id, Text: s.never.Text}
	if at.Before(j.SubmittedAt) { // The time is a node's.
		notice.At = j.SubmittedAt
	}
	switch {
	case j.Members == nil:
		c.apply(&job.Event{Notice: notice, Reason: s.never})
	case len(j.Members.Unstarted) == 0:
	case s.doomed == nil:
		c.drop(notice, j.Members.Unstarted, s.never)
	case len(s.doomed.Within(j.Members.Unstarted)) > 0:
		c.drop(notice, s.doomed, s.never)
	}
}

// settle does what follows from the ends in a batch: for the jobs that wait for them, and for their arrays.
func (c *Core) settle() {
	for i := 0; i < len(c.batch.Events); i++ { // It adds to them as it goes.
		switch event := c.batch.Events[i]; {
		case event.Kind == job.EventDropped:
			c.passOnDrop(event)
			c.endIfDone(event)
		case event.Kind == job.EventEnded && c.jobsAfter[event.Job].State.Ended():
			c.passOnEnd(c.jobsAfter[event.Job], event.At)
			c.endIfDone(event)
		}
	}
}

func (c *Core) passOnEnd(ended *job.Job, at time.Time) {
	for _, id := range c.children.of(awaited{ID: ended.ID}) {
		for _, on := range c.children.conditions[awaited{ID: ended.ID}][id] {
			c.doom(id, at, standing{never: job.Dependency{Job: ended.ID, On: on}.Judge(ended)})
		}
		if child := c.live(id); child != nil && awaitsWhole(child.Awaits) && !c.awaitsParent(child) {
			c.unblock(id, at, job.ByMember(child.Awaits), fmt.Sprintf("job %s has ended", ended.ID))
		}
	}
	if !ended.ID.Member {
		return
	}
	for _, id := range c.children.of(awaited{ended.ID.Array(), true}) {
		member, _ := c.live(id).Request.Array.Find(ended.ID.Index)
		// This passes over a member with a record, which has a dependency of its own.
		if c.meet(id, at, ended.ID, job.Only(member)) && ended.State != job.Succeeded {
			c.doom(id, at, standing{never: unmetByMembers(ended.ID.Array()), doomed: job.Only(member)})
		}
	}
}

func (c *Core) passOnDrop(event *job.Event) {
	array := c.jobsAfter[event.Job]
	dropped := event.Members.Within(array.Members.Dropped) // Some may have been requeued since.
	for _, id := range c.children.of(awaited{array.ID, true}) {
		if c.meet(id, event.At, array.ID, dropped) {
			c.doom(id, event.At, standing{never: unmetByMembers(array.ID), doomed: dropped})
		}
	}
	for _, id := range c.children.parentsIn(array.ID.Number) {
		if member := array.Unrecorded(id); member != nil && member.State.Ended() {
			c.passOnEnd(member, event.At)
		}
	}
}

// meet takes members out of those that an array awaits of another, and reports whether it awaited any.
func (c *Core) meet(id job.ID, at time.Time, ended job.ID, members job.Set) bool {
	awaits := slices.Clone(c.live(id).Awaits)
	i := slices.IndexFunc(awaits, func(a job.Await) bool { return a.Job == ended.Array() && a.On == job.OnEach })
	if i < 0 || len(awaits[i].Members.Within(members)) == 0 {
		return false
	}
	if awaits[i].Members = awaits[i].Members.Minus(members); len(awaits[i].Members) == 0 {
		awaits = slices.Delete(awaits, i, i+1)
	}
	text := fmt.Sprintf("job %s has ended", ended)
	if !ended.Member {
		text = fmt.Sprintf("members of job %s were cancelled", ended)
	}
	c.unblock(id, at, awaits, text)
	return true
}

func (c *Core) unblock(id job.ID, at time.Time, left []job.Await, text string) {
	c.apply(&job.Event{Notice: job.Notice{At: at, Kind: job.EventUnblocked, Job: id, Text: text}, Awaits: left})
}

// blockChildren has the jobs that wait, and depend on one that is to run again, wait for that run.
func (c *Core) blockChildren(parent job.ID, at time.Time) {
	for _, id := range c.children.of(awaited{ID: parent}) {
		if child := c.live(id); child.State.Waiting() && !awaitsWhole(child.Awaits) {
			await := job.Await{Dependency: job.Dependency{Job: parent, On: c.children.conditions[awaited{ID: parent}][id][0]}}
			c.block(id, at, append(slices.Clip(child.Awaits), await), parent)
		}
	}
}

// blockPaired does the same for the arrays that await some of another's members one by one.
func (c *Core) blockPaired(parent job.ID, members job.Set, at time.Time) {
	for _, id := range c.children.of(awaited{parent, true}) {
		child, paired := c.live(id), job.Dependency{Job: parent, On: job.OnEach}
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
		c.block(id, at, awaits, parent)
	}
}

func (c *Core) block(id job.ID, at time.Time, awaits []job.Await, by job.ID) {
	c.apply(&job.Event{Notice: job.Notice{At: at, Kind: job.EventBlocked, Job: id, Text: fmt.Sprintf("job %s is to run again", by)}, Awaits: awaits})
}
