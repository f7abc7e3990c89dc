package feed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// site is a source whose jobs all wait, for a reason that the test chooses.
type site struct {
	jobs   []*job.Job
	reason string
}

func (s *site) Jobs() []*job.Job                       { return s.jobs }
func (*site) Events(context.Context, int) []job.Notice { return nil }
func (*site) TakePlan() *link.Overview                 { return &link.Overview{} }
func (*site) Ranker() *rank.Ranker {
	return rank.New(rank.Past{}, nil, new(policy.Default()), time.Unix(0, 0))
}
func (s *site) Line(j *job.Job) job.Line { return job.Line{ID: j.ID, State: j.State, Why: s.reason} }

func jobOf(number int, state job.State) *job.Job {
	return &job.Job{ID: job.ID{Number: job.Number(number)}, State: state, SubmittedAt: time.Unix(int64(number), 0)}
}

// loaded gives a feed that the test steps itself.
func loaded(t *testing.T, jobs int) (*Feed, *site) {
	s := &site{reason: "first"}
	for n := range jobs {
		s.jobs = append(s.jobs, jobOf(n+1, job.Queued))
	}
	f := New(s)
	f.load(t.Context())
	return f, s
}

func (f *Feed) stepWith(news News) *link.Changes {
	f.Tell(news)
	f.step()
	return f.log.messages[len(f.log.messages)-1]
}

func TestReaderThatFallsBehindGetsANewSnapshotAndIsKeptNothing(t *testing.T) {
	const jobs, cancelled = 3 * pageRows, 3 * logMessages
	f, _ := loaded(t, jobs)
	live, snapshots, errDone := map[job.Number]bool{}, 0, errors.New("done")
	err := f.Watch(t.Context(), func(changes *link.Changes) error {
		if changes.BeginsSnapshot {
			clear(live)
			snapshots++
		}
		for _, row := range changes.Rows {
			live[row.ID.Number] = true
		}
		for n := 0; changes.EndsSnapshot && snapshots == 1 && n < cancelled; n++ { // The reader is stuck meanwhile.
			f.stepWith(News{Jobs: []*job.Job{jobOf(n+1, job.Cancelled)}})
		}
		if changes.EndsSnapshot && snapshots == 2 {
			return errDone
		}
		return nil
	})
	if !errors.Is(err, errDone) || len(live) != jobs-cancelled || slices.Min(slices.Collect(maps.Keys(live))) != cancelled+1 || len(f.log.messages) > logMessages {
		t.Errorf("got %v, with %d jobs and a log of %d", err, len(live), len(f.log.messages))
	}
}

func TestOnlyWhatHasChangedIsSent(t *testing.T) {
	f, _ := loaded(t, 10)
	f.ranking.notBefore = time.Now().Add(time.Hour)
	changes := f.stepWith(News{Jobs: []*job.Job{jobOf(11, job.Queued)}})
	if len(changes.Rows) != 1 || changes.Rows[0].Place != link.PlaceAt(10)-1 || changes.Order != nil || changes.Waiting != 11 {
		t.Errorf("got %+v", changes)
	}
	moved := jobOf(5, job.Queued)
	moved.Place.Given = 1000
	if order := f.stepWith(News{Jobs: []*job.Job{moved}, Reordered: true}).Order; order == nil || order.Numbers[0] != 5 || order.Numbers[10] != 11 {
		t.Errorf("got %+v", order)
	}
}

func TestNewPlansRenewTheHeadAtOnceAndTheRestInTurn(t *testing.T) {
	const jobs = 5 * renewedRows
	f, s := loaded(t, jobs)
	s.reason = "second"
	renewed := map[job.Number]bool{}
	for plans := 1; plans <= jobs/renewedRows; plans++ {
		f.plan = chore{}
		rows := f.stepWith(News{Replanned: true}).Rows
		for _, row := range rows {
			renewed[row.ID.Number] = row.Why == "second"
		}
		if !renewed[1] || !renewed[renewedRows] || len(rows) > 2*renewedRows {
			t.Fatalf("plan %d sent %d rows", plans, len(rows))
		}
	}
	if len(renewed) != jobs {
		t.Errorf("only %d were renewed", len(renewed))
	}
}
