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

// sortValue is a row's value of a field, in the form that orders it.
type sortValue struct {
	key    int64
	number float64
	text   string
}

func (f *Field[T]) sortValue(row T) sortValue {
	if f.Key != nil {
		return sortValue{key: f.Key(row)}
	}
	text := f.Value(row)
	if text != "" && text[0] >= '-' && text[0] <= '9' {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return sortValue{number: number}
		}
	}
	return sortValue{text: text}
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

// appendValues adds what a row is sorted by.
func (o Order[T]) appendValues(values []sortValue, row T) []sortValue {
	for _, key := range o {
		values = append(values, key.sortValue(row))
	}
	return values
}

func (o Order[T]) compare(a, b []sortValue) int {
	for i, key := range o {
		order := cmp.Or(cmp.Compare(a[i].key, b[i].key), cmp.Compare(a[i].text, b[i].text), cmp.Compare(a[i].number, b[i].number))
		if order != 0 && key.Falling {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}
