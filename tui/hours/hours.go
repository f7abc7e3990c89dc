// Package hours is the fourth screen: what the GPUs' time went to, who stands where in fair share, and what was wasted.
package hours

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// period runs up to now. Its flag is report's --from.
type period struct {
	name, flag string
	length     time.Duration
}

func periods() []period {
	return []period{{"7 days", "7d", 7 * job.Day}, {"30 days", "30d", 30 * job.Day}, {"year", "365d", 365 * job.Day}, {"hour", "1h", time.Hour}, {"day", "1d", job.Day}}
}

func dimensions() []usage.Dimension {
	return []usage.Dimension{usage.ByModel, usage.ByUser, usage.ByAccount, usage.ByQueue, usage.ByNode, usage.ByDay}
}

// Screen implements pane.Screen.
type Screen struct {
	env        *pane.Env
	period, by int
	poll       pane.Poll
	// figures stay while the next are fetched.
	figures *figures
	cursor  pane.Cursor
	// jobs is the list of one row's jobs, while that is open.
	jobs *jobList
}

type figures struct {
	pane.Reply
	period period
	query  usage.Query
	// daily has the same rows as report, for each day.
	report, daily, waste *usage.Report
	shares               rank.Shares
	err                  error
}

// A job is listed as waste if it used less than wasteBelow of its GPUs' time, and left at least leastWaste of that unused.
const wasteBelow, leastWaste = 0.2, usage.GPUSeconds(10 * 60)

// New fetches nothing until it is in view.
func New(env *pane.Env) *Screen { return &Screen{env: env} }

// Update keeps the figures fresh while they are in view.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case *figures:
		// If the controller is away the header says so, and what was fetched before stays.
		if s.poll.Take(msg.Reply) && (s.figures == nil || !errors.Is(msg.err, api.ErrUnreachable)) {
			before := s.selected()
			s.figures = msg
			s.cursor.Resize(len(s.rows()), slices.IndexFunc(s.rows(), func(row usage.Row) bool { return before != nil && row.Keys[0] == before.Keys[0] }))
		}
	case *jobsFetched:
		if msg.list == s.jobs {
			s.jobs.take(msg)
		}
	case pane.Click:
		if s.jobs != nil {
			s.jobs.cursor.Click(msg.Y - 2)
		} else {
			s.cursor.Click(msg.Y - 2)
		}
	}
	if s.poll.Due(msg) {
		return s.fetch()
	}
	return nil
}

func (s *Screen) rows() []usage.Row {
	if s.figures == nil || s.figures.err != nil {
		return nil
	}
	return s.figures.report.Rows
}

func (s *Screen) selected() *usage.Row {
	if s.cursor.At < len(s.rows()) {
		return &s.rows()[s.cursor.At]
	}
	return nil
}

func (s *Screen) fetch() tea.Cmd {
	f, now := &figures{Reply: s.poll.Ask(), period: periods()[s.period]}, time.Now()
	f.query = usage.Query{From: now.Add(-f.period.length), By: []usage.Dimension{dimensions()[s.by]}, Zone: s.env.Zone}
	daily := usage.Query{From: now.Add(-max(f.period.length, 7*job.Day)), By: slices.Compact([]usage.Dimension{dimensions()[s.by], usage.ByDay}), Zone: s.env.Zone}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		var dailyErr, wasteErr, sharesErr error
		f.report, f.err = client.Report(ctx, &f.query)
		f.daily, dailyErr = client.Report(ctx, &daily)
		f.waste, wasteErr = client.Report(ctx, &usage.Query{From: f.query.From, Waste: true, BusyBelow: wasteBelow})
		f.shares, sharesErr = client.Shares(ctx)
		if f.err = cmp.Or(f.err, dailyErr, wasteErr, sharesErr); f.err == nil {
			f.waste.Jobs = slices.DeleteFunc(f.waste.Jobs, func(w usage.Waste) bool { return w.Unused() < leastWaste })
		}
		return f
	})
}

// Bindings choose the report, and lead down to its jobs.
func (s *Screen) Bindings() []pane.Binding {
	if s.jobs != nil {
		return append(pane.Group("Jobs",
			pane.Bind("enter", "open", "open the job's page", s.jobs.open),
			pane.Bind("esc", "back", "back to the report", pane.Just(func() { s.jobs = nil }), "esc", "left"),
		), s.jobs.cursor.Bindings(nil)...)
	}
	turn := func(choice *int, by, count int) func() tea.Cmd {
		return func() tea.Cmd {
			*choice = (*choice + by + count) % count
			return s.fetch()
		}
	}
	return append(pane.Group("Usage",
		pane.Bind("enter", "jobs", "list the row's jobs", s.listJobs),
		pane.Bind("b", "group by", "group in the next way", turn(&s.by, 1, len(dimensions())), "b", "right", "l"),
		pane.Bind("B", "", "group in the way before", turn(&s.by, -1, len(dimensions())), "B", "left", "h"),
		pane.Bind("p", "period", "the next period", turn(&s.period, 1, len(periods()))),
		pane.Bind("P", "", "the period before", turn(&s.period, -1, len(periods()))),
		pane.Bind("w", "waste", "list what was held but not used", pane.Just(s.listWaste)),
	), s.cursor.Bindings(nil)...)
}

// Commands name each grouping and each period.
func (s *Screen) Commands() (commands []pane.Binding) {
	choose := func(text string, choice *int, value int) {
		commands = append(commands, pane.Command(text, func() tea.Cmd {
			*choice, s.jobs = value, nil
			return s.fetch()
		}))
	}
	for i, by := range dimensions() {
		choose("group by "+string(by), &s.by, i)
	}
	for i, period := range periods() {
		choose("the last "+period.name, &s.period, i)
	}
	return commands
}
