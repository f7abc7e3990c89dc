package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// live gives nil for a job that has ended or never was.
func (c *Core) live(id job.ID) *job.Job {
	if i, found := job.Find(c.jobs, id); found {
		return c.jobs[i]
	}
	return nil
}

// put replaces a job in memory, and keeps the indexes true. Nil or ended jobs are dropped.
func (c *Core) put(id job.ID, j *job.Job) {
	i, found := job.Find(c.jobs, id)
	keep := j != nil && !j.State.Ended()
	var parentsBefore, parents []job.Dependency
	if found {
		c.index(c.jobs[i], false)
		parentsBefore = c.jobs[i].Upcoming().After
	}
	if keep {
		parents = j.Upcoming().After
	}
	c.children.replace(id, parentsBefore, parents)
	switch {
	case keep && found:
		c.jobs[i] = j
	case keep:
		c.jobs = slices.Insert(c.jobs, i, j)
	case found:
		c.jobs = without(c.jobs, i)
		return
	default:
		return
	}
	c.index(j, true)
}

// without closes the gap from the nearer end. Jobs that end are mostly the oldest, with a long queue behind them.
func without(jobs []*job.Job, i int) []*job.Job {
	if i > len(jobs)/2 {
		return slices.Delete(jobs, i, i+1)
	}
	copy(jobs[1:], jobs[:i])
	jobs[0] = nil
	return jobs[1:]
}

func (c *Core) index(j *job.Job, in bool) {
	sign := 1
	if !in {
		sign = -1
	}
	c.liveJobs[j.Owner.UID] += sign
	if scope := (policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}); waitingOf(j) > 0 {
		if c.waiting[scope] += sign * waitingOf(j); c.waiting[scope] == 0 {
			delete(c.waiting, scope)
		}
	}
	if !j.State.Placed() {
		return
	}
	if delete(c.gathering, j.ID); in && j.Last().Gathering() {
		c.gathering[j.ID] = true
	}
	for _, part := range j.Last().Holding() {
		mark(c.placed, part.Node, j.ID, in)
	}
}

func mark[K comparable](sets map[K]map[job.ID]bool, key K, id job.ID, in bool) {
	if sets[key] == nil {
		sets[key] = map[job.ID]bool{}
	}
	if sets[key][id] = true; !in {
		if delete(sets[key], id); len(sets[key]) == 0 {
			delete(sets, key)
		}
	}
}

// waitingOf is what a record counts as against a limit on waiting jobs. A member with a record
// counts for itself, since it may be in another queue than its array.
func waitingOf(j *job.Job) int {
	if j.Members != nil {
		return j.Members.Unstarted.Count()
	}
	if j.State.Waiting() {
		return 1
	}
	return 0
}

func (c *Core) placedOn(name inventory.NodeName) []*job.Job {
	var jobs []*job.Job
	for _, id := range slices.SortedFunc(maps.Keys(c.placed[name]), job.ID.Compare) {
		jobs = append(jobs, c.live(id))
	}
	return jobs
}

// find gives a job in any state.
func (c *Core) find(ctx context.Context, id job.ID) (*job.Job, error) {
	if j := c.live(id); j != nil {
		return j, nil
	}
	if j := c.jobsAfter[id]; j != nil {
		return j, nil
	}
	if id.Number > c.lastNumber {
		return nil, noSuchJob(id)
	}
	return c.stored(ctx, id, c.find)
}

// stored gives a job that is not live. A member with no record is made from its array.
func (c *Core) stored(ctx context.Context, id job.ID, find func(context.Context, job.ID) (*job.Job, error)) (*job.Job, error) {
	if id.Member {
		array, err := find(ctx, id.Array())
		if err != nil {
			return nil, err
		}
		if array.Members == nil {
			return nil, noSuchJob(id)
		}
		if member := array.Unrecorded(id); member != nil {
			return member, nil
		}
		if err := array.CheckNotInsideChunk(id.Index); err != nil {
			return nil, refusal{ErrNotFound, fmt.Sprintf("there is no job %s; %v", id, err)}
		}
	}
	j, err := c.Store.Job(ctx, id)
	if err == nil && j == nil {
		err = noSuchJob(id)
	}
	return j, err
}
