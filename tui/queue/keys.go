package queue

import (
	"maps"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// then is the action of a key that changes the list.
func (s *Screen) then(change func()) func() tea.Cmd {
	return func() tea.Cmd {
		change()
		return s.rearrange()
	}
}

// Bindings depend on what has the focus.
func (s *Screen) Bindings() []pane.Binding {
	to := func(what focus) func() tea.Cmd { return func() tea.Cmd { return s.focusOn(what) } }
	back, log := pane.Bind("esc", "back", "back to the list", to(onList), "esc", "enter", "left"), pane.Bind("l", "log", "read its log", to(onLog))
	switch s.focus {
	case onLog:
		return append(pane.Group("Look", back), s.detail.logBindings()...)
	case onDetail:
		return slices.Concat(pane.Group("Look", back, log), s.runBindings(), s.actionBindings(), s.tuningBindings(), s.detail.scroll.Bindings(nil))
	}
	return slices.Concat(pane.Group("Look",
		pane.Bind("enter", "details", "open its page", to(onDetail)), log,
		pane.Bind("→", "", "open an array", func() tea.Cmd { return s.openArray(true) }, "right"),
		pane.Bind("←", "", "close it", func() tea.Cmd { return s.openArray(false) }, "left"),
		pane.Bind("f", "", "go to the next failure", s.nextFailure),
	), pane.Group("List",
		pane.Bind("/", "filter", "filter the list", s.askFilter),
	), s.tuningBindings(), s.actionBindings(), s.runBindings(), pane.Group("List",
		pane.Bind("m", "mine", "only my jobs", s.then(func() { s.mine = !s.mine })),
		pane.Bind("a", "ended", "add the jobs that have ended", func() tea.Cmd {
			if s.ended = !s.ended; s.ended {
				return tea.Batch(s.rearrange(), pane.Send(pane.WantEnded{}))
			}
			return s.rearrange()
		}),
		pane.Bind("s", "sort", "sort in the next way", s.then(func() { s.order = (s.order + 1) % len(orders) })),
		pane.Bind("S", "", "reverse the order", s.then(func() { s.reversed = !s.reversed })),
		pane.Bind("C", "columns", "choose the columns", s.columns.ask),
		pane.Bind("space", "", "mark it, to act on several", s.mark),
		pane.Bind("esc", "", "clear the marks, or the filter", s.then(func() {
			if len(s.marked) == 0 {
				s.filter = ""
			}
			clear(s.marked)
		})),
	), s.cursor.Bindings(s.moved))
}

// Commands name each order.
func (s *Screen) Commands() (commands []pane.Binding) {
	for i, order := range orders {
		commands = append(commands, pane.Command("sort by "+order.name, s.then(func() { s.order, s.reversed = i, false })))
	}
	return commands
}

func (s *Screen) mark() tea.Cmd {
	if row := s.current(); row != nil && s.marked[row.ID] {
		delete(s.marked, row.ID)
	} else if row != nil {
		s.marked[row.ID] = true
	}
	s.cursor.Move(1)
	return s.moved()
}

func (s *Screen) askFilter() tea.Cmd {
	return (&dialog.Input{Prompt: "/", Help: "id, name, values, user, queue, state or node", Changed: func(text string) tea.Cmd {
		s.filter, s.searched = text, slices.Collect(maps.Keys(s.opened))
		return s.rearrange()
	}}).Ask(s.env, s.filter)
}
