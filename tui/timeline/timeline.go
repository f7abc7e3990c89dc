// Package timeline is the third screen: a Gantt chart with a row for each GPU.
package timeline

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// spans are the lengths that the chart can show.
func spans() []time.Duration {
	return []time.Duration{
		2 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 16 * time.Hour,
		job.Day, 2 * job.Day, 4 * job.Day, 14 * job.Day, 56 * job.Day,
	}
}

type row struct {
	node *link.NodeView
	gpu  *inventory.GPU
}

// Screen implements pane.Screen.
type Screen struct {
	env    *pane.Env
	filter string
	rows   []row
	cursor pane.Cursor
	// zoom is a place among the spans. Until it is chosen, it follows the plan.
	zoom   int
	chosen bool
	// offset is how far it has been scrolled. At 0, the first quarter of the chart is the past.
	offset time.Duration
	// past has the holds that have ended, by GPU.
	past map[inventory.UUID][]link.Hold
	poll pane.Poll
	// rowHeight is as it was last drawn.
	rowHeight int
}

type holdsFetched struct {
	pane.Reply
	holds []link.Hold
	err   error
}

// startAt gives the time at the chart's left edge.
func (s *Screen) startAt(now time.Time) time.Time { return now.Add(s.offset - spans()[s.zoom]/4) }

func (s *Screen) fetchPast() tea.Cmd {
	// With at least a day, the usual zooms have their past at once.
	fetched, since := &holdsFetched{Reply: s.poll.Ask()}, slices.MinFunc([]time.Time{s.startAt(time.Now()), time.Now().Add(-job.Day)}, time.Time.Compare)
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		fetched.holds, fetched.err = client.RecentHolds(ctx, since)
		return fetched
	})
}

// New shows nothing until it is given a cluster.
func New(env *pane.Env) *Screen { return &Screen{env: env} }

// Update takes new data.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case *pane.Cluster:
		if !s.chosen {
			s.fit()
		}
		s.list()
	case pane.Click:
		s.cursor.Click((msg.Y - 1) / max(s.rowHeight, 1))
	case *holdsFetched:
		// If the controller is away the header says so, and what was fetched before stays.
		if s.poll.Take(msg.Reply) && msg.err == nil {
			s.past = map[inventory.UUID][]link.Hold{}
			for _, hold := range msg.holds {
				s.past[hold.GPU] = append(s.past[hold.GPU], hold)
			}
		}
	}
	if s.poll.Due(msg) {
		return s.fetchPast()
	}
	return nil
}

func (s *Screen) list() {
	before, at := s.current(), s.cursor.At
	s.rows = nil
	for i := 0; s.env.Cluster != nil && i < len(s.env.Cluster.Nodes); i++ {
		n := &s.env.Cluster.Nodes[i]
		for k := 0; k < len(n.Hardware.GPUs) && pane.NodeMatches(n, s.filter); k++ {
			s.rows = append(s.rows, row{n, &n.Hardware.GPUs[k]})
			if before.gpu != nil && before.gpu.UUID == n.Hardware.GPUs[k].UUID {
				at = len(s.rows) - 1
			}
		}
	}
	s.cursor.Resize(len(s.rows), at)
}

func (s *Screen) current() row {
	if s.cursor.At < len(s.rows) {
		return s.rows[s.cursor.At]
	}
	return row{}
}

// fit shows the middle one of the coming ends and starts well within the chart, so that a few long jobs do not squeeze the rest.
func (s *Screen) fit() {
	now, edges := time.Now(), []time.Duration{}
	for _, j := range s.env.Cluster.Placed {
		if b := jobBar(j, startOf(j, now), now); !b.to.IsZero() {
			edges = append(edges, b.to.Sub(now))
		}
	}
	for _, r := range slices.Concat(s.env.Cluster.Reserved, s.env.Cluster.Expected) {
		if !r.Job.ExpectedStart.IsZero() {
			edges = append(edges, r.Job.ExpectedStart.Sub(now))
		}
	}
	wanted := time.Hour
	slices.Sort(edges)
	if len(edges) > 0 {
		wanted = 3 * edges[len(edges)/2]
	}
	s.zoom, _ = slices.BinarySearch(spans(), wanted)
	s.zoom, s.chosen, s.offset = min(s.zoom, len(spans())-1), false, 0
}

// Bindings zoom and scroll.
func (s *Screen) Bindings() []pane.Binding {
	zoom := func(by int) func() tea.Cmd {
		return pane.Just(func() { s.zoom, s.chosen = max(min(s.zoom+by, len(spans())-1), 0), true })
	}
	scroll := func(by int) func() tea.Cmd {
		return pane.Just(func() {
			s.offset, s.chosen = min(max(s.offset+time.Duration(by)*spans()[s.zoom]/4, -30*job.Day), job.MaxDuration), true
		})
	}
	return append(pane.Group("Timeline",
		pane.Bind("+", "zoom in", "zoom in", zoom(-1), "+", "=", "z"),
		pane.Bind("-", "out", "zoom out", zoom(1), "-", "_", "Z"),
		pane.Bind("←", "earlier", "scroll to earlier", scroll(-1), "left", "h"),
		pane.Bind("→", "later", "scroll to later", scroll(1), "right", "l"),
		pane.Bind("0", "fit", "back to now, and fit the plan", pane.Just(func() {
			if s.env.Cluster != nil {
				s.fit()
			}
		})),
		pane.Bind("enter", "job", "show its first job in the queue", s.jump),
		pane.Bind("/", "filter", "filter the nodes", func() tea.Cmd {
			return (&dialog.Input{Prompt: "/", Help: "node, model or state", Changed: s.setFilter}).Ask(s.env, s.filter)
		}),
		pane.Bind("esc", "", "clear the filter", func() tea.Cmd { return s.setFilter("") }),
	), s.cursor.Bindings(nil)...)
}

func (s *Screen) setFilter(text string) tea.Cmd {
	s.filter = text
	s.list()
	return nil
}

func (s *Screen) jump() tea.Cmd {
	if r := s.current(); r.gpu != nil {
		if all := slices.Concat(s.env.Cluster.Tenants[r.gpu.UUID], s.env.Cluster.Reservations[r.gpu.UUID]); len(all) > 0 {
			return pane.Send(pane.Jump(all[0].Job.ID))
		}
	}
	return nil
}
