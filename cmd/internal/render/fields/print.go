package fields

import (
	"bufio"
	"io"
	"slices"
	"strings"
)

// Sheet gathers rows as squeue prints them, each cut to its columns in silence. It keeps only their text, and what they are sorted by.
type Sheet[T any] struct {
	Layout Layout[T]
	Order  Order[T]

	lines  [][]byte
	values []sortValue
	// cells and text are used for one row after another, which spares most allocations.
	cells []string
	text  []byte
}

// Add takes the next row.
func (s *Sheet[T]) Add(row T) {
	if cap(s.text)-len(s.text) < 1<<10 {
		s.text = make([]byte, 0, 1<<16)
	}
	start := len(s.text)
	s.cells = s.Layout.appendCells(s.cells[:0], row)
	s.text = s.Layout.AppendLine(s.text, s.cells, "")
	s.lines, s.values = append(s.lines, s.text[start:]), s.Order.appendValues(s.values, row)
}

// Print keeps rows that are alike in the order that they came in.
func (s *Sheet[T]) Print(to io.Writer, heading bool) error {
	places := make([]int, len(s.lines))
	for i := range places {
		places[i] = i
	}
	slices.SortStableFunc(places, func(a, b int) int { return s.Order.compare(s.values[a*len(s.Order):], s.values[b*len(s.Order):]) })
	out := bufio.NewWriterSize(to, 1<<16)
	if heading {
		_, _ = out.Write(s.Layout.AppendLine(nil, s.Layout.Titles(), "")) // Flush gives any error.
	}
	for _, place := range places {
		_, _ = out.Write(s.lines[place])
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
