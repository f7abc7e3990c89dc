// Package queue is the first screen: the jobs, one's details, and all that can be done to them.
package queue

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// focus is how much of the screen the selected job has.
type focus int

const (
	onList focus = iota
	onDetail
	onLog
)

// Screen implements pane.Screen.
type Screen struct {
	env     *pane.Env
	jobs    *pane.Jobs
	cluster *pane.Cluster

	filter      string
	order       int
	mine, ended bool
	unfolded    map[job.Number]bool
	serial      int
	*arranged

	cursor pane.Cursor
	// selected outlasts a new list. jumping means that it is yet to be found in one.
	selected job.ID
	jumping  bool
	// lingering means that the selected job has left the list, and is shown until its details are closed.
	lingering bool
	marked    map[job.ID]bool
	focus     focus
	detail    detail
	// listWidth is the list's part of the screen as it was last drawn.
	listWidth int
}

// New shows nothing until it is given jobs.
func New(env *pane.Env) *Screen {
	return &Screen{env: env, arranged: &arranged{}, unfolded: map[job.Number]bool{}, marked: map[job.ID]bool{}, detail: detail{env: env}}
}

// Update takes new data.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case *pane.Jobs:
		s.jobs = msg
		return s.rearrange()
	case *pane.Cluster:
		s.cluster, s.detail.cluster = msg, msg
		if len(s.unfolded) > 0 {
			return s.rearrange()
		}
	case *arranged:
		if msg.serial == s.serial {
			return s.take(msg)
		}
	case *facts:
		if msg.of == s.detail.subject && msg.full != nil && s.lingering {
			s.rows[s.cursor.At] = msg.full
		}
	case pane.Jump:
		s.selected, s.jumping, s.lingering, s.filter, s.mine, s.focus = job.ID(msg), true, false, "", false, onList
		if s.selected.Member {
			s.unfolded[s.selected.Number] = true
		}
		return s.rearrange()
	case pane.Click:
		if before := s.cursor.At; s.focus == onList && msg.X < s.listWidth && s.cursor.Click(msg.Y-1) {
			if s.cursor.At == before {
				s.focus = onDetail
			}
			return s.moved()
		}
	}
	return s.detail.update(msg, s.current())
}

func (s *Screen) rearrange() tea.Cmd {
	// Up to here it takes less than a frame.
	const atOnce = 2000
	if s.jobs == nil {
		return nil
	}
	s.serial++
	a := &arrangement{serial: s.serial, jobs: s.jobs.List, filter: s.filter, order: orders()[s.order], ended: s.ended, unfolded: map[job.Number][]*job.View{}}
	if s.cluster != nil {
		for number := range s.unfolded {
			a.unfolded[number] = s.cluster.Members[number]
		}
		if s.mine {
			a.mine = &s.cluster.Caller.UID
		}
	}
	if len(a.jobs) <= atOnce {
		return s.take(a.arrange())
	}
	return func() tea.Msg { return a.arrange() }
}

func (s *Screen) take(list *arranged) tea.Cmd {
	before, at := s.current(), slices.IndexFunc(list.rows, func(j *job.View) bool { return j.ID == s.selected })
	s.lingering = at < 0 && s.focus != onList && before != nil && !s.jumping
	if at < 0 && s.selected.Member && !s.lingering {
		at = slices.IndexFunc(list.rows, func(j *job.View) bool { return j.ID == s.selected.Array() })
	}
	if s.lingering {
		at = min(s.cursor.At, len(list.rows))
		list.rows = slices.Insert(list.rows, at, before)
		s.detail.doubt()
	} else if at < 0 {
		at = s.cursor.At
	}
	s.arranged, s.jumping = list, false
	s.cursor.Resize(len(list.rows), at)
	if len(s.marked) > 0 {
		// An action must never reach a job that is not listed.
		listed := map[job.ID]bool{}
		for _, j := range list.rows {
			if s.marked[j.ID] {
				listed[j.ID] = true
			}
		}
		s.marked = listed
	}
	return s.moved()
}

func (s *Screen) current() *job.View {
	if s.cursor.At < len(s.rows) {
		return s.rows[s.cursor.At]
	}
	return nil
}

func (s *Screen) moved() tea.Cmd {
	if j := s.current(); j != nil {
		s.selected = j.ID
	} else {
		s.focus = onList
	}
	return s.detail.follow(s.current())
}

// then is the action of a key that changes the list.
func (s *Screen) then(change func()) func() tea.Cmd {
	return func() tea.Cmd {
		change()
		return s.rearrange()
	}
}

func (s *Screen) focusOn(what focus) func() tea.Cmd {
	return func() tea.Cmd {
		if s.current() == nil {
			return nil
		}
		s.focus, s.detail.scroll, s.detail.logScroll = what, pane.Cursor{}, 0
		if what == onList {
			s.lingering = false
			return s.rearrange()
		}
		return nil
	}
}

// Bindings depend on what has the focus.
func (s *Screen) Bindings() []pane.Binding {
	back, log := pane.Bind("esc", "back", "back to the list", s.focusOn(onList), "esc", "enter", "left"), pane.Bind("l", "log", "the whole screen for its log", s.focusOn(onLog))
	switch s.focus {
	case onLog:
		return append([]pane.Binding{back}, s.detail.logBindings()...)
	case onDetail:
		return slices.Concat([]pane.Binding{back, log}, s.tuningBindings(), s.actionBindings(), s.detail.scroll.Bindings(nil))
	}
	return slices.Concat([]pane.Binding{
		pane.Bind("enter", "details", "the job's details", s.focusOn(onDetail)),
		pane.Bind("/", "filter", "filter the list", s.askFilter),
	}, s.tuningBindings(), s.actionBindings(), []pane.Binding{
		log,
		pane.Bind("space", "mark", "mark it, to act on several", s.mark),
		pane.Bind("m", "mine", "only my jobs", s.then(func() { s.mine = !s.mine })),
		pane.Bind("a", "ended", "add the jobs that have ended", func() tea.Cmd {
			s.ended = !s.ended
			return tea.Batch(s.rearrange(), pane.Send(pane.WantEnded(s.ended)))
		}),
		pane.Bind("s", "sort", "sort in the next way", s.then(func() { s.order = (s.order + 1) % len(orders()) })),
		pane.Bind("→", "", "list an array's running members", s.then(func() { s.unfold(true) }), "right"),
		pane.Bind("←", "", "fold them away", s.then(func() { s.unfold(false) }), "left"),
		pane.Bind("esc", "", "clear the marks, or the filter", s.then(func() {
			if len(s.marked) == 0 {
				s.filter = ""
			}
			clear(s.marked)
		})),
	}, s.cursor.Bindings(s.moved))
}

func (s *Screen) unfold(open bool) {
	if j := s.current(); j != nil && open && j.Members != nil {
		s.unfolded[j.ID.Number] = true
	} else if j != nil && !open {
		delete(s.unfolded, j.ID.Number)
	}
}

func (s *Screen) mark() tea.Cmd {
	if j := s.current(); j != nil && s.marked[j.ID] {
		delete(s.marked, j.ID)
	} else if j != nil {
		s.marked[j.ID] = true
	}
	s.cursor.Move(1)
	return s.moved()
}

func (s *Screen) askFilter() tea.Cmd {
	s.env.Open((&dialog.Input{Prompt: "/", Help: "id, name, user, queue, state or node", Changed: func(text string) tea.Cmd {
		s.filter = text
		return s.rearrange()
	}}).With(s.filter))
	return nil
}
