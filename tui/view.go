package tui

import (
	"fmt"
	"slices"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

const (
	headerRows, footerRows  = 2, 2
	leastWidth, leastHeight = 50, 12
	brand                   = " tessel "
	// statusFor is how long the outcome of an action that worked stays.
	statusFor = 15 * time.Second
)

func (m *model) View() tea.View {
	view := tea.NewView(m.render(time.Now()))
	view.AltScreen, view.MouseMode, view.WindowTitle = true, tea.MouseModeCellMotion, "tessel"
	return view
}

func (m *model) tooSmall() bool { return m.width < leastWidth || m.height < leastHeight }

func (m *model) render(now time.Time) string {
	if m.tooSmall() {
		text := fmt.Sprintf("The window must be at least %dx%d. q quits.", leastWidth, leastHeight)
		return m.env.Theme.Render(theme.Wrap(theme.Plain, text, m.width), m.width, m.height)
	}
	frame := pane.Frame{Width: m.width, Height: m.height - headerRows - footerRows, Now: now}
	// A dialog, or a long status, lies over the bottom of the screen.
	body, over := theme.Rows(m.screens[m.active].View(frame), frame.Height), m.statusLines(now)
	body = append(body, nil)
	if m.dialog != nil {
		over = m.dialog.View(m.env, frame)
	}
	copy(body[max(len(body)-len(over), 0):], over)
	return m.env.Theme.Render(slices.Concat([]theme.Line{m.tabs(now), m.summary(now)}, body, []theme.Line{m.hints()}), m.width, m.height)
}

func (m *model) statusLines(now time.Time) []theme.Line {
	const mostLines = 4
	status, tone := m.status, theme.Good
	if status.Failed {
		tone = theme.Bad
	} else if status.Text == "" || now.Sub(m.statusAt) > statusFor {
		return nil
	}
	lines := theme.Indent(theme.Gap(1), theme.Wrap(tone, status.Text, m.width-2))
	lines = lines[:min(len(lines), mostLines)]
	if status.Command == "" {
		return lines
	}
	command, last := theme.Text(theme.Faint, " $ ").Add(theme.Accent, status.Command), &lines[len(lines)-1]
	if last.Width()+command.Width() < m.width {
		*last = theme.Join(*last, theme.Gap(1), command)
		return lines
	}
	return append(lines, command)
}

// hints has as many of the keys as fit, and always those for commands, help and leaving.
func (m *model) hints() theme.Line {
	list := func(width int, pairs ...[2]string) theme.Line {
		keys := make([]key.Binding, len(pairs))
		for i, pair := range pairs {
			keys[i] = key.NewBinding(key.WithKeys(pair[0]), key.WithHelp(pair[0], pair[1]))
		}
		view := dialog.KeyList(m.env.Theme)
		view.Ellipsis = " "
		view.SetWidth(width - 1)
		return theme.Join(theme.Gap(1), theme.Drawn(view.ShortHelpView(keys))[0])
	}
	if m.dialog != nil {
		return list(m.width, m.dialog.Hints()...)
	}
	var pairs [][2]string
	for _, binding := range m.bindings() {
		if binding.Hint != "" {
			pairs = append(pairs, [2]string{binding.Help().Key, binding.Hint})
		}
	}
	always := list(m.width, [2]string{":", "command"}, [2]string{"?", "help"}, [2]string{"q", "quit "})
	room := m.width - always.Width()
	return theme.Join(list(room, pairs...).Left(room), always)
}
