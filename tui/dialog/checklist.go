package dialog

import (
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Checklist turns some choices on and off. Each takes effect at once.
type Checklist struct {
	Title   string
	Choices [][2]string
	IsOn    func(choice int) bool
	Toggle  func(choice int) tea.Cmd
	// Reset goes back to the usual choices.
	Reset  func() tea.Cmd
	cursor pane.Cursor
}

// Update moves, toggles or closes.
func (c *Checklist) Update(msg tea.Msg) (tea.Cmd, bool) {
	key := keyOf(msg)
	c.cursor.Resize(len(c.Choices), c.cursor.At+map[string]int{"down": 1, "j": 1, "up": -1, "k": -1}[key])
	switch key {
	case "space":
		return c.Toggle(c.cursor.At), true
	case "0":
		return c.Reset(), true
	}
	return nil, key != "esc" && key != "enter" && key != "q"
}

// View leaves the top of the screen in sight.
func (c *Checklist) View(env *pane.Env, frame pane.Frame) []theme.Line {
	var lines []theme.Line
	c.cursor.Resize(len(c.Choices), c.cursor.At)
	for i, to := c.cursor.Window(frame.Inside().Height - 4); i < to; i++ {
		line := theme.Text(theme.Plain, " "+c.Choices[i][0]).Left(12).Add(theme.Faint, c.Choices[i][1])
		lines = append(lines, pane.Row(line, i == c.cursor.At, c.IsOn(i), frame.Inside().Width))
	}
	return box(env, theme.Accent, c.Title, lines, frame)
}

// Hints name its keys.
func (*Checklist) Hints() [][2]string {
	return [][2]string{{"space", "on or off"}, {"0", "as many as fit"}, {"esc", "close"}}
}
