package fields

import (
	"bufio"
	"io"
	"slices"
	"strings"
)

// Print writes rows as squeue does, each cut to its columns in silence.
func (l Layout[T]) Print(to io.Writer, rows []T, heading bool) error {
	out := bufio.NewWriterSize(to, 1<<16)
	if heading {
		_, _ = out.Write(l.AppendLine(nil, l.Titles(), "")) // Flush gives any error.
	}
	for _, row := range rows {
		_, _ = out.Write(l.AppendLine(out.AvailableBuffer(), l.Cells(row), ""))
	}
	return out.Flush()
}

// Grid is how sacct and its like print: under a heading and a rule, or with a delimiter and no padding.
type Grid struct {
	NoHeading bool
	// Delimiter is empty for columns of fixed widths. With Trailing, it also ends each line.
	Delimiter string
	Trailing  bool
}

// PrintGrid writes the cells of some rows.
func (l Layout[T]) PrintGrid(to io.Writer, grid Grid, rows [][]string) error {
	out, spaced := bufio.NewWriterSize(to, 1<<16), Layout[T]{Columns: slices.Clone(l.Columns)}
	rule := make([]string, len(l.Columns))
	for i := range spaced.Columns {
		spaced.Columns[i].Suffix, rule[i] = " ", strings.Repeat("-", spaced.Columns[i].Width)
	}
	write := func(cells []string, cutMark string) {
		line := out.AvailableBuffer()
		switch {
		case grid.Delimiter == "":
			line = spaced.AppendLine(line, cells, cutMark)
		case grid.Trailing:
			line = append(line, strings.Join(cells, grid.Delimiter)+grid.Delimiter+"\n"...)
		default:
			line = append(line, strings.Join(cells, grid.Delimiter)+"\n"...)
		}
		_, _ = out.Write(line) // Flush gives any error.
	}
	if !grid.NoHeading {
		write(l.Titles(), "")
	}
	if !grid.NoHeading && grid.Delimiter == "" {
		write(rule, "")
	}
	for _, cells := range rows {
		write(cells, "+")
	}
	return out.Flush()
}

// PrintRows is PrintGrid for rows that are all at hand.
func (l Layout[T]) PrintRows(to io.Writer, grid Grid, rows []T) error {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		cells[i] = l.Cells(row)
	}
	return l.PrintGrid(to, grid, cells)
}
