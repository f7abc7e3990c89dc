package controller

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// These answer a selector that asks for Records.

func (l *listing) emitNamedRecords(ctx context.Context) error {
	for _, id := range l.selector.IDs {
		j, err := l.published.find(ctx, id)
		switch {
		case errors.Is(err, ErrNotFound):
			continue
		case err != nil:
		case j.Members == nil || !l.selector.Ended:
			err = l.emitWithLiveMembers(ctx, []*job.Job{j})
		default:
			err = l.emitWithAllMembers(ctx, j)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) emitWithLiveMembers(ctx context.Context, jobs []*job.Job) error {
	var all []*job.Job
	for _, j := range jobs {
		all = append(append(all, j), l.published.LiveMembers(j)...)
	}
	return l.emitRows(ctx, all)
}

// emitWithAllMembers takes each member from the published state if it is there, so that none is missed or listed
// twice while the array moves on.
func (l *listing) emitWithAllMembers(ctx context.Context, array *job.Job) error {
	if err := l.emitWithLiveMembers(ctx, []*job.Job{array}); err != nil {
		return err
	}
	return l.listMembers(ctx, array, array.Members.Unstarted.Plus(array.Members.Dropped), func(page []*job.Job) error {
		return l.emitRows(ctx, slices.DeleteFunc(page, func(m *job.Job) bool { return l.wasLive(m) || array.Unrecorded(m.ID) != nil }))
	})
}

// wasLive holds for a job that is listed as it was before it ended, a moment ago.
func (l *listing) wasLive(j *job.Job) bool { return l.published.Current(j.ID) != nil }

func (l *listing) emitEndedRecords(ctx context.Context, _ []*job.Job) error {
	if !l.selector.Ended {
		return nil
	}
	var owner *job.UID
	if uid, err := strconv.ParseUint(l.selector.User, 10, 32); err == nil {
		owner = new(job.UID(uid))
	} else if l.selector.Mine {
		owner = &l.caller.UID
	}
	seen := map[job.ID]bool{}
	return l.core.Store.EndedIn(ctx, l.selector.Period, owner, func(page []*job.Job) error {
		return l.emitRows(ctx, slices.DeleteFunc(page, func(j *job.Job) bool {
			repeated := seen[j.ID]
			seen[j.ID] = true
			return repeated || l.wasLive(j)
		}))
	})
}
