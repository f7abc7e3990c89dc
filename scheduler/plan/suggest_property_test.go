package plan_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// typed gives the request that `tessel edit` would make of a suggestion's words.
func typed(t *rapid.T, r job.Request, suggestion string) job.Request {
	words := append(strings.Fields(suggestion), "")
	field := job.Field(strings.TrimPrefix(words[1], "--"))
	edit := job.Edit{Fields: []job.Field{field}}
	if words[0] == "with" {
		spec := job.Fields()[slices.IndexFunc(job.Fields(), func(spec *job.FieldSpec) bool { return spec.Name == field })]
		if err := spec.Set(&edit.Values, cmp.Or(words[2], spec.Bare)); err != nil {
			t.Fatalf("%q cannot be typed: %v", suggestion, err)
		}
	}
	return must(edit.On(r))
}

// checkSuggestion edits the job in a copy of the world.
func (w world) checkSuggestion(t *rapid.T, j *job.Job, s job.Suggestion) {
	edited, err := w.admit(typed(t, j.Request, s.Flags))
	if err != nil {
		t.Fatalf("%q is refused: %v", s.Flags, err)
	}
	w.Jobs = slices.Clone(w.Jobs)
	w.applyTo(j.ID, job.Event{Notice: job.Notice{Kind: job.EventEdited}, Request: &edited})
	made := w.plan()
	starts := slices.ContainsFunc(made.Starts, func(start plan.Start) bool { return start.Job.ID.Number == j.ID.Number })
	if starts != s.Now {
		t.Fatalf("job %s (%+v) %s: starts now is %v, and was said to be %v", j.ID, j.Request, s.Flags, starts, s.Now)
	}
	if expected := plan.Explain(w.Snapshot, w.rules, w.now, w.job(j.ID.Number), w.admit).ExpectedStart; !starts && !expected.Equal(s.Start) {
		t.Fatalf("job %s (%+v) %s: it is expected at %v, and was said to be at %v", j.ID, j.Request, s.Flags, expected, s.Start)
	}
}

func TestEverySuggestionIsTrueWhenItIsApplied(t *testing.T) {
	checked := 0
	rapid.Check(t, func(t *rapid.T) {
		s := simulation{drawWorld(t, workload{tightHosts: true}), t, map[job.ID]bool{}}
		s.rules.Queues, s.rules.Limits.GPUsPerUser, s.learns = someQueues(), gpus(6), rapid.Bool().Draw(t, "learns")
		if rapid.Bool().Draw(t, "avoids") {
			s.Avoided = []plan.Avoidance{{Owner: 'a', Node: "n0", Until: noon.Add(job.Day)}}
		}
		if rapid.Bool().Draw(t, "maintenance") {
			must(s.setAside(strings.Fields("n0 0 90m 1h")))
		}
		for range 10 {
			s.arrive()
			s.now = s.now.Add(time.Minute)
			if rapid.IntRange(0, 2).Draw(t, "moves") == 2 {
				s.move()
			}
			s.world.settle()
		}
		for _, j := range s.Jobs {
			if j.State != job.Queued || j.ID.Member || j.Members != nil && len(j.Members.Unstarted) == 0 {
				continue
			}
			for _, suggestion := range plan.Explain(s.Snapshot, s.rules, s.now, j, s.admit).Suggestions {
				s.checkSuggestion(t, j, suggestion)
				checked++
			}
		}
	})
	if checked < 100 {
		t.Errorf("only %d suggestions were made", checked)
	}
}
