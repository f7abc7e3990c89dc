package replay

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// table is a CSV file as a spreadsheet saves it: with any of the usual separators, titles above the
// header, empty rows, and its columns in any order and case.
type table struct {
	textfile.Source
	separator rune
	// columns maps a known name to its position, and width counts them up to the last with a name.
	columns map[string]int
	width   int
	ignored []string
	// short has the lines with fewer cells than the header, and disabled those of rows with a # put before them.
	short, disabled []int
	rows            []row
}

const separators = ",;\t"

type row struct {
	*table
	line  int
	cells []string
	// err is the first thing wrong with a cell.
	err error
}

// readTable finds the header by the known columns, of which one of the needed must be there.
func readTable(source textfile.Source, known, needed []string) (*table, error) {
	var best *table
	var header row
	var failure error
	for _, separator := range separators {
		t := &table{Source: source, separator: separator}
		rows, err := t.split()
		for i, candidate := range rows {
			columns := map[string]int{}
			for position, cell := range candidate.cells {
				if name := columnName(cell); slices.Contains(known, name) {
					columns[name] = position
				}
			}
			// A title can hold a word such as "name" by chance, but hardly two such words.
			if len(columns) > 0 && (best == nil || len(columns) > len(best.columns)) {
				t.columns, t.rows, best, header, failure = columns, rows[i+1:], t, candidate, err
			}
			if len(columns) > 1 {
				break
			}
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%s has no header; its first row should be: %s", source.Name, strings.Join(known, ","))
	}
	if err := errors.Join(failure, best.checkHeader(header, known, needed)); err != nil {
		return nil, err
	}
	// Files that were joined together repeat their header.
	best.rows = slices.DeleteFunc(best.rows, func(r row) bool { return slices.Equal(r.cells, header.cells) })
	return best, nil
}

func columnName(cell string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(cell, "#")))
}

// split gives the rows that hold anything, as far as it can read.
func (t *table) split() (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(t.Text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = t.separator, -1, true, t.separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, fmt.Errorf("%s: %w", t.Name, err)
		}
		line, _ := reader.FieldPos(0)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			rows = append(rows, row{table: t, line: line, cells: cells})
		}
	}
}

func (t *table) checkHeader(header row, known, needed []string) error {
	for position, cell := range header.cells {
		name := columnName(cell)
		if name != "" {
			t.width = position + 1
		}
		if at, isKnown := t.columns[name]; isKnown && at != position {
			return t.ErrorAt(header.line, "there are two columns named %q; keep one", name)
		} else if isKnown || name == "" {
			continue
		}
		// Passing over a misspelt column would give every row a default in silence.
		for _, meant := range known {
			_, present := t.columns[meant]
			near := levenshtein.ComputeDistance(name, meant) <= len(meant)/3 || len(meant) > 2 && strings.Contains(name, meant)
			if !present && near && name != "notes" {
				return t.ErrorAt(header.line, "there is no column %q; name it %q if that is what it holds", cell, meant)
			}
		}
		t.ignored = append(t.ignored, cell)
	}
	if !slices.ContainsFunc(needed, func(name string) bool { _, present := t.columns[name]; return present }) {
		return t.ErrorAt(header.line, "the column %q is missing; the columns are: %s", needed[0], strings.Join(known, ","))
	}
	return nil
}

// each reads every row, and stops at the first that is wrong.
func (t *table) each(read func(*row)) error {
	// Where every row begins with one, as with ids such as #12, the mark disables none.
	marksDisable := slices.ContainsFunc(t.rows, func(r row) bool { return !strings.HasPrefix(r.cells[0], "#") && len(r.cells) > 1 })
	for _, r := range t.rows {
		hasNumber := slices.ContainsFunc(r.cells[1:], func(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789.") == "" })
		switch {
		case !hasNumber && (strings.HasPrefix(r.cells[0], "#") || strings.HasPrefix(r.cells[0], "```")):
			continue // A comment, or the fence of text that was pasted.
		case marksDisable && strings.HasPrefix(r.cells[0], "#") && !isErrorCell(r.cells[0]):
			t.disabled = append(t.disabled, r.line)
			continue
		case len(r.cells) == 1 && t.width > 1 && strings.ContainsAny(r.cells[0], separators):
			return t.ErrorAt(r.line, "the row is all one cell; separate its cells with %q, as in the header", t.separator)
		case slices.ContainsFunc(r.cells, func(cell string) bool {
			return strings.Count(cell, string(t.separator)) >= t.width && strings.Contains(cell, "\n")
		}):
			return t.ErrorAt(r.line, "a quote opens here and is never closed")
		case slices.ContainsFunc(r.cells[min(t.width, len(r.cells)):], func(cell string) bool { return cell != "" }):
			return t.ErrorAt(r.line, "the row has more cells than the header's %d; put quotes around a cell that holds %q", t.width, t.separator)
		}
		read(&r)
		if r.err != nil {
			return t.ErrorAt(r.line, "%w", r.err)
		}
		if len(r.cells) < t.width {
			t.short = append(t.short, r.line)
		}
	}
	return nil
}

// isErrorCell tells what a spreadsheet leaves of a formula that failed.
func isErrorCell(cell string) bool {
	return cell == "#N/A" || strings.HasSuffix(cell, "!") || strings.HasSuffix(cell, "?") || len(cell) > 2 && strings.Trim(cell, "#") == ""
}

func (t *table) notes() (notes []string) {
	if len(t.disabled) > 0 {
		notes = append(notes, fmt.Sprintf("%s: passed over the rows that begin with #, on lines %s", t.Name, job.List(t.disabled)))
	}
	if len(t.ignored) > 0 {
		notes = append(notes, fmt.Sprintf("%s: passed over the columns %s", t.Name, strings.Join(t.ignored, ", ")))
	}
	if len(t.short) > 0 {
		notes = append(notes, fmt.Sprintf("%s: took the defaults for cells that are missing at the end of lines %s", t.Name, job.List(t.short)))
	}
	return notes
}

func (r *row) text(column string) string {
	if position, present := r.columns[column]; present && position < len(r.cells) {
		return r.cells[position]
	}
	return ""
}

func (r *row) fail(column string, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%s: %w", column, err)
	}
}

// cell parses a column's numeral, or gives the default for an empty cell.
func cell[T any](r *row, column string, usual T, parse func(string) (T, error)) T {
	text := r.text(column)
	if text == "" {
		return usual
	}
	text, err := plainNumeral(text, r.separator)
	if err == nil {
		usual, err = parse(text)
	}
	r.fail(column, err)
	return usual
}
