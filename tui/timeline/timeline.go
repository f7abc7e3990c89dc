// Package timeline is the third screen: a Gantt chart with a row for each GPU.
package timeline

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// spans are the lengths that the chart can show.
func spans() []time.Duration {
	return []time.Duration{
		2 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour,
		job.Day, 2 * job.Day, 4 * job.Day, 14 * job.Day, 56 * job.Day,
	}
}

type row struct {
	node *link.NodeView
	gpu  *inventory.GPU
}

// Screen implements pane.Screen.
type Screen struct {
	env     *pane.Env
	cluster *pane.Cluster
	filter  string
	rows    []row
	cursor  pane.Cursor
	// zoom is a place among the spans. Until it is chosen, it follows the plan.
	zoom   int
	chosen bool
	// offset is from now to the left edge.
	offset time.Duration
}

// New shows nothing until it is given a cluster.
func New(env *pane.Env) *Screen { return &Screen{env: env} }

// Update takes new data.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case *pane.Cluster:
		s.cluster = msg
		if !s.chosen {
			s.fit()
		}
		s.list()
	case pane.Click:
		s.cursor.Click(msg.Y - 1)
	}
	return nil
}

func (s *Screen) list() {
	before, at := s.current(), s.cursor.At
	s.rows = nil
	for i := 0; s.cluster != nil && i < len(s.cluster.Nodes); i++ {
		n := &s.cluster.Nodes[i]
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

// fit shows the middle one of the coming ends and starts in the left half, so that a few long jobs do not squeeze the rest.
func (s *Screen) fit() {
	now, edges := time.Now(), []time.Duration{}
	for _, j := range s.cluster.Placed {
		if b := running(j, now); !b.to.IsZero() {
			edges = append(edges, b.to.Sub(now))
		}
	}
	for _, r := range slices.Concat(s.cluster.Reserved, s.cluster.Expected) {
		if !r.Job.ExpectedStart.IsZero() {
			edges = append(edges, r.Job.ExpectedStart.Sub(now))
		}
	}
	wanted := time.Hour
	slices.Sort(edges)
	if len(edges) > 0 {
		wanted = 2 * edges[len(edges)/2]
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
			s.offset, s.chosen = min(max(s.offset+time.Duration(by)*spans()[s.zoom]/4, 0), job.MaxDuration), true
		})
	}
	return append([]pane.Binding{
		pane.Bind("+", "zoom in", "zoom in", zoom(-1), "+", "=", "z"),
		pane.Bind("-", "out", "zoom out", zoom(1), "-", "_", "Z"),
		pane.Bind("←", "earlier", "scroll to earlier", scroll(-1), "left", "h"),
		pane.Bind("→", "later", "scroll to later", scroll(1), "right", "l"),
		pane.Bind("0", "fit", "back to now, and fit the plan", pane.Just(func() {
			if s.cluster != nil {
				s.fit()
			}
		})),
		pane.Bind("enter", "job", "show its first job in the queue", s.jump),
		pane.Bind("/", "filter", "filter the nodes", pane.Just(func() {
			s.env.Open((&dialog.Input{Prompt: "/", Help: "node or model", Changed: s.setFilter}).With(s.filter))
		})),
		pane.Bind("esc", "", "clear the filter", func() tea.Cmd { return s.setFilter("") }),
	}, s.cursor.Bindings(nil)...)
}

func (s *Screen) setFilter(text string) tea.Cmd {
	s.filter = text
	s.list()
	return nil
}

func (s *Screen) jump() tea.Cmd {
	if r := s.current(); r.gpu != nil {
		if all := slices.Concat(s.cluster.Tenants[r.gpu.UUID], s.cluster.Reservations[r.gpu.UUID]); len(all) > 0 {
			return pane.Send(pane.Jump(all[0].Job.ID))
		}
	}
	return nil
}
