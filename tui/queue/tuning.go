package queue

import (
	"cmp"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

func (s *Screen) tuningBindings() []pane.Binding {
	waiting := func(do func(*link.Row) tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			j := s.current()
			if j == nil || s.env.Cluster == nil {
				return nil
			}
			if !j.Waits() {
				return pane.Refuse(fmt.Sprintf("Job %s is %s; only a job that waits has a place to change.", j.ID, j.State))
			}
			return do(j)
		}
	}
	toEnd := func(side rank.Side) func() tea.Cmd {
		return waiting(func(j *link.Row) tea.Cmd { return dialog.Propose(s.env, proposal(j, side, nil), nil) })
	}
	by := func(places int) func() tea.Cmd {
		return waiting(func(j *link.Row) tea.Cmd {
			step := s.stepper(j)
			return dialog.Propose(s.env, step(places), step)
		})
	}
	return pane.Group("Change the order",
		pane.Bind("+", "up", "preview it one place sooner", by(1), "+", "="),
		pane.Bind("-", "down", "preview it one place later", by(-1), "-", "_"),
		pane.Bind("t", "top", "preview it at the top", toEnd(rank.Top)),
		pane.Bind("b", "", "preview it at the bottom", toEnd(rank.Bottom)),
	)
}

func proposal(j *link.Row, side rank.Side, other *link.Row) *dialog.Proposal {
	move := &rank.Move{Job: j.ID, Side: side}
	p := &dialog.Proposal{
		Title: fmt.Sprintf("move %s to the %s", labelOf(j), side), Command: fmt.Sprintf("tessel move %s --%s", j.ID.Word(), side), Tuning: rank.Tuning{Move: move}, Job: j.ID,
	}
	if other != nil {
		move.Other, p.Title, p.Command = other.ID, fmt.Sprintf("move %s %s %s", labelOf(j), side, labelOf(other)), p.Command+" "+other.ID.Word()
	}
	return p
}

// stepper goes past one more job at each call. Upwards, a user can pass only their own.
func (s *Screen) stepper(j *link.Row) func(by int) *dialog.Proposal {
	line, places := s.env.Queue.InLine(), 0
	at := slices.IndexFunc(line, func(other *link.Row) bool { return other.ID == j.ID.Array() })
	// passed gives the last of so many jobs ahead, or behind if it is negative, and how many there were.
	passed := func(places int) (last *link.Row, found int) {
		step := cmp.Compare(places, 0)
		for i := at - step; at >= 0 && i >= 0 && i < len(line) && found != places; i -= step {
			other := line[i]
			mayPass := step < 0 || s.env.Cluster.Operator || other.UID == j.UID && other.Queue == j.Queue
			if mayPass && other.Code != job.ReasonBegin {
				last, found = other, found+step
			}
		}
		return last, found
	}
	return func(by int) *dialog.Proposal {
		wanted := cmp.Or(places+by, by)
		other, found := passed(wanted)
		places = found
		switch {
		case found > 0:
			return proposal(j, rank.Before, other)
		case found < 0:
			return proposal(j, rank.After, other)
		case wanted > 0:
			return proposal(j, rank.Top, nil)
		}
		return proposal(j, rank.Bottom, nil)
	}
}
