package queue

import (
	"fmt"
	"math"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// logReader is a place in a log, and a search of it.
type logReader struct {
	// back counts lines from the end, and page is how many rows were drawn last.
	back, page int
	sought     string
	// match is the number of the line that was found last. It is the nth of so many.
	match, nth, of int
}

func (d *detail) logBindings() []pane.Binding {
	r := &d.reader
	by := func(lines func() int) func() tea.Cmd { return pane.Just(func() { r.back = max(r.back+lines(), 0) }) }
	return append(pane.Group("Search",
		pane.Bind("/", "search", "search the log", func() tea.Cmd {
			return (&dialog.Input{Prompt: "/", Help: "text to find, from the end", Changed: func(text string) tea.Cmd {
				r.sought, r.match = text, math.MaxInt
				d.findNext(-1)
				return nil
			}}).Ask(d.env, "")
		}),
		pane.Bind("n", "older match", "the match before", pane.Just(func() { d.findNext(-1) })),
		pane.Bind("N", "newer", "the match after", pane.Just(func() { d.findNext(1) })),
	), pane.Group(pane.Moving,
		pane.Bind("↑ k", "", "up", by(func() int { return 1 }), "up", "k"),
		pane.Bind("↓ j", "", "down", by(func() int { return -1 }), "down", "j"),
		pane.Bind("pgup", "", "a page up", by(func() int { return r.page }), "pgup", "ctrl+u", "ctrl+b"),
		pane.Bind("pgdn", "", "a page down", by(func() int { return -r.page }), "pgdown", "ctrl+d", "ctrl+f"),
		pane.Bind("g", "", "to the oldest line kept", by(func() int { return keptLines }), "home", "g"),
		pane.Bind("G", "follow", "follow the end", by(func() int { return -r.back }), "end", "G"),
	)...)
}

// findNext goes to the next match in a direction, and from the last one to the first.
func (d *detail) findNext(direction int) {
	const linesAfter = 2
	r := &d.reader
	if r.of = 0; r.sought == "" || d.subject == nil || d.log == nil {
		return
	}
	matches, last := d.log.matches(r.sought)
	if len(matches) == 0 {
		return
	}
	at, found := slices.BinarySearch(matches, r.match)
	if found || direction < 0 {
		at += direction
	}
	at = (at + len(matches)) % len(matches)
	r.match, r.nth, r.of, r.back = matches[at], at+1, len(matches), max(last-matches[at]-linesAfter, 0)
}

func (d *detail) viewLog(row *link.Row, frame pane.Frame) []theme.Line {
	fold := func(line theme.Line) []theme.Line { return theme.Indent(theme.Gap(1), line.Fold(frame.Width-1)) }
	r, lines, title := &d.reader, d.logLines(frame.Height-1, fold), d.title(row, frame.Width/3)
	switch {
	case r.sought == "":
		title = title.Add(theme.Faint, "  $ tessel logs -f "+row.ID.Word())
	case r.of == 0:
		title = title.Add(theme.Bad, "  /"+r.sought+" is not found")
	default:
		title = title.Add(theme.Accent, fmt.Sprintf("  /%s %d of %d", r.sought, r.nth, r.of))
	}
	if r.back > 0 {
		title = title.Add(theme.Waiting, fmt.Sprintf("  %s more below", job.Count(r.back, "line")))
	}
	if row.Array {
		lines = []theme.Line{theme.Text(theme.Faint, " Each member has its own log. In the list, → shows them.")}
	}
	return append([]theme.Line{theme.Rule(title, frame.Width)}, lines...)
}

// cut gives a line of a log one row, where rows are few.
func cut(line theme.Line) []theme.Line { return []theme.Line{theme.Join(theme.Gap(1), line)} }

func (d *detail) logLines(height int, draw func(theme.Line) []theme.Line) []theme.Line {
	d.reader.page = height
	if d.subject == nil || d.log == nil {
		return []theme.Line{theme.Text(theme.Faint, " There is no output yet.")}
	}
	lines, back, err := d.log.view(height, d.reader.back, d.reader.sought, draw)
	d.reader.back = back
	if err != nil {
		lines = append(lines, draw(theme.Text(theme.Faint, err.Error()))...)
		lines = lines[max(len(lines)-height, 0):]
	}
	return lines
}
