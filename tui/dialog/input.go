package dialog

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Input is a line to type. Bubbles' own is not used, since its clipboard package searches PATH as each process starts.
type Input struct {
	// With no Title it is a bare line, which hides little of the screen.
	Title, Prompt, Help string
	// Command, if set, gives the command that the text would make.
	Command func(text string) string
	// Changed, if set, is called at each key, and with "" at Esc.
	Changed func(text string) tea.Cmd
	// Enter gives an error to keep the line open.
	Enter func(text string) (tea.Cmd, error)

	before, after []rune
	fault         error
}

// With puts text in the line.
func (in *Input) With(text string) *Input {
	in.before = []rune(text)
	return in
}

func (in *Input) text() string { return string(in.before) + string(in.after) }

// Update edits as a shell does.
func (in *Input) Update(msg tea.Msg) (tea.Cmd, bool) {
	const longest = 2000
	was, open := in.text(), true
	switch key := keyOf(msg); key {
	case "enter":
		var cmd tea.Cmd
		if in.Enter != nil {
			cmd, in.fault = in.Enter(strings.TrimSpace(was))
		}
		return cmd, in.fault != nil
	case "esc":
		in.before, in.after, open = nil, nil, false
	default:
		if press, isKey := msg.(tea.KeyPressMsg); !in.edit(key) && isKey {
			in.before = append(in.before, []rune(press.Text)...)
		} else if paste, isPaste := msg.(tea.PasteMsg); isPaste {
			in.before = append(in.before, []rune(strings.Join(strings.Fields(paste.Content), " "))...)
		}
		in.before = in.before[:min(len(in.before), longest)]
	}
	if in.text() == was {
		return nil, open
	}
	in.fault = nil
	if in.Changed == nil {
		return nil, open
	}
	return in.Changed(in.text()), open
}

func (in *Input) edit(key string) bool {
	all, at := slices.Concat(in.before, in.after), len(in.before)
	switch key {
	case "left":
		at = max(at-1, 0)
	case "right":
		at = min(at+1, len(all))
	case "home", "ctrl+a":
		at = 0
	case "end", "ctrl+e":
		at = len(all)
	case "backspace", "ctrl+h":
		all, at = slices.Delete(all, max(at-1, 0), at), max(at-1, 0)
	case "delete":
		all = slices.Delete(all, at, min(at+1, len(all)))
	case "ctrl+u":
		all, at = all[at:], 0
	case "ctrl+w":
		kept := strings.TrimRight(string(all[:at]), " ")
		word := len([]rune(kept[:strings.LastIndex(kept, " ")+1]))
		all, at = slices.Delete(all, word, at), word
	default:
		return false
	}
	in.before, in.after = slices.Clone(all[:at]), all[at:]
	return true
}

// View keeps the cursor in sight.
func (in *Input) View(frame pane.Frame) []theme.Line {
	width, before, under := frame.Width-boxMargin, in.before, append(slices.Clone(in.after), ' ')
	for len(before) > 0 && theme.Text(theme.Plain, in.Prompt+string(before)).Width() >= width {
		before = before[max(len(before)-width, 1):]
	}
	line := theme.Text(theme.Accent, in.Prompt).Add(theme.Plain, string(before)).Add(theme.Selected, string(under[:1])).Add(theme.Plain, string(under[1:]))
	if in.Title == "" {
		return []theme.Line{theme.Join(theme.Gap(1), line).Apart(theme.Text(theme.Faint, in.Help+" "), frame.Width)}
	}
	body := append(theme.Wrap(theme.Faint, in.Help, width), line)
	if in.fault != nil {
		body = append(body, theme.Wrap(theme.Bad, in.fault.Error(), width)...)
	} else if in.Command != nil {
		body = append(body, commandLines(in.Command(strings.TrimSpace(in.text())), width)...)
	}
	return box(theme.Accent, in.Title, body, frame)
}

// Hints name its keys.
func (*Input) Hints() [][2]string { return [][2]string{{"enter", "done"}, {"esc", "drop it"}} }
