package job

import (
	"fmt"
	"maps"
	"slices"
)

// Field names a part of a request by the flag of submit that sets it.
type Field string

// Edit changes some fields of a request to those of another.
type Edit struct {
	Fields []Field
	Values Request
}

// WhileRunning reports whether a field can still change once the job has started.
func (f Field) WhileRunning() bool {
	return f == "name" || f == "time" || f == "retries" || f == "no-rerun"
}

// Editable reports whether an Edit can change a field.
func (f Field) Editable() bool {
	_, err := (&Edit{Fields: []Field{f}}).On(Request{})
	return err == nil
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
	// These are ways to ask for the same thing, so a new one replaces the old.
	if e.Sets("gpus") || e.Sets("shards") || e.Sets("mig") {
		r.GPUs, r.Shards, r.MIG = to.GPUs, to.Shards, to.MIG
	}
	// The reverse does not hold: only --no-rerun=false lifts that promise.
	if e.Sets("no-rerun") && to.NoRerun {
		r.Retries, r.RerunIfLost = 0, false
	}
	setters := map[Field]func(){
		"gpus": func() {}, "shards": func() {}, "mig": func() {},
		"gpu-mem": func() { r.GPUMemory = to.GPUMemory }, "isolation": func() { r.Hard = to.Hard },
		"model": func() { r.Models = to.Models }, "on": func() { r.On = to.On }, "not-on": func() { r.NotOn = to.NotOn },
		"cpus": func() { r.CPUs = to.CPUs }, "mem": func() { r.Memory = to.Memory }, "nodes": func() { r.Nodes = to.Nodes },
		"time": func() { r.Time = to.Time }, "begin": func() { r.Begin = to.Begin },
		"name": func() { r.Name = Printable(to.Name) }, "account": func() { r.Account = to.Account },
		"queue": func() { r.Queue, r.Routed, r.QOS = to.Queue, false, to.QOS }, "qos": func() { r.QOS = to.QOS },
		"grace": func() { r.Grace = to.Grace }, "signal": func() { r.Warning = to.Warning },
		"preemptible": func() { r.Preemptible = to.Preemptible }, "retries": func() { r.Retries = to.Retries },
		"exclusive": func() { r.Exclusive = to.Exclusive }, "each-node": func() { r.EachNode = to.EachNode },
		"throttle": func() { r.Array.Throttle = to.Array.Throttle }, "rerun-if-lost": func() { r.RerunIfLost = to.RerunIfLost },
		"no-rerun": func() { r.NoRerun = to.NoRerun },
	}
	for _, on := range Conditions() {
		setters[Field(on.Flag())] = func() { r.After, r.Origin.Singleton = to.After, false }
	}
	for _, field := range e.Fields {
		if setters[field] == nil {
			return r, fmt.Errorf("--%.40s cannot be edited; submit the job again", field)
		}
		setters[field]()
	}
	return r, nil
}

// Revisions counts the edits of each field of an array. A member has the counts that it has caught up with, so one
// that runs again takes the edits that it missed, and keeps its own.
type Revisions map[Field]int

// After gives the counts once an edit is made.
func (r Revisions) After(edit *Edit) Revisions {
	counts := Revisions{}
	maps.Copy(counts, r)
	for _, field := range edit.Fields {
		if field != "throttle" { // A member has none.
			counts[field]++
		}
	}
	return counts
}

// Since lists the fields that were edited after some earlier counts.
func (r Revisions) Since(earlier Revisions) []Field {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(field Field) bool { return r[field] == earlier[field] })
}
