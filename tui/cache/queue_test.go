package cache

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestChangesGiveTheSameQueueAsSortingAfresh(t *testing.T) {
	number := rapid.Map(rapid.IntRange(1, 12), func(n int) job.Number { return job.Number(n) })
	row := rapid.Custom(func(t *rapid.T) link.Row {
		line := &job.Line{ID: job.ID{Number: number.Draw(t, "job")}, State: rapid.SampledFrom(job.States()).Draw(t, "state")}
		return link.Row{Line: line, Place: link.Place(rapid.IntRange(0, 9).Draw(t, "place"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		q, want := NewQueue(), map[job.Number]link.Row{}
		var follower []*link.Row
		for range 20 {
			changes := &link.Changes{Rows: rapid.SliceOfN(row, 0, 4).Draw(t, "rows")}
			for _, one := range changes.Rows {
				want[one.ID.Number] = one
			}
			if numbers := rapid.SliceOfNDistinct(number, 0, 12, rapid.ID).Draw(t, "order"); len(numbers) > 5 {
				changes.Order = &link.QueueOrder{Numbers: numbers, Priorities: make([]job.Points, len(numbers))}
				for i, n := range numbers {
					if one, known := want[n]; known && one.State.Waiting() {
						want[n] = link.Row{Line: one.Line, Place: link.PlaceAt(i)}
					}
				}
			}
			if delta := q.Apply(changes); delta.Reordered {
				follower = q.Rows
			} else {
				follower = Splice(follower, delta.Removed, delta.Added, Compare)
			}
			sorted := slices.SortedFunc(maps.Values(want), func(a, b link.Row) int { return Compare(&a, &b) })
			if !slices.EqualFunc(q.Rows, sorted, func(a *link.Row, b link.Row) bool { return *a == b }) || !slices.Equal(follower, q.Rows) {
				t.Fatalf("got %v, and by its deltas %v; want %v", q.Rows, follower, sorted)
			}
		}
	})
}

func TestOnlyTheLatestEndedJobsAndEventsAreKept(t *testing.T) {
	q, last := NewQueue(), job.Number(3*keptEvents)
	for n := range last {
		id := job.ID{Number: n + 1}
		q.Apply(&link.Changes{Rows: []link.Row{{Line: &job.Line{ID: id, State: job.Succeeded, EndedAt: time.Unix(int64(n), 0)}}}, Events: []job.Notice{{Job: id}}})
	}
	if len(q.Rows) != KeptEnded || len(q.byNumber) != KeptEnded || q.Rows[0].ID.Number != last || len(q.Events) != keptEvents || q.Events[keptEvents-1].Job.Number != last {
		t.Errorf("it has %d rows from %s, and %d events", len(q.Rows), q.Rows[0].ID, len(q.Events))
	}
}

func TestOneCommandOnManyMembersIsOneEvent(t *testing.T) {
	q, notices := NewQueue(), []job.Notice{{Kind: job.EventNodeUp}}
	for index := range 2 * keptEvents {
		notices = append(notices, job.Notice{Kind: job.EventEnded, Job: job.ID{Number: 1, Member: true, Index: job.Index(index)}, By: job.User{Name: "root"}})
	}
	q.Apply(&link.Changes{Events: notices[:10]})
	q.Apply(&link.Changes{Events: notices[10:]})
	if len(q.Events) != 2 || q.Events[1].More != 2*keptEvents-1 {
		t.Errorf("got %d events, of which the last is %+v", len(q.Events), q.Events[len(q.Events)-1])
	}
}
