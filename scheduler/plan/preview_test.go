package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

func TestPreviewShowsWhoseStartMoves(t *testing.T) {
	w := newWorld("n=1xT4")
	w.rules.Reservations = 1
	w.play(t, "-g 1 -t 1h; -g 1 -t 2h; -g 1 -t 3h; -g 1 -t 1h")
	before := w.Snapshot
	w.Jobs = slices.Clone(w.Jobs)
	w.apply(3, job.Event{Notice: job.Notice{Kind: job.EventMoved}, Place: &job.Place{Given: 5}})
	var got []string
	for _, e := range plan.Preview(before, w.Snapshot, w.rules, w.rules, w.now).Effects {
		tell := func(p rank.Prospect) string { return fmt.Sprint(p.Position, "@", p.Start.Sub(noon).Hours()) }
		got = append(got, fmt.Sprintf("%s: %s to %s", e.Job, tell(e.Before), tell(e.After)))
	}
	if want := []string{"3: 2@3 to 1@1", "2: 1@1 to 2@4"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}
