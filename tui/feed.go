package tui

import (
	"cmp"
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// The event stream says when to look again. Each look is followed by a rest in proportion to what it cost, so
// that a long queue or a large cluster slows the updates, and never the keys or the controller.
const (
	// planLag lets the pass that an event causes finish first.
	planLag = 40 * time.Millisecond
	// busyRest is how many times the cost of a look the rest is, after an event.
	busyRest   = 5
	retryAfter = 500 * time.Millisecond
	// lateAfter is how long a look may take before the data is shown as old.
	lateAfter = 5 * time.Second
)

// source is one thing that is fetched again and again.
type source struct {
	look func(context.Context, *api.Client) (tea.Msg, error)
	// every is how often it is fetched with no event, since gauges and expected starts change without one.
	// The rest is then at least idleRest times the cost.
	every    time.Duration
	idleRest int

	began, ended time.Time
	// cost is the lesser of what the last two looks took, since one slow answer says little of the next.
	cost, took  time.Duration
	busy, timed bool
	// owed counts the looks that events still call for. The second catches a pass that was slow.
	owed int
	err  error
}

type (
	happened struct{}
	// linkChanged means that the event stream has opened, or been lost.
	linkChanged struct{}
	rested      struct{ *source }
	looked      struct {
		*source
		data tea.Msg
		err  error
	}
)

// feed keeps the jobs and the cluster fresh.
type feed struct {
	env           *pane.Env
	jobs, cluster source
	events, links chan struct{}
	// freshAt is when the controller last answered.
	freshAt time.Time
}

func newFeed(env *pane.Env) *feed {
	f := &feed{
		env: env, events: make(chan struct{}, 1), links: make(chan struct{}, 1),
		jobs: source{every: 30 * time.Second, idleRest: 2000}, cluster: source{every: 2 * time.Second, idleRest: 200},
	}
	f.cluster.look = func(ctx context.Context, client *api.Client) (tea.Msg, error) {
		overview, err := client.Overview(ctx)
		return pane.NewCluster(overview), err
	}
	f.wantEnded(false)
	return f
}

func (f *feed) wantEnded(wanted bool) {
	const latestEnded = 1000
	f.jobs.look = func(ctx context.Context, client *api.Client) (tea.Msg, error) {
		list, err := client.Jobs(ctx, &job.Selector{Ended: wanted, LatestEnded: latestEnded})
		return pane.NewJobs(list), err
	}
}

func (f *feed) start() tea.Cmd {
	if f.env.Once {
		return tea.Batch(f.fetch(&f.cluster), f.fetch(&f.jobs))
	}
	// The first look waits for the stream to open, so that no event falls between the two.
	return tea.Batch(f.listen, f.awaitEvent)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// listen is a command, and not a goroutine of its own, so that the terminal is restored if it panics.
func (f *feed) listen() tea.Msg {
	client := *f.env.Client
	client.OnRetry = func() { signal(f.links) }
	for ctx := f.env.Context; ctx.Err() == nil; time.Sleep(retryAfter) {
		// A failure shows in the next look.
		_ = client.Events(ctx, api.EventQuery{Last: new(int32(0)), Follow: true}, func(page []job.Notice) error {
			if len(page) == 0 {
				signal(f.links)
			} else {
				signal(f.events)
			}
			return nil
		})
	}
	return nil
}

func (f *feed) awaitEvent() tea.Msg {
	select {
	case <-f.events:
		time.Sleep(planLag)
		return happened{}
	case <-f.links:
		return linkChanged{}
	case <-f.env.Context.Done():
		return nil
	}
}

func (f *feed) fetch(s *source) tea.Cmd {
	look := s.look
	s.busy, s.began, s.owed = true, time.Now(), max(s.owed-1, 0)
	return f.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		data, err := look(ctx, client)
		return looked{s, data, err}
	})
}

// advance fetches a source if it is due, and else has the feed woken when it will be, unless the next tick will do.
func (f *feed) advance(s *source) tea.Cmd {
	rest := max(s.every, time.Duration(s.idleRest)*s.cost)
	switch {
	case s.busy || f.env.Once:
		return nil
	case s.err != nil:
		rest = retryAfter
	case s.owed > 1:
		rest = busyRest * s.cost
	case s.owed == 1:
		rest = max(time.Second, busyRest*s.cost)
	}
	left := rest - time.Since(s.ended)
	if left <= 0 {
		return f.fetch(s)
	}
	if s.timed || s.owed == 0 {
		return nil
	}
	s.timed = true
	return tea.Tick(left, func(time.Time) tea.Msg { return rested{s} })
}

// update gives the data that a message brought, if any.
func (f *feed) update(msg tea.Msg) (data tea.Msg, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case happened:
		f.jobs.owed, f.cluster.owed, cmd = 2, 2, f.awaitEvent
	case linkChanged:
		f.jobs.owed, f.cluster.owed, cmd = max(f.jobs.owed, 1), max(f.cluster.owed, 1), f.awaitEvent
	case pane.WantEnded:
		f.wantEnded(bool(msg))
		f.jobs.owed = 2
	case rested:
		msg.timed = false
	case looked:
		s, wasAway, took := msg.source, f.away(), time.Since(msg.began)
		s.busy, s.ended, s.err = false, time.Now(), msg.err
		if s.err == nil {
			data, f.freshAt, s.cost, s.took = msg.data, s.ended, min(took, cmp.Or(s.took, took)), took
		}
		if wasAway && s.err == nil && s == &f.cluster {
			f.jobs.owed = 2
		}
	case pane.Tick:
	default:
		return nil, nil
	}
	return data, tea.Batch(cmd, f.advance(&f.cluster), f.advance(&f.jobs))
}

// away reports whether the data may be out of date.
func (f *feed) away() bool {
	return f.cluster.err != nil || f.jobs.err != nil || f.cluster.busy && time.Since(f.cluster.began) > lateAfter
}
