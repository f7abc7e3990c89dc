// Package fields has the tables of named fields behind other schedulers' format strings, and the two ways to print them.
package fields

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Field is one thing that can be printed of a row.
type Field[T any] struct {
	// Names are in lower case, with spaces between them. Letter is what follows % in a format, or 0.
	Names  string
	Letter byte
	Title  string
	// Width is the usual one. Below 0 it aligns the field to the left.
	Width int
	// Uncut lets a value overrun its column, where a cut one would read as another number.
	Uncut bool
	Value func(T) string
	// Key orders rows by the field. Without it they go by their text.
	Key func(T) int64
	// Needs is what a list of jobs must tell for the field to be known.
	Needs job.Detail
}

// Constant gives a value that is the same for all rows.
func Constant[T any](text string) func(T) string { return func(T) string { return text } }

// Compare orders two rows.
func (f *Field[T]) Compare(a, b T) int {
	if f.Key != nil {
		return cmp.Compare(f.Key(a), f.Key(b))
	}
	textA, textB := f.Value(a), f.Value(b)
	numberA, errA := strconv.ParseFloat(textA, 64)
	numberB, errB := strconv.ParseFloat(textB, 64)
	if errA == nil && errB == nil {
		return cmp.Compare(numberA, numberB)
	}
	return cmp.Compare(textA, textB)
}

// Table is all the fields of one kind of row.
type Table[T any] []*Field[T]

// Named finds a field in any case. A name that is cut short means the first field that it begins.
func (t Table[T]) Named(name string) (*Field[T], error) {
	lower := strings.ToLower(name)
	for _, matches := range []func(string) bool{
		func(own string) bool { return own == lower },
		func(own string) bool { return len(lower) > 1 && strings.HasPrefix(own, lower) },
	} {
		if i := slices.IndexFunc(t, func(f *Field[T]) bool { return slices.ContainsFunc(strings.Fields(f.Names), matches) }); i >= 0 {
			return t[i], nil
		}
	}
	return nil, fmt.Errorf("there is no field %.40q; --helpformat lists them", name)
}

// Lettered finds the field of a letter.
func (t Table[T]) Lettered(letter byte) (*Field[T], error) {
	if i := slices.IndexFunc(t, func(f *Field[T]) bool { return f.Letter == letter }); i >= 0 && letter != 0 {
		return t[i], nil
	}
	return nil, fmt.Errorf("there is no field %%%c; --helpformat lists them", letter)
}

// Help lists the fields, one a line.
func (t Table[T]) Help() string {
	lines := make([]string, len(t))
	for i, f := range t {
		lines[i], _, _ = strings.Cut(f.Names, " ")
		if f.Letter != 0 {
			lines[i] += fmt.Sprintf(" %%%c", f.Letter)
		}
	}
	return strings.Join(lines, "\n")
}

// Order is how to sort rows: by the first of its keys in which they differ.
type Order[T any] []SortKey[T]

// SortKey is one field of an Order.
type SortKey[T any] struct {
	*Field[T]
	Falling bool
}

// ParseOrder reads letters or names with commas between them, each after an optional + or -.
func (t Table[T]) ParseOrder(text string) (order Order[T], err error) {
	for item := range strings.SplitSeq(text, ",") {
		name, key := strings.TrimLeft(item, "+-#"), SortKey[T]{Falling: strings.HasPrefix(item, "-")}
		if len(name) == 1 {
			key.Field, err = t.Lettered(name[0])
		} else {
			key.Field, err = t.Named(name)
		}
		if err != nil {
			return nil, err
		}
		order = append(order, key)
	}
	return order, nil
}

// Sort keeps rows that are alike in the order that they had.
func (o Order[T]) Sort(rows []T) {
	slices.SortStableFunc(rows, func(a, b T) int {
		for _, key := range o {
			if order := key.Compare(a, b); order != 0 && key.Falling {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
}
