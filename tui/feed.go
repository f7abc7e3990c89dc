package tui

import (
	"cmp"
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

const (
	retryAfter = 500 * time.Millisecond
	// lateAfter is a few of the controller's heartbeats.
	lateAfter = 10 * time.Second
)

// update is one step of the watch. It has a whole new queue, changes to the present one, or the error that ended the watch.
type update struct {
	queue   *cache.Queue
	changes *link.Changes
	cluster *pane.Cluster
	err     error
}

// endedRows are the jobs that ended before the watch began.
type endedRows []link.Row

// feed keeps the queue and the cluster fresh.
type feed struct {
	env *pane.Env
	// updates has no buffer, so a TUI that is suspended reads nothing, and the controller later starts it afresh.
	updates chan *update
	// freshAt is when the controller was last heard from, and err why it cannot be now.
	freshAt time.Time
	err     error
	// wantsEnded means that each new queue needs the jobs that have ended.
	wantsEnded bool
}

func (f *feed) start() tea.Cmd {
	if f.env.Once {
		return f.snapshot
	}
	return tea.Batch(f.listen, f.await)
}

// snapshot gives the first update that has the whole queue.
func (f *feed) snapshot() tea.Msg {
	whole, errWhole := &update{}, errors.New("the snapshot is whole")
	if err := f.watch(func(u *update) error {
		if whole = u; u.queue.Whole {
			return errWhole
		}
		return nil
	}); !errors.Is(err, errWhole) {
		return &update{err: err}
	}
	return whole
}

// listen is a command, and not a goroutine of its own, so that the terminal is restored if it panics.
func (f *feed) listen() tea.Msg {
	ctx := f.env.Context
	deliver := func(u *update) error {
		select {
		case f.updates <- u:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	for deliver(&update{err: cmp.Or(f.watch(deliver), api.ErrUnreachable)}) == nil {
		time.Sleep(retryAfter)
	}
	return nil
}

// watch builds each snapshot off the update loop. Until that is whole, its first rows stand in for it.
func (f *feed) watch(deliver func(*update) error) error {
	var building update
	var caller job.User
	var operator bool
	return f.env.Client.Watch(f.env.Context, func(changes *link.Changes) error {
		next := &update{changes: changes}
		if changes.BeginsSnapshot {
			caller, operator = changes.Overview.Caller, changes.Overview.Operator
		}
		if overview := changes.Overview; overview != nil {
			overview.Caller, overview.Operator = caller, operator
			next.cluster = pane.NewCluster(overview)
		}
		if changes.BeginsSnapshot {
			building = update{queue: cache.NewQueue(), cluster: next.cluster}
			next.queue = cache.NewQueue()
			next.queue.Apply(changes)
		}
		if building.queue == nil {
			return deliver(next)
		}
		if building.queue.Apply(changes); changes.EndsSnapshot {
			next, building = new(building), update{}
		} else if !changes.BeginsSnapshot {
			return nil
		}
		return deliver(next)
	})
}

func (f *feed) await() tea.Msg {
	select {
	case u := <-f.updates:
		return u
	case <-f.env.Context.Done():
		return nil
	}
}

// apply gives the messages that tell the screens what has changed.
func (f *feed) apply(u *update) (news []tea.Msg, cmd tea.Cmd) {
	if !f.env.Once {
		cmd = f.await
	}
	if f.err = u.err; u.err != nil {
		return nil, cmd
	}
	f.freshAt = time.Now()
	if u.cluster != nil {
		f.env.Cluster, news = u.cluster, append(news, u.cluster)
	}
	switch {
	case u.queue == nil:
		if delta := f.env.Queue.Apply(u.changes); !delta.Empty() {
			news = append(news, delta)
		}
	case u.queue.Whole || !f.env.Queue.Whole: // An old queue that is whole is better than part of a new one.
		f.env.Queue, news = u.queue, append(news, cache.Delta{Reordered: true})
		if f.wantsEnded && u.queue.Whole {
			cmd = tea.Batch(cmd, f.fetchEnded())
		}
	}
	return news, cmd
}

func (f *feed) fetchEnded() tea.Cmd {
	f.wantsEnded = true
	return f.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		var rows endedRows
		selector := &job.Selector{Ended: true, LatestEnded: cache.KeptEnded, States: []job.State{job.Succeeded, job.Failed, job.Cancelled}}
		// If the controller is away the header says so, and its next snapshot asks again.
		_ = client.Lines(ctx, selector, func(line *job.Line) { rows = append(rows, link.Row{Line: new(*line)}) })
		return rows
	})
}

// away reports whether the data may be out of date.
func (f *feed) away() bool {
	return f.err != nil || !f.freshAt.IsZero() && time.Since(f.freshAt) > lateAfter
}
