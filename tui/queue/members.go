package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// members are those of an array that is open. The watch has only the array, so they are fetched when that changes.
type members struct {
	rows []*link.Row
	// of is the array as it was when they were last asked for.
	of *job.Line
	// restUntil is zero while they are being fetched.
	restUntil time.Time
}

type membersFetched struct {
	*members
	rows []*link.Row
	took time.Duration
	err  error
}

func newMembers() *members { return &members{restUntil: time.Now()} }

func (m *members) refresh(env *pane.Env, array *link.Row) tea.Cmd {
	if array == nil || array.Line == m.of || m.restUntil.IsZero() || time.Now().Before(m.restUntil) {
		return nil
	}
	m.of, m.restUntil = array.Line, time.Time{}
	return env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		began, fetched := time.Now(), &membersFetched{members: m}
		add := func(line *job.Line) {
			fetched.rows = append(fetched.rows, &link.Row{Line: new(*line), Priority: array.Priority})
		}
		selector := &job.Selector{IDs: []job.ID{array.ID}, Members: true}
		if fetched.err = client.Lines(ctx, selector, add); errors.Is(fetched.err, api.ErrRefused) { // Too many have yet to run.
			selector.Recorded = true
			fetched.err = client.Lines(ctx, selector, add)
		}
		fetched.took = time.Since(began)
		return fetched
	})
}

func (m *members) take(fetched *membersFetched) {
	const restPerCost = 20
	if m.restUntil = time.Now().Add(restPerCost * fetched.took); fetched.err == nil {
		m.rows = fetched.rows
	} else { // The header says so if the controller is away, and they are asked for again.
		m.of, m.restUntil = nil, time.Now().Add(time.Second)
	}
}

// withMembers puts those of each open array beneath it.
func (s *Screen) withMembers(rows []*link.Row) []*link.Row {
	for number, open := range s.opened {
		if at := slices.Index(rows, s.env.Queue.Find(number)); at >= 0 {
			shown := open.rows
			if !s.matches(rows[at]) {
				shown = slices.DeleteFunc(slices.Clone(shown), func(member *link.Row) bool { return !s.matches(member) })
			}
			rows = slices.Concat(rows[:at+1], shown, rows[at+1:])
		}
	}
	return rows
}

func (s *Screen) refreshMembers() tea.Cmd {
	var cmds []tea.Cmd
	for number, open := range s.opened {
		if array := s.env.Queue.Find(number); array != nil && s.admits(array) {
			cmds = append(cmds, open.refresh(s.env, array))
		}
	}
	return tea.Batch(cmds...)
}
