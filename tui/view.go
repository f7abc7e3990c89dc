package tui

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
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

func (m *model) render(now time.Time) string {
	if m.width < leastWidth || m.height < leastHeight {
		text := fmt.Sprintf("The window must be at least %dx%d. q quits.", leastWidth, leastHeight)
		return m.env.Theme.Render(theme.Wrap(theme.Plain, text, m.width), m.width, m.height)
	}
	frame := pane.Frame{Width: m.width, Height: m.height - headerRows - footerRows, Now: now}
	// A dialog, or a long status, lies over the bottom of the screen.
	body, over := theme.Rows(m.screens[m.active].View(frame), frame.Height), m.statusLines(now)
	body = append(body, nil)
	if m.dialog != nil {
		over = m.dialog.View(frame)
	}
	copy(body[max(len(body)-len(over), 0):], over)
	return m.env.Theme.Render(slices.Concat([]theme.Line{m.tabs(now), m.summary(now)}, body, []theme.Line{m.hints()}), m.width, m.height)
}

func tabText(n int) string { return fmt.Sprintf(" %d %s ", n+1, Screens()[n]) }

// tabAt gives the screen whose tab is at a column, or -1.
func tabAt(column int) int {
	for n, edge := 0, len(brand); n < len(Screens()) && column >= edge; n++ {
		edge += len(tabText(n))
		if column < edge {
			return n
		}
	}
	return -1
}

func (m *model) tabs(now time.Time) theme.Line {
	line := theme.Text(theme.Accent, brand)
	for n := range Screens() {
		switch text := tabText(n); {
		case n == m.active && m.env.Theme.Bare:
			line = line.Add(theme.Plain, "["+text[1:len(text)-1]+"]")
		case n == m.active:
			line = line.Add(theme.Selected, text)
		default:
			line = line.Add(theme.Faint, text[:2]).Add(theme.Plain, text[2:])
		}
	}
	who := ""
	if m.cluster != nil {
		who = m.cluster.Caller.Name + "  "
	}
	return line.Apart(theme.Text(theme.Faint, who+now.Format("15:04 ")), m.width)
}

func (m *model) summary(now time.Time) theme.Line {
	if m.feed.away() {
		text := " The controller does not answer. Reconnecting…"
		if !m.feed.freshAt.IsZero() {
			text += " This data is " + job.FormatDuration(now.Sub(m.feed.freshAt)) + " old."
		}
		return theme.Text(theme.Alarm, text).Left(m.width).In(theme.Alarm)
	}
	c := m.cluster
	if c == nil {
		return nil
	}
	bar := theme.Stack([]theme.Band{
		{Tone: theme.Busy, Glyph: "━", Amount: c.Held.Float()}, {Tone: theme.Faint, Glyph: "·", Amount: float64(c.GPUs) - (c.Held + c.Out).Float()},
		{Tone: theme.Bad, Glyph: "x", Amount: c.Out.Float()},
	}, float64(c.GPUs), min(m.width/5, 40))
	line := theme.Join(theme.Gap(1), bar, theme.Textf(theme.Strong, " %.4g", float64(int(c.Held.Float()*10+0.5))/10), theme.Text(theme.Faint, " of "+job.Count(c.GPUs, "GPU")+" held"))
	if m.jobs != nil {
		line = theme.Join(line, theme.Textf(theme.Busy, "  %d running", m.jobs.Running), theme.Textf(theme.Waiting, "  %d waiting", m.jobs.Waiting))
	}
	if c.Out > 0 {
		line = theme.Join(line, theme.Textf(theme.Bad, "  %d out", c.Out.Devices()))
	}
	return line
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

// hints has as many of the keys as fit, and always those for help and for leaving.
func (m *model) hints() (line theme.Line) {
	hint := func(pair [2]string) theme.Line {
		return theme.Text(theme.Accent, " "+pair[0]).Add(theme.Faint, " "+pair[1]+" ")
	}
	if m.dialog != nil {
		for _, pair := range m.dialog.Hints() {
			line = theme.Join(line, hint(pair))
		}
		return line
	}
	always := theme.Join(hint([2]string{"?", "help"}), hint([2]string{"q", "quit"}))
	for _, binding := range m.bindings() {
		if binding.Hint == "" {
			continue
		}
		next := hint([2]string{binding.Help().Key, binding.Hint})
		if line.Width()+next.Width()+always.Width() > m.width {
			break
		}
		line = theme.Join(line, next)
	}
	return theme.Join(line.Left(m.width-always.Width()), always)
}
