package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// The last job of each scenario asks why it waits.
func TestExplain(t *testing.T) {
	for name, scenario := range map[string]struct {
		nodes, jobs []string
		reason      string
		in          time.Duration
		detail      string
		suggestions []string
	}{
		"GPUs are taken": {
			nodes: []string{"n=4xT4"}, jobs: []string{"-g 1 -t 9h", "-g 2 -t 1h", "-g 3 -t 1h"},
			reason: "resources: needs 3 GPUs; n has 1 free [2]", in: time.Hour,
			detail: "Job 2 (user, job) holds 2 GPUs, 8 CPUs and 32G of memory on n, for up to 1h more.", suggestions: []string{"with --gpus 1: now"},
		},
		"GPUs are free but the cores are taken": {
			nodes: []string{"n=4xT4"}, jobs: []string{"-g 1 -c 30 -t 2h", "-g 2 -c 8"},
			reason: "resources: needs 8 CPUs; n has 2 free [1]", in: 2 * time.Hour,
			detail: "Job 1 (user, job) holds 1 GPU, 30 CPUs", suggestions: []string{"with --cpus 2: now"},
		},
		"memory is taken": {
			nodes: []string{"n=2xT4"}, jobs: []string{"-g 1 --mem 120G -t 2h", "-g 1"},
			reason: "resources: needs 16G of memory; n has 8G free [1]", in: 2 * time.Hour,
			detail: "It did not name an amount", suggestions: []string{"with --mem 8G: now"},
		},
		"a reservation is in the way": {
			nodes: []string{"n=2xT4"}, jobs: []string{"-g 1 -t 41m", "-g 2 -t 1h", "-g 1 -t 3h"},
			reason: "reservation: would delay job 2 [2]", in: 101 * time.Minute,
			detail: "Job 2 (user, job) has reserved 2 GPUs", suggestions: []string{"with --time 40m: now", "with --preemptible: now"},
		},
		"the blocker has no time limit": {
			nodes: []string{"n=2xT4"}, jobs: []string{"-g 1", "-g 2"},
			reason: "resources: needs 2 GPUs; n has 1 free [1]", detail: "only jobs with --time 1h or less", suggestions: []string{"with --gpus 1: now"},
		},
		"an open reservation is in the way": {
			nodes: []string{"n=2xT4"}, jobs: []string{"-g 1", "-g 2", "-g 1"},
			reason: "reservation: would delay job 2 [2]", detail: "behind a job with no time limit", suggestions: []string{"with --time 1h: now", "with --preemptible: now"},
		},
		"cores are kept for GPUs": {
			nodes: []string{"n=2xT4"}, jobs: []string{"-c 7 -t 1h", "-c 2"},
			reason: "resources: needs 2 CPUs; n keeps 8 for its free GPUs [1]", in: time.Hour, detail: "holds 7 CPUs", suggestions: []string{"with --cpus 1: now"},
		},
		"another model is free sooner": {
			nodes: []string{"a=1xH100", "b=1xT4"}, jobs: []string{"-g 1 --on a -t 9h", "-g 1 --on b -t 1h", "-g 1 --model h100"},
			reason: "resources: needs 1 GPU; a has 0 free [1]", in: 9 * time.Hour, detail: "This job has reserved a:0", suggestions: []string{"without --model: 1h0m0s"},
		},
		"one node of several is busy": {
			nodes: []string{"a=1xT4", "b=1xT4"}, jobs: []string{"-g 1 --on b -t 1h", "-g 1 --nodes 2"},
			reason: "resources: needs 1 GPU; b has 0 free [1]", in: time.Hour, detail: "on each of 2 nodes", suggestions: []string{"with --nodes 1: now"},
		},
		"it asked to begin later": {
			nodes: []string{"n=1xT4"}, jobs: []string{"-g 1 --begin 2h"},
			reason: "begin: asked not to start for another 2h []", in: 2 * time.Hour, suggestions: []string{"without --begin: now"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(scenario.nodes...)
			w.submit(scenario.jobs...)
			made, asker := w.settle(), w.job(w.last)
			got := plan.Explain(w.Snapshot, w.rules, w.now, asker, w.admit)
			if reason := fmt.Sprintf("%s: %s %v", got.Reason.Code, got.Reason.Text, got.Reason.BlockedBy); reason != scenario.reason {
				t.Errorf("reason %q, want %q", reason, scenario.reason)
			}
			if got.ExpectedStart.IsZero() != (scenario.in == 0) || scenario.in != 0 && got.ExpectedStart.Sub(noon) != scenario.in {
				t.Errorf("expected start %v, want in %v", got.ExpectedStart, scenario.in)
			}
			if details := strings.Join(got.Details, "\n"); !strings.Contains(details, scenario.detail) {
				t.Errorf("the details lack %q:\n%s", scenario.detail, details)
			}
			var suggestions []string
			for _, s := range got.Suggestions {
				if when := s.Start.Sub(noon).String(); s.Now {
					suggestions = append(suggestions, s.Flags+": now")
				} else {
					suggestions = append(suggestions, s.Flags+": "+when)
				}
			}
			if diff := cmp.Diff(scenario.suggestions, suggestions); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(plan.Wait{Reason: got.Reason, ExpectedStart: got.ExpectedStart}, made.ListedWait(asker)); diff != "" {
				t.Errorf("the queue and why disagree:\n%s", diff)
			}
		})
	}
}

func TestWaitNamesWhatIsOutOfService(t *testing.T) {
	w := newWorld("a=1xT4", "b=1xH100")
	w.Nodes[0].Unavailable, w.Nodes[1].GPUs[0].Problem = "it is not connected", "it is lost"
	w.submit("-g 1 --on a", "-g 1 --on b")
	made := w.settle()
	for number, want := range map[job.Number]string{1: "needs node a, but it is not connected", 2: "needs GPU b:0, but it is lost"} {
		if got := made.Wait(w.job(number)).Reason; got.Code != job.ReasonUnavailable || got.Text != want {
			t.Errorf("job %d: %+v, want %q", number, got, want)
		}
	}
}

func TestIdleJobIsWantedOnlyByAJobThatWouldStartSooner(t *testing.T) {
	for waiting, want := range map[string]bool{"-g 1 --on b": true, "-g 1 --on c": false, "-c 8 --on b": false, "-g 1 -q capped": true, "-g 1 -q capped --on c": false} {
		w := newWorld("a=1xT4", "b=1xT4", "c=1xT4")
		w.play(t, "-g 1 --nodes 2 -q capped; -g 1\n"+waiting)
		if _, got := w.plan().Waiter(job.ID{Number: 1}, []job.ID{{Number: 1}}); got != want {
			t.Errorf("%s: %v", waiting, got)
		}
	}
}
