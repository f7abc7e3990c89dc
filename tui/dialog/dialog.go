// Package dialog has what opens over a screen: a question, a line to type, a preview, a choice, the command line and the help.
package dialog

import (
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// box is as high as its body, where there is room.
func box(env *pane.Env, tone theme.Tone, title string, body []theme.Line, frame pane.Frame) []theme.Line {
	return env.Theme.Box(tone, theme.Text(theme.Strong, title), body, frame.Width, min(len(body)+theme.BoxRows, frame.Height))
}

func commandLines(command string, width int) []theme.Line {
	const most = 2
	lines := theme.Indent(theme.Text(theme.Faint, "$ "), theme.Wrap(theme.Accent, command, width-2))
	if len(lines) > most {
		lines = append(lines[:most-1], lines[most-1].Add(theme.Accent, " …"))
	}
	return lines
}

func keyOf(msg tea.Msg) string {
	if press, isKey := msg.(tea.KeyPressMsg); isKey {
		return press.String()
	}
	return ""
}

// Confirm asks before something that cannot be undone.
type Confirm struct {
	Question, Warning, Command string
	Do                         func() tea.Cmd
}

// Update takes y or Enter for yes.
func (c *Confirm) Update(msg tea.Msg) (tea.Cmd, bool) {
	switch keyOf(msg) {
	case "y", "Y", "enter":
		return c.Do(), false
	case "n", "N", "esc", "q":
		return nil, false
	}
	return nil, true
}

// View shows the question.
func (c *Confirm) View(env *pane.Env, frame pane.Frame) []theme.Line {
	width := frame.Inside().Width
	return box(env, theme.Bad, c.Question, append(theme.Wrap(theme.Plain, c.Warning, width), commandLines(c.Command, width)...), frame)
}

// Hints name its keys.
func (*Confirm) Hints() [][2]string { return [][2]string{{"y", "yes"}, {"n", "no"}} }
