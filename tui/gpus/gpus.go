// Package gpus is the second screen: each card, with who holds it and how busy it is.
package gpus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/shell"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// manyNodes is where the dense form becomes the first one shown.
const manyNodes = 24

// row is a node, one of its GPUs, or one part of a GPU that is shared.
type row struct {
	node *link.NodeView
	gpu  *inventory.GPU
	part *part
}

func (r row) target() link.Target {
	if r.gpu == nil {
		return link.Target{Node: r.node.Name}
	}
	return link.Target{Node: r.node.Name, Index: new(int32(r.gpu.Index))}
}

// Screen implements pane.Screen and pane.Panel.
type Screen struct {
	env    *pane.Env
	filter string
	// dense is nil until it is chosen.
	dense  *bool
	rows   []row
	cursor pane.Cursor
	// marked has targets by their names.
	marked map[string]link.Target
	grid   grid
}

// New shows nothing until it is given a cluster.
func New(env *pane.Env) *Screen { return &Screen{env: env, marked: map[string]link.Target{}} }

func (s *Screen) isDense() bool {
	return *cmp.Or(s.dense, new(s.env.Cluster != nil && len(s.env.Cluster.Nodes) > manyNodes))
}

// Update takes new data.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case *pane.Cluster:
		s.list()
	case pane.ShowNodes:
		s.filter = string(msg)
		s.setDense(false)
	case pane.Click:
		if !s.isDense() {
			s.cursor.Click(msg.Y - 1)
		} else if at, found := s.grid.at(msg); found && at < len(s.rows) {
			s.cursor.At = at
		}
	}
	return nil
}

