package replay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

func TestTheSitesPolicyApplies(t *testing.T) {
	const jobs = "id,submit,runtime,gpus,user\na,0,100,1,ann\nb,10,20,1,\nc,11,20,1,\n"
	for site, want := range map[string]string{
		`rule = [{ when = 'job.user == "ann"', set = { preemptible = true } }]`: "b:10 c:30 a:50 preempted 1, refused 0",
		`rule = [{ when = 'job.user == "ann"', reject = "no" }]`:                "b:10 c:30 preempted 0, refused 1",
		`limits = { waiting_per_user = 1 }`:                                     "a:0 b:100 preempted 0, refused 1",
	} {
		workload, rules := must(read(t, jobs)), policy.Default()
		workload.Nodes = must(read(t, swfLine(1, 0, 1, 1, 1))).Nodes
		must(toml.Decode(site, &rules.Site))
		schedule, got := must(replay.Replay(t.Context(), workload, rules, func(int) {})), ""
		for _, run := range schedule.Runs {
			got += fmt.Sprint(run.Label, ":", run.Start.Seconds(), " ")
		}
		got += fmt.Sprintf("preempted %d, refused %d", len(schedule.Preempted), len(schedule.Unfit))
		if got != want {
			t.Errorf("%s: %s", site, got)
		}
	}
}

func TestHistoryIsRoutedAfreshAndCountsAnArrayByItsMembers(t *testing.T) {
	at := replay.Origin.Add(time.Hour)
	member := job.Job{State: job.Succeeded, SubmittedAt: at, Attempts: []job.Attempt{{StartedAt: at, Exit: &job.Exit{At: at}}}}
	member.Request = job.Request{Queue: "old", Routed: true}
	var workload replay.Workload
	workload.UseHistory([]*job.View{{Job: job.Job{State: job.Succeeded, SubmittedAt: at, Members: &job.Members{}}}, {Job: member}}, replay.Origin, time.Time{})
	if len(workload.Jobs) != 1 || workload.Jobs[0].Request.Queue != "" || len(workload.Notes) > 0 {
		t.Error(workload.Jobs, workload.Notes)
	}
}

func TestReplayLearnsOnlyFromJobsThatHaveEnded(t *testing.T) {
	workload := must(read(t, "id,submit,runtime,gpus,name\n1,0,1000,1,a\n2,500,3000,1,a\n3,2000,4000,1,a\n4,7000,3000,1,a\n5,7000,100,1,b\n"))
	workload.Nodes = must(read(t, swfLine(1, 0, 1, 4, 1))).Nodes
	schedule := must(replay.Replay(t.Context(), workload, policy.Default(), func(int) {}))
	var got []time.Duration
	for _, run := range schedule.Runs {
		got = append(got, run.Forecast.Truncate(time.Second)/time.Second)
	}
	if diff := cmp.Diff([]time.Duration{0, 0, 1000, 2666, 2666}, got); diff != "" {
		t.Error(diff)
	}
	want := &replay.Accuracy{Jobs: 3, MedianFactor: 4, WithinDouble: 1.0 / 3, Underestimated: 1.0 / 3}
	if diff := cmp.Diff(want, schedule.ForecastAccuracy()); diff != "" {
		t.Error(diff)
	}
}
