package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// reader looks things up in a view of the state and, for what has ended, in the store. A query has one on the
// published view. The Core has one on the open transaction, so both work by the same code.
type reader struct {
	*state.View
	store Store
	// uncommitted has the jobs that the open transaction has changed. The store does not have those yet.
	uncommitted map[job.ID]*job.Job
}

// find gives a job in any state. A member with no record is made from its array.
func (c *reader) find(ctx context.Context, id job.ID) (*job.Job, error) {
	if j := cmp.Or(c.Live(id), c.uncommitted[id]); j != nil {
		return j, nil
	}
	if id.Number > c.LastNumber {
		return nil, noSuchJob(id)
	}
	if id.Member {
		array, err := c.find(ctx, id.Array())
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
	j, err := c.store.Job(ctx, id)
	if err == nil && j == nil {
		err = noSuchJob(id)
	}
	return j, err
}

// endedMembers gives how each member that has a record ended, in the order of their indices.
func (c *reader) endedMembers(ctx context.Context, array *job.Job) ([]MemberEnd, error) {
	if m := array.Members; m.Succeeded+m.Failed+m.Cancelled == m.Dropped.Count() {
		return nil, nil
	}
	ends, err := c.store.MemberEnds(ctx, array.ID.Number)
	ends = slices.DeleteFunc(ends, func(end MemberEnd) bool { return c.uncommitted[end.ID] != nil })
	for id, j := range c.uncommitted {
		if id.Member && id.Number == array.ID.Number && j.State.Ended() {
			ends = append(ends, MemberEnd{id, j.State, j.Reason.Code})
		}
	}
	slices.SortFunc(ends, func(a, b MemberEnd) int { return a.ID.Compare(b.ID) })
	return ends, err
}