// list keeps the cursor on its GPU, or else on its node.
func (s *Screen) list() {
	before, at := s.current(), s.cursor.At
	s.rows = nil
	for i := 0; s.env.Cluster != nil && i < len(s.env.Cluster.Nodes); i++ {
		n := &s.env.Cluster.Nodes[i]
		if !pane.NodeMatches(n, s.filter) {
			continue
		}
		s.rows = append(s.rows, row{node: n})
		if before.node != nil && before.node.Name == n.Name {
			at = len(s.rows) - 1
		}
		for k := 0; k < len(n.Hardware.GPUs) && !s.isDense(); k++ {
			gpu := &n.Hardware.GPUs[k]
			s.rows = append(s.rows, row{node: n, gpu: gpu})
			parts := s.partsOf(gpu)
			if before.gpu != nil && before.gpu.UUID == gpu.UUID {
				at = len(s.rows) + slices.IndexFunc(parts, func(p part) bool { return before.part != nil && p.key() == before.part.key() })
			}
			for i := range parts {
				s.rows = append(s.rows, row{n, gpu, &parts[i]})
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

func (s *Screen) setDense(dense bool) {
	s.dense = &dense
	s.list()
}

// Bindings move about the grid in the dense form.
func (s *Screen) Bindings() []pane.Binding {
	bindings := pane.Group("GPUs",
		pane.Bind("enter", "open", "its job, or a node's cards", s.open),
		pane.Bind("v", "dense", "the dense form, or the full one", pane.Just(func() { s.setDense(!s.isDense()) })),
		pane.Bind("d", "drain", "drain it", s.askDrain),
		pane.Bind("r", "resume", "resume it", s.resume),
		pane.Bind("space", "mark", "mark it, to act on several", pane.Just(s.mark)),
		pane.Bind("/", "filter", "filter the nodes", func() tea.Cmd {
			return (&dialog.Input{Prompt: "/", Help: "node, model or state", Changed: s.setFilter}).Ask(s.env, s.filter)
		}),
		pane.Bind("esc", "", "clear the marks and the filter", func() tea.Cmd {
			clear(s.marked)
			return s.setFilter("")
		}),
	)
	if !s.isDense() {
		return append(bindings, s.cursor.Bindings(nil)...)
	}
	by := func(cells int) func() tea.Cmd { return pane.Just(func() { s.cursor.Move(cells) }) }
	across, page := max(s.grid.across, 1), max(s.grid.across*s.grid.height, 1)
	return append(bindings, pane.Group(pane.Moving,
		pane.Bind("← h", "", "left", by(-1), "left", "h"), pane.Bind("→ l", "", "right", by(1), "right", "l"),
		pane.Bind("↑ k", "", "up", by(-across), "up", "k"), pane.Bind("↓ j", "", "down", by(across), "down", "j"),
		pane.Bind("pgup", "", "a page up", by(-page)), pane.Bind("pgdn", "", "a page down", by(page), "pgdown"),
		pane.Bind("g", "", "to the first node", by(-len(s.rows)), "home", "g"), pane.Bind("G", "", "to the last node", by(len(s.rows)), "end", "G"),
	)...)
}

func (s *Screen) setFilter(text string) tea.Cmd {
	s.filter = text
	s.list()
	return nil
}

func (s *Screen) open() tea.Cmd {
	switch r := s.current(); {
	case r.part != nil && r.part.Job != nil:
		return pane.Send(pane.Jump(r.part.Job.ID))
	case r.gpu != nil && len(s.env.Cluster.Tenants[r.gpu.UUID]) > 0:
		return pane.Send(pane.Jump(s.env.Cluster.Tenants[r.gpu.UUID][0].Job.ID))
	case r.node != nil && r.gpu == nil:
		s.setDense(false)
	}
	return nil
}

func (s *Screen) mark() {
	if s.current().node == nil {
		return
	}
	target := s.current().target()
	if _, marked := s.marked[target.String()]; marked {
		delete(s.marked, target.String())
	} else {
		s.marked[target.String()] = target
	}
	s.cursor.Move(1)
}

// targets are those that are marked, or else the one under the cursor.
func (s *Screen) targets() (targets []link.Target) {
	for _, name := range slices.Sorted(maps.Keys(s.marked)) {
		targets = append(targets, s.marked[name])
	}
	if len(targets) == 0 && s.current().node != nil {
		return []link.Target{s.current().target()}
	}
	return targets
}

func commandFor(verb string, targets []link.Target, flags string) string {
	commands := make([]string, len(targets))
	for i, target := range targets {
		commands[i] = "tessel " + verb + " " + target.String() + flags
	}
	return strings.Join(commands, "; ")
}

func (s *Screen) each(targets []link.Target, done, command string, act func(context.Context, *api.Client, link.Target) error) tea.Cmd {
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		var err error
		for i := 0; i < len(targets) && err == nil; i++ {
			err = act(ctx, client, targets[i])
		}
		return pane.Outcome(done+" "+job.List(targets)+".", command, err)
	})
}

func (s *Screen) askDrain() tea.Cmd {
	targets := s.targets()
	if len(targets) == 0 {
		return nil
	}
	if !s.env.Cluster.Operator {
		return pane.Send(pane.Outcome("", commandFor("drain", targets, ""), errors.New("only root and the operators' group may drain and resume")))
	}
	command := func(reason string) string {
		if reason == "" {
			return commandFor("drain", targets, "")
		}
		return commandFor("drain", targets, " --reason "+shell.Quote(reason))
	}
	return (&dialog.Input{
		Title: "Drain " + job.List(targets) + "?", Prompt: "Reason: ", Help: "No new job starts there. Those that run finish.", Command: command,
		Enter: func(reason string) (tea.Cmd, error) {
			clear(s.marked)
			return s.each(targets, "Drained", command(reason), func(ctx context.Context, client *api.Client, target link.Target) error {
				_, err := client.Drain(ctx, target, reason, false)
				return err
			}), nil
		},
	}).Ask(s.env, "")
}

func (s *Screen) resume() tea.Cmd {
	targets := s.targets()
	clear(s.marked)
	if len(targets) == 0 {
		return nil
	}
	return s.each(targets, "Resumed", commandFor("resume", targets, ""), func(ctx context.Context, client *api.Client, target link.Target) error {
		return client.Resume(ctx, target)
	})
}
