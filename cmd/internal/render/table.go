package render

import (
	"bufio"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/tui/fit"
)

// column is a table's heading.
type column struct {
	title string
	right bool
	// least is how narrow it may get to fit the screen. With 0 it is never cut.
	least int
}

// cell holds text that is already safe to print.
type cell struct {
	text string
	tone tone
}

func (s *Screen) table(columns []column, rows [][]cell) error {
	widths := s.fit(columns, rows)
	titles := make([]cell, len(columns))
	for i, c := range columns {
		titles[i] = cell{c.title, heading}
	}
	rows = append([][]cell{titles}, rows...)
	out := bufio.NewWriterSize(s.Out, 1<<16)
	for _, row := range rows {
		// Spaces are held back until text follows, so that no line ends in them.
		spaces := 0
		for i, c := range row {
			if fit.Width(c.text) > widths[i] {
				c.text = ansi.Truncate(c.text, widths[i], "…")
			}
			padding := widths[i] - fit.Width(c.text)
			if columns[i].right {
				spaces, padding = spaces+padding, 0
			}
			if c.text != "" {
				_, _ = out.WriteString(strings.Repeat(" ", spaces)) // Flush reports any failure.
				_, _ = out.WriteString(s.paint(c.tone, c.text))
				spaces = 0
			}
			spaces += padding + fit.Gap
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

func (s *Screen) fit(columns []column, rows [][]cell) []int {
	widths := make([]int, len(columns))
	for i, c := range columns {
		widths[i] = fit.Width(c.title)
	}
	for _, row := range rows {
		for i := range columns {
			widths[i] = max(widths[i], fit.Width(row[i].text))
		}
	}
	if s.Width > 0 {
		fit.Narrow(widths, func(i int) int { return columns[i].least }, s.Width)
	}
	return widths
}

// overflows reports whether a table is wider than the screen even with its columns at their narrowest.
func (s *Screen) overflows(columns []column, rows [][]cell) bool {
	return s.Width > 0 && fit.Total(s.fit(columns, rows)) > s.Width
}
