package dialog

import (
	tea "charm.land/bubbletea/v2"

	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/key"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Help lists bindings by their groups, in as many columns as fit.
type Help struct {
	Title    string
	Bindings []pane.Binding
	scroll   pane.Cursor
}

// Update closes at any key that does not scroll.
func (h *Help) Update(msg tea.Msg) (tea.Cmd, bool) {
	press, isKey := msg.(tea.KeyPressMsg)
	if !isKey {
		return nil, true
	}
	for _, binding := range h.scroll.Bindings(nil) {
		if key.Matches(press, binding.Binding) {
			return binding.Do(), true
		}
	}
	return nil, false
}

// KeyList is Bubbles' list of keys, in a theme's tones.
func KeyList(look *theme.Theme) help.Model {
	keys, faint := look.Style(theme.Accent), look.Style(theme.Faint)
	return help.Model{ShortSeparator: "  ", Styles: help.Styles{ShortKey: keys, ShortDesc: faint, FullKey: keys.Width(5), FullDesc: look.Style(theme.Plain)}}
}

// View puts each group into the column that is shortest so far.
func (h *Help) View(env *pane.Env, frame pane.Frame) []theme.Line {
	const columnWidth = 38
	var headings []string
	groups := map[string][]key.Binding{}
	for _, b := range h.Bindings {
		if groups[b.Group] == nil {
			headings = append(headings, b.Group)
		}
		groups[b.Group] = append(groups[b.Group], b.Binding)
	}
	columns := make([][]theme.Line, max(frame.Inside().Width/columnWidth, 1))
	for _, heading := range headings {
		shortest := &columns[0]
		for i := range columns {
			if len(columns[i]) < len(*shortest) {
				shortest = &columns[i]
			}
		}
		if len(*shortest) > 0 {
			*shortest = append(*shortest, nil)
		}
		*shortest = append(*shortest, theme.Text(theme.Strong, heading).Left(columnWidth))
		for _, line := range theme.Drawn(KeyList(env.Theme).FullHelpView([][]key.Binding{groups[heading]})) {
			*shortest = append(*shortest, line.Cut(columnWidth))
		}
	}
	lines, title := env.Theme.Beside(columns...), h.Title
	if lines = h.scroll.Scroll(lines, frame.Inside().Height); len(lines) > frame.Inside().Height {
		title += "; ↓ has more"
	}
	return box(env, theme.Accent, title, lines, frame)
}

// Hints name its keys.
func (*Help) Hints() [][2]string { return [][2]string{{"esc", "close"}, {"↑ ↓", "scroll"}} }
