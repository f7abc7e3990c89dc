package queue

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

const (
	// settleFor keeps a held key from asking about every job that it passes.
	settleFor = 60 * time.Millisecond
	// leastRefresh is how often details are fetched again, unless they are costly.
	leastRefresh = 5 * time.Second
)

// detail is what is fetched for the selected job alone.
type detail struct {
	env     *pane.Env
	cluster *pane.Cluster
	hidden  bool
	// subject is nil while no job is selected.
	*subject
	scroll pane.Cursor
	// logScroll counts lines back from the end.
	logScroll, logPage int
}

// subject is one job's details. A reply for an earlier one is dropped.
type subject struct {
	id      job.ID
	version version
	ctx     context.Context
	cancel  context.CancelFunc
	facts   *facts
	// due is when to fetch again, and is zero while a fetch is under way.
	due time.Time
	log *logTail
}

// version changes when the details surely have.
type version struct {
	state       job.State
	attempt     job.AttemptID
	reason      job.ReasonCode
	asks        string
	startMinute int64
}

type facts struct {
	of       *subject
	full     *job.View
	why      *job.Explanation
	priority *rank.Priority
	took     time.Duration
}

type settled struct{ *subject }

func (d *detail) follow(j *job.View) tea.Cmd {
	before := d.subject
	if before != nil && (j == nil || j.ID != before.id || d.hidden) {
		before.cancel()
		d.subject, d.scroll, d.logScroll = nil, pane.Cursor{}, 0
	}
	if j == nil || d.hidden {
		return nil
	}
	now := version{j.State, j.AttemptID(), j.Reason.Code, j.Request.Flags(), j.ExpectedStart.Unix() / 60}
	if d.subject != nil {
		if now != d.version && !d.due.IsZero() {
			d.version = now
			return d.fetch()
		}
		return nil
	}
	next := &subject{id: j.ID, version: now}
	next.ctx, next.cancel = context.WithCancel(d.env.Context)
	d.subject = next
	return tea.Tick(settleFor, func(time.Time) tea.Msg { return settled{next} })
}

func (d *detail) update(msg tea.Msg, selected *job.View) tea.Cmd {
	switch msg := msg.(type) {
	case pane.Shown, pane.Hidden:
		d.hidden = msg == pane.Hidden{}
		return d.follow(selected)
	case settled:
		if msg.subject == d.subject {
			return d.fetch()
		}
	case pane.Tick:
		if d.subject != nil && !d.due.IsZero() && time.Time(msg).After(d.due) && (d.facts == nil || !d.version.state.Ended()) {
			return d.fetch()
		}
	case *facts:
		if msg.of == d.subject {
			return tea.Batch(d.take(msg), d.follow(selected))
		}
	case logGrew:
		if d.subject != nil && msg.logTail == d.log {
			return d.log.await(d.ctx)
		}
	}
	return nil
}

func (d *detail) take(fetched *facts) tea.Cmd {
	// A costly answer is asked for seldom, so that an open screen is no load on the controller.
	d.due = time.Now().Add(max(leastRefresh, 100*fetched.took))
	if fetched.full == nil {
		return nil
	}
	d.facts = fetched
	if j := fetched.full; hasLog(j) && (d.log == nil || d.log.outdated(j.AttemptID())) {
		d.log = newLogTail(j.AttemptID())
		return tea.Batch(d.log.read(d.ctx, d.env), d.log.await(d.ctx))
	}
	return nil
}

func hasLog(j *job.View) bool { return j.Last() != nil && !j.Last().StartedAt.IsZero() }

func (d *detail) fetch() tea.Cmd {
	of, client := d.subject, d.env.Client
	of.due = time.Time{}
	return func() tea.Msg {
		// The root says so if the controller is away, and what was fetched before stays.
		began, fetched := time.Now(), &facts{of: of}
		if full, err := client.Job(of.ctx, of.id); err == nil {
			fetched.full = full
		}
		if fetched.full != nil && pane.Waits(fetched.full) {
			if why, err := client.Why(of.ctx, of.id); err == nil {
				fetched.why = &why
			}
			if priority, err := client.Priority(of.ctx, of.id); err == nil {
				fetched.priority = &priority
			}
		}
		fetched.took = time.Since(began)
		return fetched
	}
}

// doubt has the details fetched again, for a job of which the list no longer tells.
func (d *detail) doubt() {
	if d.subject != nil {
		d.version = version{}
	}
}

func (d *detail) logBindings() []pane.Binding {
	by := func(lines func() int) func() tea.Cmd {
		return pane.Just(func() { d.logScroll = max(d.logScroll+lines(), 0) })
	}
	return []pane.Binding{
		pane.Bind("↑ k", "older", "up", by(func() int { return 1 }), "up", "k"),
		pane.Bind("↓ j", "newer", "down", by(func() int { return -1 }), "down", "j"),
		pane.Bind("pgup", "", "a page up", by(func() int { return d.logPage }), "pgup", "ctrl+u", "ctrl+b"),
		pane.Bind("pgdn", "", "a page down", by(func() int { return -d.logPage }), "pgdown", "ctrl+d", "ctrl+f"),
		pane.Bind("g", "", "to the oldest line kept", by(func() int { return keptLines }), "home", "g"),
		pane.Bind("G", "follow", "follow the end", by(func() int { return -d.logScroll }), "end", "G"),
	}
}
