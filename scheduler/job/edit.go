package job

import (
	"fmt"
	"maps"
	"slices"
)

// Edit changes some fields of a request to those of another.
type Edit struct {
	Fields []Field
	Values Request
	// Frames narrow the members that are requeued to those frames.
	Frames []Range
}

// Sets reports whether the edit names a field.
func (e *Edit) Sets(field Field) bool { return slices.Contains(e.Fields, field) }

// SetsDependencies reports whether the edit replaces them.
func (e *Edit) SetsDependencies() bool {
	return slices.ContainsFunc(Conditions(), func(on Condition) bool { return e.Sets(Field(on.Flag())) })
}

// On gives the request as edited.
func (e *Edit) On(r Request) (Request, error) {
	to := &e.Values
	if e.resizes() {
		r.Fix(e.Fields...)
	}
	// These are ways to ask for the same thing, so a new one replaces the old.
	if e.Sets(FieldGPUs) || e.Sets(FieldShards) || e.Sets(FieldMIG) {
		r.GPUs, r.Shards, r.MIG = to.GPUs, to.Shards, to.MIG
	}
	// The reverse does not hold: only --no-rerun=false lifts that promise.
	if e.Sets(FieldNoRerun) && to.NoRerun {
		r.Retries, r.RerunIfLost, r.TimeoutRequeues = 0, false, 0
	}
	for _, field := range e.Fields {
		if !field.Editable() {
			return r, fmt.Errorf("--%.40s cannot be edited; submit the job again", field)
		}
		fieldsByName[field].copy(&r, to)
	}
	if to.Flexible() && !to.Sizes[0].equals(to.Sizes[0].without(e.Fields)) {
		r.SetSizes(to.Sizes)
		r.Origin.Range = to.Origin.Range
	}
	return r, nil
}

func (e *Edit) resizes() bool {
	return slices.ContainsFunc([]Field{FieldNodes, FieldGPUs, FieldShards, FieldMIG, FieldCPUs, FieldMemory}, e.Sets)
}

// Revisions counts the edits of each field of an array. A member has the counts that it has caught up with, so one
// that runs again takes the edits that it missed, and keeps its own.
type Revisions map[Field]int

// After gives the counts once an edit is made.
func (r Revisions) After(edit *Edit) Revisions {
	counts := Revisions{}
	maps.Copy(counts, r)
	for _, field := range edit.Fields {
		if field != FieldThrottle { // A member has none.
			counts[field]++
		}
	}
	return counts
}

// Since lists the fields that were edited after some earlier counts.
func (r Revisions) Since(earlier Revisions) []Field {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(field Field) bool { return r[field] == earlier[field] })
}
