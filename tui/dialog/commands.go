package dialog

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/sahilm/fuzzy"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// commandLine finds a command by any of its letters, in their order.
type commandLine struct {
	// commands gives those on offer for what has been typed.
	commands func(typed string) []pane.Binding
	field    *field
	offered  []pane.Binding
	matches  fuzzy.Matches
	cursor   pane.Cursor
}

// OpenCommandLine opens it.
func OpenCommandLine(env *pane.Env, commands func(typed string) []pane.Binding) {
	c := &commandLine{commands: commands, field: newField("")}
	c.search()
	env.Open(c)
}

func (c *commandLine) search() {
	typed := strings.TrimSpace(c.field.Value())
	c.offered, c.matches = c.commands(typed), nil
	texts := make([]string, len(c.offered))
	for i, command := range c.offered {
		if texts[i] = command.Help().Desc; typed == "" {
			c.matches = append(c.matches, fuzzy.Match{Str: texts[i], Index: i})
		}
	}
	if typed != "" {
		// A command that has the letters side by side is more likely meant than one that has them apart.
		apart := func(m fuzzy.Match) int {
			return min(m.MatchedIndexes[len(m.MatchedIndexes)-1]-m.MatchedIndexes[0]+1-len(m.MatchedIndexes), 1)
		}
		c.matches = fuzzy.Find(typed, texts)
		slices.SortStableFunc(c.matches, func(a, b fuzzy.Match) int { return cmp.Or(apart(a)-apart(b), b.Score-a.Score, a.Index-b.Index) })
	}
	c.cursor.Resize(len(c.matches), 0)
}

func (c *commandLine) Update(msg tea.Msg) (tea.Cmd, bool) {
	switch key := keyOf(msg); {
	case key == "esc":
		return nil, false
	case key == "enter" && len(c.matches) > 0:
		return c.offered[c.matches[c.cursor.At].Index].Do(), false
	case key == "tab" && len(c.matches) > 0:
		c.field = newField(c.matches[c.cursor.At].Str)
		c.search()
	case key == "down" || key == "ctrl+n":
		c.cursor.Move(1)
	case key == "up" || key == "ctrl+p":
		c.cursor.Move(-1)
	case c.field.edit(msg):
		c.search()
	}
	return nil, true
}

func (c *commandLine) View(env *pane.Env, frame pane.Frame) []theme.Line {
	width, height := frame.Inside().Width, min(max(frame.Height/3, 6), frame.Inside().Height-1)
	lines := []theme.Line{c.field.line(env.Theme, ":", width)}
	from, to := c.cursor.Window(height)
	for i, match := range c.matches[from:to] {
		var text theme.Line
		for at, letter := range match.Str {
			tone := theme.Plain
			if slices.Contains(match.MatchedIndexes, at) {
				tone = theme.Accent
			}
			text = append(text, theme.Text(tone, string(letter))...)
		}
		lines = append(lines, pane.Row(text.Apart(theme.Text(theme.Faint, c.offered[match.Index].Help().Key), min(width-2, 60)), from+i == c.cursor.At, false, width))
	}
	if len(c.matches) == 0 {
		lines = append(lines, theme.Text(theme.Faint, "  Nothing matches. Try a screen, an action, a job's id or name, a user or a node."))
	}
	return box(env, theme.Accent, "Command", theme.Rows(lines, height+1), frame)
}

func (*commandLine) Hints() [][2]string {
	return [][2]string{{"enter", "do it"}, {"tab", "complete"}, {"↑ ↓", "choose"}, {"esc", "close"}}
}
