package dialog

import (
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// field is a line of text that is being edited.
type field struct{ textinput.Model }

func newField(text string) *field {
	const longest = 2000
	f := &field{textinput.New()}
	f.CharLimit = longest
	f.KeyMap.Paste.SetEnabled(false) // It would read the clipboard of the machine, and not that of the user's terminal.
	f.SetValue(text)
	f.Focus()
	return f
}

// edit reports whether a message has changed the text.
func (f *field) edit(msg tea.Msg) bool {
	before := f.Value()
	f.Model, _ = f.Update(msg) // Its only commands make the cursor blink.
	return f.Value() != before
}

func (f *field) line(look *theme.Theme, prompt string, width int) theme.Line {
	f.Prompt = prompt
	f.SetStyles(textinput.Styles{Focused: textinput.StyleState{Prompt: look.Style(theme.Accent)}})
	f.SetVirtualCursor(!look.Bare)
	f.SetWidth(max(width-len(prompt)-1, 1))
	f.SetCursor(f.Position()) // That scrolls it to its new width.
	return theme.Drawn(f.View())[0]
}

// Input asks for a line of text.
type Input struct {
	// With no Title it is a bare line, which hides little of the screen.
	Title, Prompt, Help string
	// Command, if set, gives the command that the text would make.
	Command func(text string) string
	// Changed, if set, is called at each key, and with "" at Esc.
	Changed func(text string) tea.Cmd
	// Enter gives an error to keep the line open.
	Enter func(text string) (tea.Cmd, error)

	field *field
	fault error
}

// Ask opens it with some text in the line.
func (in *Input) Ask(env *pane.Env, text string) tea.Cmd {
	in.field = newField(text)
	env.Open(in)
	return nil
}

// Update edits as a shell does.
func (in *Input) Update(msg tea.Msg) (cmd tea.Cmd, open bool) {
	switch keyOf(msg) {
	case "enter":
		if in.Enter != nil {
			cmd, in.fault = in.Enter(strings.TrimSpace(in.field.Value()))
		}
		return cmd, in.fault != nil
	case "esc":
		in.field.Reset()
	default:
		if open = true; !in.field.edit(msg) {
			return nil, true
		}
	}
	if in.fault = nil; in.Changed != nil {
		cmd = in.Changed(in.field.Value())
	}
	return cmd, open
}

// View shows the line, with what is wrong with it or the command that it makes.
func (in *Input) View(env *pane.Env, frame pane.Frame) []theme.Line {
	width := frame.Inside().Width
	if in.Title == "" {
		return []theme.Line{theme.Join(theme.Gap(1), in.field.line(env.Theme, in.Prompt, width*2/5)).Apart(theme.Text(theme.Faint, in.Help+" "), frame.Width)}
	}
	body := append(theme.Wrap(theme.Faint, in.Help, width), in.field.line(env.Theme, in.Prompt, width))
	if in.fault != nil {
		body = append(body, theme.Wrap(theme.Bad, in.fault.Error(), width)...)
	} else if in.Command != nil {
		body = append(body, commandLines(in.Command(strings.TrimSpace(in.field.Value())), width)...)
	}
	return box(env, theme.Accent, in.Title, body, frame)
}

// Hints name its keys.
func (*Input) Hints() [][2]string { return [][2]string{{"enter", "done"}, {"esc", "drop it"}} }
