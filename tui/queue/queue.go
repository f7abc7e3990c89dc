// Package queue is the first screen: the jobs, one's details, and all that can be done to them.
package queue

import (
	"context"
	"maps"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// focus is how much of the screen the selected job has.
type focus int

const (
	onList focus = iota
	onDetail
	onLog
)

// Screen implements pane.Screen and pane.Commander.
type Screen struct {
	env          *pane.Env
	gpus, events pane.Panel
	arrangement
	// listed has the jobs that the arrangement admits, and rows those with the members of the arrays that are open.
	listed, rows []*link.Row
	opened       map[job.Number]*members
	// serial is that of the latest list to be made whole. While arranging, the changes since it was begun wait in missed.
	serial    int
	arranging bool
	missed    []cache.Delta

	cursor pane.Cursor
	// selected outlasts a new list.
	selected job.ID
	// apart is a job whose page is open, though it is not listed.
	apart   *link.Row
	marked  map[job.ID]bool
	focus   focus
	detail  detail
	columns columnChoice
}

// fetchedApart is a job that was asked for by its id.
type fetchedApart struct{ *link.Row }

// New takes the panels that a large terminal has beneath the list.
func New(env *pane.Env, gpus, events pane.Panel) *Screen {
	return &Screen{
		env: env, gpus: gpus, events: events, opened: map[job.Number]*members{}, marked: map[job.ID]bool{},
		detail: detail{env: env}, columns: columnChoice{env: env, chosen: knownColumns(env.Columns)},
	}
}

// Update takes new data.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case cache.Delta:
		return tea.Batch(s.applyDelta(msg), s.refreshMembers())
	case *arranged:
		if msg.serial == s.serial {
			return s.adopt(msg.rows)
		}
	case *membersFetched:
		msg.take(msg)
		return s.show()
	case pane.Tick:
		cmd = s.refreshMembers()
	case *facts:
		if msg.of == s.detail.subject && msg.full != nil && s.apart != nil {
			s.apart = &link.Row{Line: new(msg.full.Line())}
		}
	case pane.ShowJobs:
		s.filter, s.searched, s.mine, s.focus, s.apart = string(msg), nil, false, onList, nil
		return s.rearrange()
	case pane.Jump:
		return s.jump(job.ID(msg))
	case fetchedApart:
		s.apart, s.focus = msg.Row, onDetail
		return s.moved()
	case pane.Click:
		if before := s.cursor.At; s.focus == onList && s.cursor.Click(msg.Y-1) {
			if s.cursor.At == before {
				s.focus = onDetail
			}
			return s.moved()
		}
	}
	return tea.Batch(cmd, s.detail.update(msg, s.current()))
}

// jump selects a job that is in the queue, and opens the page of any other.
func (s *Screen) jump(id job.ID) tea.Cmd {
	if row := s.env.Queue.Find(id.Number); row != nil && !row.State.Ended() && !id.Member {
		s.selected, s.filter, s.mine, s.focus, s.apart = id, "", false, onList, nil
		return s.rearrange()
	}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		j, err := client.Job(ctx, id)
		if err != nil {
			return pane.Outcome("", "tessel show "+id.Word(), err)
		}
		return fetchedApart{&link.Row{Line: new(j.Line()), Priority: j.Priority}}
	})
}

func (s *Screen) applyDelta(delta cache.Delta) tea.Cmd {
	switch {
	case s.arranging:
		s.missed = append(s.missed, delta)
		return nil
	case delta.Reordered:
		return s.rearrange()
	}
	s.listed = s.update(s.listed, delta)
	return s.show()
}

func (s *Screen) rearrange() tea.Cmd {
	// Up to here it takes less than a frame.
	const atOnce = 2000
	if s.env.Cluster != nil {
		s.caller = s.env.Cluster.Caller.UID
	}
	s.serial, s.arranging, s.missed = s.serial+1, true, nil
	serial, how, all := s.serial, s.arrangement, s.env.Queue.Rows
	if len(all) <= atOnce {
		return s.adopt(how.arrange(all))
	}
	return func() tea.Msg { return &arranged{serial, how.arrange(all)} }
}

func (s *Screen) adopt(rows []*link.Row) tea.Cmd {
	s.listed, s.arranging = rows, false
	for _, delta := range s.missed {
		if delta.Reordered {
			return tea.Batch(s.show(), s.rearrange())
		}
		s.listed = s.update(s.listed, delta)
	}
	return s.show()
}

// positionOf looks outwards from the cursor, since a row seldom moves far. It gives -1 for a job that is not listed.
func (s *Screen) positionOf(id job.ID) int {
	for distance := 0; distance <= max(s.cursor.At, len(s.rows)-s.cursor.At); distance++ {
		for _, at := range [...]int{s.cursor.At - distance, s.cursor.At + distance} {
			if at >= 0 && at < len(s.rows) && s.rows[at].ID == id {
				return at
			}
		}
	}
	return -1
}

// show keeps the cursor on its job. If that has left the list, its page stays open.
func (s *Screen) show() tea.Cmd {
	before := s.current()
	s.rows = s.withMembers(s.listed)
	at := s.positionOf(s.selected)
	if at < 0 && s.focus != onList && s.apart == nil && before != nil {
		s.apart = before
	} else if at < 0 && s.selected.Member {
		at = s.positionOf(s.selected.Array())
	}
	if s.apart != nil {
		s.detail.doubt(s.env.Queue.Find(s.apart.ID.Number))
	}
	if at < 0 {
		at = s.cursor.At
	}
	s.cursor.Resize(len(s.rows), at)
	maps.DeleteFunc(s.marked, func(id job.ID, _ bool) bool { // An action must never reach a job that is not listed.
		row := s.env.Queue.Find(id.Number)
		return row == nil || !s.admits(row) || id.Member && (s.opened[id.Number] == nil || !s.matches(row) && s.positionOf(id) < 0)
	})
	return s.moved()
}

func (s *Screen) current() *link.Row {
	if s.apart == nil && s.cursor.At < len(s.rows) {
		return s.rows[s.cursor.At]
	}
	return s.apart
}

func (s *Screen) moved() tea.Cmd {
	if row := s.current(); row != nil {
		s.selected = row.ID
	} else {
		s.focus = onList
	}
	return s.detail.follow(s.current())
}

func (s *Screen) focusOn(what focus) tea.Cmd {
	if s.current() == nil {
		return nil
	}
	s.focus, s.detail.scroll, s.detail.reader = what, pane.Cursor{}, logReader{}
	if what == onList {
		s.apart = nil
	}
	return s.show()
}

func (s *Screen) openArray(open bool) tea.Cmd {
	if row := s.current(); row != nil && open && row.Array && s.opened[row.ID.Number] == nil {
		s.opened[row.ID.Number] = newMembers()
	} else if row != nil && !open {
		delete(s.opened, row.ID.Number)
	}
	return tea.Batch(s.show(), s.refreshMembers())
}

// nextFailure moves to the next row that has failed, and from the last of them to the first. It opens an array that has failures.
func (s *Screen) nextFailure() tea.Cmd {
	failed := func(row *link.Row) bool {
		return row.State == job.Failed || row.Members.Failed > 0 && s.opened[row.ID.Number] == nil
	}
	after := min(s.cursor.At+1, len(s.rows))
	if at := slices.IndexFunc(slices.Concat(s.rows[after:], s.rows[:after]), failed); at >= 0 {
		s.cursor.At = (after + at) % len(s.rows)
		return tea.Batch(s.moved(), s.openArray(true))
	}
	return pane.Refuse("No job that is listed has failed. The key a adds the jobs that have ended.")
}
