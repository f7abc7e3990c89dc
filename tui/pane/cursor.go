package pane

import (
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Cursor is a place in a list, and the part of the list that is in view.
type Cursor struct {
	At, Count int
	top, page int
}

// Move keeps it within the list.
func (c *Cursor) Move(by int) { c.At = max(min(c.At+by, c.Count-1), 0) }

// Resize takes a list of a new length, and a place in it.
func (c *Cursor) Resize(count, at int) {
	c.Count, c.At = count, at
	c.Move(0)
}

// Window scrolls no more than it takes to keep the cursor in view, and gives the rows to draw.
func (c *Cursor) Window(height int) (from, to int) {
	c.page = max(height, 1)
	c.top = max(min(max(c.top, c.At-c.page+1), c.At, c.Count-c.page), 0)
	return c.top, min(c.top+max(height, 0), c.Count)
}

// Scroll is Window for text, in which the cursor is the first row.
func (c *Cursor) Scroll(lines []theme.Line, height int) []theme.Line {
	c.page = max(height, 1)
	c.Resize(max(len(lines)-height, 0)+1, c.At)
	return lines[min(c.At, len(lines)):]
}

// Click takes a row of the window, and reports whether the list has one there.
func (c *Cursor) Click(row int) bool {
	if row < 0 || row >= c.page || c.top+row >= c.Count {
		return false
	}
	c.At = c.top + row
	return true
}

// Moving is the group of the keys that move a cursor.
const Moving = "Move"

// Bindings move it, and then call moved if that is not nil.
func (c *Cursor) Bindings(moved func() tea.Cmd) []Binding {
	by := func(rows func() int) func() tea.Cmd {
		return func() tea.Cmd {
			c.Move(rows())
			if moved == nil {
				return nil
			}
			return moved()
		}
	}
	return Group(Moving,
		Bind("↑ k", "", "up", by(func() int { return -1 }), "up", "k"),
		Bind("↓ j", "", "down", by(func() int { return 1 }), "down", "j"),
		Bind("pgup", "", "a page up", by(func() int { return -c.page }), "pgup", "ctrl+u", "ctrl+b"),
		Bind("pgdn", "", "a page down", by(func() int { return c.page }), "pgdown", "ctrl+d", "ctrl+f"),
		Bind("g", "", "to the first row", by(func() int { return -c.Count }), "home", "g"),
		Bind("G", "", "to the last row", by(func() int { return c.Count }), "end", "G"),
	)
}

// Gutter shows the cursor and a mark in a way that needs no colour.
func Gutter(selected, marked bool) theme.Line {
	pointer, mark := " ", " "
	if selected {
		pointer = "▸"
	}
	if marked {
		mark = "✓"
	}
	return theme.Text(theme.Accent, pointer+mark)
}

// Row puts a gutter before a line, and a bar across it if it is selected.
func Row(line theme.Line, selected, marked bool, width int) theme.Line {
	line = theme.Join(Gutter(selected, marked), line)
	if selected {
		return line.Left(width).In(theme.Selected)
	}
	return line
}
