package queue

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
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
	env    *pane.Env
	hidden bool
	// subject is nil while no job is selected.
	*subject
	scroll pane.Cursor
	reader logReader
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
	// heard is the last row that the queue had for it, or for its array.
	heard *link.Row
}

// version changes when the details surely have.
type version struct {
	state   job.State
	started time.Time
	reason  job.ReasonCode
	// asks and limit stand for the request.
	asks        string
	limit       time.Duration
	startMinute int64
}

func versionOf(row *link.Row) version {
	return version{row.State, row.StartedAt, row.Code, row.GPUs, row.Limit, row.ExpectedStart.Unix() / 60}
}

type facts struct {
	of       *subject
	full     *pane.Inspection
	why      *job.Explanation
	priority *rank.Priority
	took     time.Duration
}

type settled struct{ *subject }

func (d *detail) follow(j *link.Row) tea.Cmd {
	before := d.subject
	if before != nil && (j == nil || j.ID != before.id || d.hidden) {
		before.cancel()
		d.subject, d.scroll, d.reader = nil, pane.Cursor{}, logReader{}
	}
	if j == nil || d.hidden {
		return nil
	}
	now := versionOf(j)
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

func (d *detail) update(msg tea.Msg, selected *link.Row) tea.Cmd {
	switch msg := msg.(type) {
	case pane.Shown, pane.Hidden:
		d.hidden = msg == pane.Hidden{}
		return d.follow(selected)
	case pane.Status: // An action may have changed it.
		if d.subject != nil {
			d.version = version{}
		}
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
	d.due = time.Now().Add(max(leastRefresh, 30*fetched.took))
	if fetched.full == nil {
		return nil
	}
	d.facts = fetched
	if j := fetched.full.View; hasLog(j) && (d.log == nil || d.log.outdated(j.AttemptID())) {
		d.log = newLogTail(j.AttemptID())
		return tea.Batch(d.log.read(d.ctx, d.env), d.log.await(d.ctx))
	}
	return nil
}

func hasLog(j *job.View) bool { return j.Last() != nil && !j.Last().StartedAt.IsZero() }

func (d *detail) fetch() tea.Cmd {
	of, client, inspect := d.subject, d.env.Client, d.env.Inspect
	of.due = time.Time{}
	return func() tea.Msg {
		// The root says so if the controller is away, and what was fetched before stays.
		began, fetched := time.Now(), &facts{of: of}
		if full, err := inspect(of.ctx, of.id); err == nil {
			fetched.full = full
		}
		if fetched.full != nil && new(fetched.full.Line()).Waits() {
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

// doubt has the details of a job that is not listed fetched again, if the queue has news of it.
func (d *detail) doubt(news *link.Row) {
	if d.subject != nil && news != d.heard {
		d.heard, d.version = news, version{}
	}
}
