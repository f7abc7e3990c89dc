// Package events is the sixth screen: what has happened lately, the latest first.
package events

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Screen implements pane.Screen and pane.Panel.
type Screen struct {
	env    *pane.Env
	filter string
	cursor pane.Cursor
	// frozen is the list while the cursor is off its first row, so that what is being read stays in place.
	frozen []cache.Event
}

// New shows the events of the queue.
func New(env *pane.Env) *Screen { return &Screen{env: env} }

// Update follows the mouse.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	if click, is := msg.(pane.Click); is && s.cursor.Click(click.Y-1) {
		return s.moved()
	}
	return nil
}

func (s *Screen) moved() tea.Cmd {
	if s.cursor.At == 0 {
		s.frozen = nil
	} else if s.frozen == nil {
		s.frozen = s.list()
	}
	return nil
}

func (s *Screen) list() (events []cache.Event) {
	if s.frozen != nil {
		return s.frozen
	}
	for _, event := range slices.Backward(s.env.Queue.Events) {
		if s.filter == "" || pane.Matches(s.filter, s.subject(&event).String(), string(event.Kind), string(event.Node), event.Details()) {
			events = append(events, event)
		}
	}
	return events
}

func (s *Screen) setFilter(text string) tea.Cmd {
	s.filter, s.cursor.At = text, 0
	return s.moved()
}

// Bindings filter, and go to an event's job or node.
func (s *Screen) Bindings() []pane.Binding {
	return append(pane.Group("Events",
		pane.Bind("enter", "open", "go to its job or node", func() tea.Cmd {
			events := s.list()
			if s.cursor.At >= len(events) {
				return nil
			} else if event := events[s.cursor.At]; event.Job != (job.ID{}) {
				return pane.Send(pane.Jump(event.Job))
			}
			return pane.Send(pane.ShowNodes(events[s.cursor.At].Node))
		}),
		pane.Bind("/", "filter", "filter the events", func() tea.Cmd {
			return (&dialog.Input{Prompt: "/", Help: "job, user, node, kind or text", Changed: s.setFilter}).Ask(s.env, s.filter)
		}),
		pane.Bind("esc", "", "clear the filter", func() tea.Cmd { return s.setFilter("") }),
	), s.cursor.Bindings(s.moved)...)
}

func (s *Screen) subject(event *cache.Event) theme.Line {
	more := ""
	if event.More > 0 {
		more = fmt.Sprintf(" and %d more", event.More)
	}
	if row := s.env.Queue.Find(event.Job.Number); row != nil {
		return theme.Join(theme.Text(theme.Plain, event.Job.String()+more+" "), s.env.Owners.Name(row.User), theme.Text(theme.Plain, " "+row.Name).Cut(28))
	}
	return theme.Text(theme.Plain, event.Subject()+more)
}

func (s *Screen) toneOf(event *cache.Event) theme.Tone {
	switch event.Kind {
	case job.EventStarted, job.EventNodeUp, job.EventGPUUp, job.EventResumed:
		return theme.Good
	case job.EventGPUDown, job.EventGPUError, job.EventNodeDown, job.EventNodeSilent, job.EventNodeAvoided:
		return theme.Bad
	case job.EventPreempting, job.EventRequeued, job.EventStopping, job.EventHeld, job.EventIdle, job.EventDrained, job.EventBudget, job.EventReserved:
		return theme.Waiting
	case job.EventEnded:
		if row := s.env.Queue.Find(event.Job.Number); row != nil && row.State == job.Failed && !event.Job.Member {
			return theme.Bad
		}
		return theme.Plain
	default:
		return theme.Faint
	}
}

func (s *Screen) table(events []cache.Event, clock string, width int) []theme.Line {
	rows := make([][]theme.Line, len(events))
	for i := range events {
		event := &events[i]
		rows[i] = []theme.Line{
			theme.Text(theme.Faint, event.At.Local().Format(clock)), theme.Text(s.toneOf(event), strings.ReplaceAll(string(event.Kind), "_", " ")),
			s.subject(event), theme.Text(theme.Faint, event.Details()),
		}
	}
	return theme.Table([]theme.Column{{Title: "TIME"}, {Title: "EVENT"}, {Title: "OF", Least: 18}, {Title: "DETAILS", Least: 24}}, rows, width)
}

// View has the whole text of the selected event beneath the list.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	const beneath, roomForDays = 3, 100
	events, clock := s.list(), time.TimeOnly
	if s.cursor.Resize(len(events), s.cursor.At); len(events) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  No recent event matches. `tessel events` lists the older ones.")}
	}
	if frame.Width >= roomForDays {
		clock = "Mon " + clock
	}
	from, to := s.cursor.Window(frame.Height - 1 - beneath)
	lines := s.table(events[from:to], clock, frame.Width-2)
	for i := range lines {
		lines[i] = pane.Row(lines[i], i > 0 && from+i-1 == s.cursor.At, false, frame.Width)
	}
	event := &events[s.cursor.At]
	title := theme.Join(s.subject(event), theme.Text(theme.Faint, event.At.Local().Format(", Mon 2 Jan 15:04:05")))
	if s.filter != "" {
		title = title.Add(theme.Accent, "  /"+s.filter)
	}
	if s.frozen != nil {
		title = title.Add(theme.Waiting, "  paused; g follows")
	}
	return slices.Concat(theme.Rows(lines, frame.Height-beneath), []theme.Line{theme.Rule(title, frame.Width)},
		theme.Indent(theme.Gap(2), theme.Wrap(theme.Plain, event.Details(), frame.Width-3)))
}

// Panel leaves out the steps that each job goes through on its way to a start or an end.
func (s *Screen) Panel(frame pane.Frame) []theme.Line {
	var events []cache.Event
	for _, event := range slices.Backward(s.env.Queue.Events) {
		if len(events) == frame.Height {
			break
		} else if event.Kind != job.EventAssigned && event.Kind != job.EventStopping {
			events = append(events, event)
		}
	}
	return s.table(events, time.TimeOnly, frame.Width)[1:]
}
