package theme

import (
	"cmp"

	"github.com/tessel-scheduler/tessel/tui/fit"
)

// Column is a table's heading.
type Column struct {
	Title string
	Right bool
	// Least is how narrow it may get to fit, where 0 is not at all.
	Least int
	// Tone is that of the title, if it is to stand out.
	Tone Tone
}

// Widths gives those at which no cell is cut.
func Widths(columns []Column, rows [][]Line) []int {
	widths := make([]int, len(columns))
	for i, c := range columns {
		widths[i] = fit.Width(c.Title)
		for _, row := range rows {
			widths[i] = max(widths[i], row[i].Width())
		}
	}
	return widths
}

// Table gives the heading and then each row, with columns as wide as their cells where there is room.
func Table(columns []Column, rows [][]Line, width int) []Line {
	widths, heading := Widths(columns, rows), make([]Line, len(columns))
	for i, c := range columns {
		heading[i], widths[i] = Text(cmp.Or(c.Tone, Faint), c.Title), min(widths[i], width)
	}
	fit.Narrow(widths, func(i int) int { return columns[i].Least }, width)
	lines := make([]Line, 0, len(rows)+1)
	for _, row := range append([][]Line{heading}, rows...) {
		line := make(Line, 0, 4*len(row))
		for i, cell := range row {
			cell = cell.Cut(widths[i])
			before, after := min(i, 1)*fit.Gap, widths[i]-cell.Width()
			if columns[i].Right {
				before, after = before+after, 0
			}
			line = append(append(append(line, Gap(before)...), cell...), Gap(after)...)
		}
		lines = append(lines, line)
	}
	return lines
}
