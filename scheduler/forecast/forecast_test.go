package forecast_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// site learns as the controller does, and keeps the records as its store does.
type site struct {
	history *forecast.History
	stored  map[string]forecast.Record
	now     time.Time
}

func newSite() *site {
	return &site{stored: map[string]forecast.Record{}, now: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)}
}

func jobOf(user, name string, gpus int) *job.Job {
	j := &job.Job{ID: job.ID{Number: 1}, State: job.Queued}
	j.Owner, j.Request = job.User{Name: user}, job.Request{Name: name, Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.GPUs(gpus)}}
	return j
}

func memberOf(array job.Number, j *job.Job) *job.Job {
	j.ID = job.ID{Number: array, Member: true}
	return j
}

func withLimit(limit time.Duration, j *job.Job) *job.Job {
	j.Request.Time = limit
	return j
}

// end adds attempts that end for some reasons, and learns from the last.
func (s *site) end(j *job.Job, length time.Duration, reasons ...job.ReasonCode) {
	ended := *j
	ended.SubmittedAt = s.now
	for _, reason := range reasons {
		started := s.now
		s.now = s.now.Add(length)
		ended.Attempts = append(ended.Attempts, job.Attempt{StartedAt: started, Exit: &job.Exit{At: s.now, Reason: job.Reason{Code: reason}}})
	}
	var changed []forecast.Record
	s.history, changed = s.history.Learn(&ended)
	for _, record := range changed {
		s.stored[fmt.Sprint(record.Kind)] = record
		if len(record.Runs) == 0 {
			delete(s.stored, fmt.Sprint(record.Kind))
		}
	}
}

func (s *site) run(j *job.Job, lengths ...time.Duration) {
	for _, length := range lengths {
		s.end(j, length, job.ReasonExit)
	}
}

func (s *site) expect(t *testing.T, j *job.Job, ran time.Duration, want forecast.Forecast) {
	t.Helper()
	for name, history := range map[string]*forecast.History{"learnt": s.history, "restored": forecast.Restore(slices.Collect(maps.Values(s.stored)))} {
		match := history.Match(j)
		if got := match.Best(ran); got != want {
			t.Errorf("%s, %s's %s after %v: got %+v, want %+v", name, j.Owner.Name, j.Request.Name, ran, got, want)
		}
	}
}

func TestTheNarrowestGroupWithRunsGivesTheForecast(t *testing.T) {
	s := newSite()
	s.expect(t, jobOf("ann", "train", 1), 0, forecast.Forecast{})
	s.run(memberOf(7, jobOf("ann", "train", 1)), 10*time.Minute)
	s.run(jobOf("ann", "train", 1), 30*time.Minute)
	s.run(jobOf("ann", "test", 1), 80*time.Minute)
	s.run(jobOf("ann", "wide", 8), 280*time.Minute)

	s.expect(t, memberOf(7, jobOf("ann", "train", 1)), 0, forecast.Forecast{Length: 10 * time.Minute, Runs: 1, Basis: forecast.ByArray})
	s.expect(t, memberOf(9, jobOf("ann", "train", 1)), 0, forecast.Forecast{Length: 20 * time.Minute, Runs: 2, Basis: forecast.ByName})
	s.expect(t, jobOf("ann", "new", 1), 0, forecast.Forecast{Length: 40 * time.Minute, Runs: 3, Basis: forecast.ByShape})
	s.expect(t, jobOf("ann", "new", 2), 0, forecast.Forecast{Length: 100 * time.Minute, Runs: 4, Basis: forecast.ByUser})
	s.expect(t, jobOf("bob", "train", 1), 0, forecast.Forecast{Length: 80 * time.Minute, Runs: 3, Basis: forecast.BySiteShape})
	s.expect(t, jobOf("bob", "wide", 8), 0, forecast.Forecast{Length: 280 * time.Minute, Runs: 4, Basis: forecast.BySite})
	s.expect(t, withLimit(time.Hour, jobOf("ann", "train", 1)), 0, forecast.Forecast{Length: 40 * time.Minute, Runs: 3, Basis: forecast.ByShapeAtAnyLimit})
	s.expect(t, withLimit(time.Hour, jobOf("ann", "train", 2)), 0, forecast.Forecast{})
	s.expect(t, withLimit(time.Hour, jobOf("bob", "train", 1)), 0, forecast.Forecast{})
}

func TestAForecastGrowsAsItsJobAges(t *testing.T) {
	s, j := newSite(), withLimit(10*time.Hour, jobOf("ann", "train", 1))
	s.run(j, time.Minute, time.Hour, 3*time.Hour)
	s.expect(t, j, 2*time.Minute, forecast.Forecast{Length: 2 * time.Hour, Runs: 2, Basis: forecast.ByName})
	s.expect(t, j, 2*time.Hour, forecast.Forecast{Length: 3 * time.Hour, Runs: 1, Basis: forecast.ByName})
	s.expect(t, j, 4*time.Hour, forecast.Forecast{Length: 8 * time.Hour})
	s.expect(t, j, 6*time.Hour, forecast.Forecast{Length: 10 * time.Hour})
}

func TestANameThatIsGamedSoonTellsTheTruth(t *testing.T) {
	s, j := newSite(), jobOf("ann", "quick", 1)
	s.run(j, slices.Repeat([]time.Duration{time.Second}, 1000)...)
	s.run(j, 16*time.Hour-15*time.Second)
	s.expect(t, j, 0, forecast.Forecast{Length: time.Hour, Runs: 16, Basis: forecast.ByName})
}

func TestRunsThatTheClusterCutShortTeachNothing(t *testing.T) {
	for _, reasons := range [][]job.ReasonCode{
		{job.ReasonPreempted}, {job.ReasonNodeLost}, {job.ReasonGPUFault}, {job.ReasonLaunchFailed}, {job.ReasonRequeued}, {job.ReasonPreempted, job.ReasonExit},
	} {
		s := newSite()
		s.end(jobOf("ann", "train", 1), time.Hour, reasons...)
		if s.history != nil {
			t.Errorf("it learnt from %v", reasons)
		}
	}
}

func TestLearningLeavesTheEarlierHistoryAsItWas(t *testing.T) {
	s, j := newSite(), jobOf("ann", "train", 1)
	s.run(j, time.Hour)
	before := s.history
	s.run(j, 3*time.Hour)
	if was, is := before.Of(j, s.now).Length, s.history.Of(j, s.now).Length; was != time.Hour || is != 2*time.Hour {
		t.Errorf("before: %v, after: %v", was, is)
	}
}

func TestEndlessNewNamesFillNeitherTheStoreNorOtherUsersHistory(t *testing.T) {
	s := newSite()
	s.run(jobOf("bob", "train", 1), time.Hour)
	for i := range 2000 {
		s.run(jobOf("ann", fmt.Sprint("run-", i), 1), time.Minute)
	}
	if len(s.stored) > 513 {
		t.Errorf("%d records are stored", len(s.stored))
	}
	s.expect(t, jobOf("bob", "train", 1), 0, forecast.Forecast{Length: time.Hour, Runs: 1, Basis: forecast.ByName})
	s.expect(t, jobOf("ann", "run-0", 1), 0, forecast.Forecast{Length: time.Minute, Runs: 16, Basis: forecast.ByShape})
}
