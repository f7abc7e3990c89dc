package state

import (
	"iter"
	"maps"
	"slices"
)

// UndoLog has the inverse of each change that the open transaction made in place.
type UndoLog struct{ inverses []func() }

func (u *UndoLog) record(inverse func()) { u.inverses = append(u.inverses, inverse) }

func (u *UndoLog) revert() {
	for _, inverse := range slices.Backward(u.inverses) {
		inverse()
	}
	u.discard()
}

func (u *UndoLog) discard() { u.inverses = nil }

// Map is a map whose changes are undone if their transaction fails. A value must not be changed once it is set.
type Map[K comparable, V any] struct {
	entries map[K]V
	undo    *UndoLog
}

// NewMap makes an empty Map that takes part in the transactions of a state.
func NewMap[K comparable, V any](of *State) Map[K, V] { return Map[K, V]{map[K]V{}, &of.undo} }

// Get gives the zero value for a key that is not set.
func (m Map[K, V]) Get(key K) V { return m.entries[key] }

// Has reports whether a key is set.
func (m Map[K, V]) Has(key K) bool {
	_, found := m.entries[key]
	return found
}

// All gives the entries in no order. The caller may delete them as it goes.
func (m Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.entries) }

// Set adds or replaces an entry.
func (m Map[K, V]) Set(key K, value V) {
	m.recordInverse(key)
	m.entries[key] = value
}

// Delete does nothing for a key that is not set.
func (m Map[K, V]) Delete(key K) {
	if m.Has(key) {
		m.recordInverse(key)
		delete(m.entries, key)
	}
}

func (m Map[K, V]) recordInverse(key K) {
	if before, found := m.entries[key]; found {
		m.undo.record(func() { m.entries[key] = before })
	} else {
		m.undo.record(func() { delete(m.entries, key) })
	}
}

// Value is a variable whose changes are undone if their transaction fails.
type Value[T any] struct {
	value T
	undo  *UndoLog
}

// NewValue makes a zero Value that takes part in the transactions of a state.
func NewValue[T any](of *State) *Value[T] { return &Value[T]{undo: &of.undo} }

// Get gives the value.
func (v *Value[T]) Get() T { return v.value }

// Set replaces the value.
func (v *Value[T]) Set(value T) {
	before := v.value
	v.undo.record(func() { v.value = before })
	v.value = value
}
