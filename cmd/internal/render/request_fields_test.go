package render

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// These tests go through every field of job.Request, so that one that is added and forgotten somewhere fails them.
// Package wire has the same for the API.

// eachField gives a request with only one field set, for each field, under a name such as Array.Chunk.
func eachField(t *testing.T) map[string]job.Request {
	t.Helper()
	requests := map[string]job.Request{}
	var request job.Request
	var visit func(value reflect.Value, path string)
	visit = func(value reflect.Value, path string) {
		for field, inner := range value.Fields() {
			if !field.Anonymous && field.Tag.Get("json") == "" {
				t.Errorf("Request.%s%s has no json tag; give it one, since a stored name must outlast a rename", path, field.Name)
			}
			if inner.Kind() == reflect.Struct && inner.Type() != reflect.TypeFor[time.Time]() {
				visit(inner, path+field.Name+".")
				continue
			}
			makeNonZero(t, inner)
			requests[path+field.Name] = request
			inner.SetZero()
		}
	}
	visit(reflect.ValueOf(&request).Elem(), "")
	return requests
}

func makeNonZero(t *testing.T, value reflect.Value) {
	t.Helper()
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(1_800_000_000, 0).UTC()))
	case value.Type() == reflect.TypeFor[[]job.Range]():
		array, _ := job.ParseArray("1-3")
		value.Set(reflect.ValueOf(array.Ranges))
	case value.Type() == reflect.TypeFor[[]job.Dependency]():
		value.Set(reflect.ValueOf([]job.Dependency{{Job: job.ID{Number: 1}, On: job.OnAny}}))
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		makeNonZero(t, value.Index(0))
	case value.Kind() == reflect.Struct:
		makeNonZero(t, value.Field(0))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String:
		value.SetString("x")
	case value.CanInt():
		value.SetInt(2)
	default:
		t.Fatalf("the test cannot fill a %s; add a case for it", value.Type())
	}
}

// checkFields fails for a field that is not kept and has no excuse, and for an excuse that is not needed.
func checkFields(t *testing.T, remedy string, excuses map[string]string, kept func(job.Request) bool) {
	t.Helper()
	requests := eachField(t)
	for name, request := range requests {
		if excuses[name] == "" && !kept(request) {
			t.Errorf("Request.%s is left out; %s, or give the reason in this test", name, remedy)
		}
	}
	for name := range excuses {
		if request, exists := requests[name]; !exists || kept(request) {
			t.Errorf("Request.%s needs no excuse; take it out of this test", name)
		}
	}
}

const (
	settledAtSubmission = "the controller turns it into other fields at submission"
	fromDialect         = "it only serves the dialect of the job's script"
)

// The stored form is also what two submissions with one key are compared by. Those that it lacks are in digestOf.
func TestEveryRequestFieldIsStoredAndComparedForKeys(t *testing.T) {
	checkFields(t, "give it a json tag", map[string]string{
		"Origin.Resources": settledAtSubmission,
		"Origin.Features":  settledAtSubmission, "Origin.Packs": settledAtSubmission, "Origin.Range": settledAtSubmission,
		"Origin.Spreads.CPUs": settledAtSubmission, "Origin.Spreads.GPUs": settledAtSubmission, "Origin.Spreads.Memory": settledAtSubmission,
		"Origin.AllGPUs": settledAtSubmission, "Origin.AfterNames": settledAtSubmission,
	}, func(request job.Request) bool {
		var loaded job.Request
		stored, err := json.Marshal(request)
		return err == nil && json.Unmarshal(stored, &loaded) == nil && reflect.DeepEqual(loaded, request)
	})
}

func TestEveryRequestFieldCanBeEdited(t *testing.T) {
	all := []job.Field{job.FieldName, job.FieldQueue}
	for _, spec := range job.Fields() {
		all = append(all, spec.Name)
	}
	const makesMembers = "it decides which members there are"
	checkFields(t, "add it to requestFields", map[string]string{
		"NeedsRuntime": "it follows from the image", "Routed": "the site's rules set it", "Now": "it is about the moment of submission", "Interactive": "it needs a client that waits",
		"Array.Ranges": makesMembers, "Array.Chunk": makesMembers, "Array.Order": makesMembers, "Sizes": "they come with the amounts in which they differ",
		"Origin.Dialects": fromDialect, "Origin.Slots": fromDialect, "Origin.Queue": fromDialect, "Origin.Singleton": fromDialect,
		"Origin.Features": settledAtSubmission, "Origin.Packs": settledAtSubmission, "Origin.Range": settledAtSubmission,
		"Origin.Spreads.CPUs": settledAtSubmission, "Origin.Spreads.GPUs": settledAtSubmission, "Origin.Spreads.Memory": settledAtSubmission,
		"Origin.AllGPUs": settledAtSubmission, "Origin.AfterNames": settledAtSubmission,
	}, func(request job.Request) bool {
		edited, err := (&job.Edit{Fields: all, Values: request}).On(job.Request{})
		return err == nil && reflect.DeepEqual(edited, request)
	})
}

func TestEveryRequestFieldIsInJSON(t *testing.T) {
	checkFields(t, "add it to both requestJSON and requestOf", map[string]string{
		"Routed": "the queue is shown, however it was chosen", "Now": "it is about the moment of submission",
		"Origin.Resources": settledAtSubmission, "Array.Order": "it shows in the order of the ranges",
		"Origin.Dialects": fromDialect, "Origin.Slots": fromDialect, "Origin.Queue": fromDialect, "Origin.Singleton": fromDialect,
		"Origin.Features": settledAtSubmission, "Origin.Packs": settledAtSubmission, "Origin.Range": settledAtSubmission,
		"Origin.Spreads.CPUs": settledAtSubmission, "Origin.Spreads.GPUs": settledAtSubmission, "Origin.Spreads.Memory": settledAtSubmission,
		"Origin.AllGPUs": settledAtSubmission, "Origin.AfterNames": settledAtSubmission,
	}, func(request job.Request) bool {
		return !reflect.DeepEqual(requestOf(&request), requestOf(&job.Request{}))
	})
}
