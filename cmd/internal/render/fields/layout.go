package fields

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// maxWidth keeps a slip in a format from taking gigabytes.
const maxWidth = 8192

// Column is a field as one format prints it. With a Width of 0 it is neither padded nor cut.
type Column[T any] struct {
	*Field[T]
	Width  int
	Right  bool
	Suffix string
}

// Layout is the columns of a format, after some text that begins each line.
type Layout[T any] struct {
	Prefix  string
	Columns []Column[T]
}

// ParseWidth takes digits, or none for 0.
func ParseWidth(digits string) (int, error) {
	width, err := strconv.Atoi(cmp.Or(digits, "0"))
	if err != nil || width < 0 || width > maxWidth {
		return 0, errors.New("a field's width must be a number up to 8192")
	}
	return width, nil
}

// ParseLetters reads a format such as "%.18i %j", in which a dot aligns a field to the right.
func (t Table[T]) ParseLetters(format string) (layout Layout[T], err error) {
	if format == "%all" {
		return t.allLetters(), nil
	}
	specs := regexp.MustCompile(`%(\.?)(-?\d*)([^%]?)`)
	spans := append(specs.FindAllStringSubmatchIndex(format, -1), []int{len(format)})
	layout.Prefix = format[:spans[0][0]]
	for i, span := range spans[:len(spans)-1] {
		if span[6] == span[7] { // As in Slurm, a % that names no field prints nothing.
			continue
		}
		column := Column[T]{Right: span[3] > span[2], Suffix: format[span[1]:spans[i+1][0]]}
		if column.Field, err = t.Lettered(format[span[6]]); err != nil {
			return layout, err
		}
		if column.Width, err = ParseWidth(strings.TrimPrefix(format[span[4]:span[5]], "-")); err != nil {
			return layout, err
		}
		layout.Columns = append(layout.Columns, column)
	}
	return layout, nil
}

func (t Table[T]) allLetters() (layout Layout[T]) {
	for _, letter := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		if field, err := t.Lettered(letter); err == nil {
			layout.Columns = append(layout.Columns, Column[T]{Field: field, Suffix: "|"})
		}
	}
	layout.Columns[len(layout.Columns)-1].Suffix = ""
	return layout
}

// ParseNames reads a format such as "JobID:.10,Name:|", in which a field is 20 wide unless a colon follows it.
func (t Table[T]) ParseNames(format string) (layout Layout[T], err error) {
	for item := range strings.SplitSeq(format, ",") {
		name, rest, sized := strings.Cut(item, ":")
		if name == "" {
			continue
		}
		column := Column[T]{Width: 20}
		if column.Field, err = t.Named(strings.TrimSpace(name)); err != nil {
			return layout, err
		}
		if sized {
			rest, column.Right = strings.CutPrefix(rest, ".")
			column.Suffix = strings.TrimLeft(rest, "0123456789")
			if column.Width, err = ParseWidth(strings.TrimSuffix(rest, column.Suffix)); err != nil {
				return layout, err
			}
		}
		layout.Columns = append(layout.Columns, column)
	}
	return layout, nil
}

// ParseGrid reads a format such as "JobID,JobName%-30", in which each field has its usual width unless one follows it.
func (t Table[T]) ParseGrid(format string) (layout Layout[T], err error) {
	for _, item := range strings.FieldsFunc(format, func(c rune) bool { return c == ',' || c == ' ' }) {
		name, size, sized := strings.Cut(item, "%")
		if strings.EqualFold(name, "all") {
			for _, field := range t {
				layout.Columns = append(layout.Columns, field.Column())
			}
			continue
		}
		field, err := t.Named(name)
		if err != nil {
			return layout, err
		}
		column := field.Column()
		if sized && size != "" {
			digits, left := strings.CutPrefix(size, "-")
			column.Right = !left
			if column.Width, err = ParseWidth(digits); err != nil {
				return layout, err
			}
		}
		layout.Columns = append(layout.Columns, column)
	}
	return layout, nil
}

// Column gives the field at its usual width.
func (f *Field[T]) Column() Column[T] {
	return Column[T]{Field: f, Width: max(f.Width, -f.Width), Right: f.Width > 0}
}

// Needs adds up what the columns need, and some further fields.
func (l Layout[T]) Needs(order Order[T]) job.Detail {
	all := job.Detail{Brief: true}
	add := func(f *Field[T]) {
		all = job.Detail{Brief: all.Brief && f.Needs.Brief, Files: all.Files || f.Needs.Files, Usage: all.Usage || f.Needs.Usage}
	}
	for _, column := range l.Columns {
		add(column.Field)
	}
	for _, key := range order {
		add(key.Field)
	}
	return all
}

// Cells gives a row's values, with no control characters.
func (l Layout[T]) Cells(row T) []string {
	return l.appendCells(make([]string, 0, len(l.Columns)), row)
}

func (l Layout[T]) appendCells(cells []string, row T) []string {
	for _, column := range l.Columns {
		cells = append(cells, job.Printable(column.Value(row)))
	}
	return cells
}

// Titles are the cells of the heading.
func (l Layout[T]) Titles() []string {
	titles := make([]string, len(l.Columns))
	for i, column := range l.Columns {
		titles[i] = column.Title
	}
	return titles
}

// AppendLine lays out one line. What is too long for its column is cut, and then ends in the mark.
func (l Layout[T]) AppendLine(line []byte, cells []string, cutMark string) []byte {
	line = append(line, l.Prefix...)
	for i, column := range l.Columns {
		text := cells[i]
		padding := column.Width - utf8.RuneCountInString(text)
		if padding < 0 && column.Width > 0 && (!column.Uncut || text == column.Title) {
			text = string([]rune(text)[:column.Width-len(cutMark)]) + cutMark
		}
		if !column.Right {
			line = append(line, text...)
		}
		for range padding {
			line = append(line, ' ')
		}
		if column.Right {
			line = append(line, text...)
		}
		line = append(line, column.Suffix...)
	}
	return append(line, '\n')
}
