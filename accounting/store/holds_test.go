package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestMembersOfAnArrayAreKeptApart(t *testing.T) {
	b := newLedgerRig(t)
	var members []*job.Job
	for _, index := range []job.Index{0, 4} {
		j := running(12, origin, "ann", job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 2})
		j.ID.Index, j.ID.Member, j.Request.Name = index, true, fmt.Sprint("part", index)
		b.record(origin, job.EventAssigned, j)
		members = append(members, j)
	}
	at := origin.Add(time.Minute)
	b.read(reading(1, members[0], at, 0.25), reading(2, members[1], at, 0.1))
	b.end(members[0], hour(1))
	b.end(members[1], hour(2))
	must(0, b.Expire(b.ctx, hour(3).Add(minutesKept-job.Retention)))

	if got := b.total(origin, hour(3)); !same(got, usage.Amounts{Shard: 5400, Spare: 1800, Idle: 3600, Busy: 21, Sampled: 60}) {
		t.Errorf("%+v", got)
	}
	for i, percent := range []int32{25, 10} {
		if r := must(b.Usage(b.ctx, members[i].ID)); len(r) != 1 || !near(*r[0].SM.Percent(), float64(percent)) || !slices.Equal(r[0].History, []int32{percent}) {
			t.Errorf("%s: %+v", members[i].ID, r)
		}
	}
	if r := must(b.Usage(b.ctx, job.ID{Number: 12})); len(r) != 0 {
		t.Errorf("the array itself has %+v", r)
	}
	if got, want := b.waste(usage.Query{}), "12[4] part4 ann 24, 12[0] part0 ann 15, ann 39"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	const joined = `SELECT job, name, gpu_s, d.sm_util_pct, h.sm_util_pct
		FROM job_list JOIN device_usage d USING (job) JOIN usage_history h USING (job) ORDER BY job`
	if got := b.text(joined); got != "12[0] part0 1800 25 25, 12[4] part4 3600 10 10" {
		t.Error(got)
	}
}

// rerun gives a job another attempt on g0, and keeps only its latest few.
func rerun(j *job.Job, at time.Time, keep int) {
	j.State = job.Running
	j.Attempts = append(j.Attempts, job.Attempt{Number: j.Last().Number + 1, AssignedAt: at, Parts: j.Last().Parts})
	j.Attempts = j.Attempts[max(len(j.Attempts)-keep, 0):]
}

const allHolds = "SELECT attempt, account, gpu_s / 3600 FROM device_usage ORDER BY attempt"

func TestEndedJobThatRunsAgainKeepsItsEarlierAttempts(t *testing.T) {
	b := newLedgerRig(t)
	j := b.start(origin, "ann", whole("g0"))
	b.read(reading(1, j, origin, 0.5))
	b.end(j, hour(1))
	j.State, j.Request.Account = job.Queued, "other"
	b.record(hour(2), job.EventRequeued, j)
	rerun(j, hour(3), 1)
	b.record(hour(3), job.EventAssigned, j)
	b.read(reading(2, j, hour(3), 0.25))
	b.end(j, hour(5))
	if got := b.text(allHolds); got != "1 lab 1, 2 other 2" {
		t.Error(got)
	}
	if got := b.total(origin, hour(6)); !same(got, usage.Amounts{Whole: 3 * 3600, Idle: 3 * 3600, Busy: 45, Sampled: 120}) {
		t.Errorf("%+v", got)
	}
}

func TestManyAttemptsInOneCommitAreAllClosed(t *testing.T) {
	// With three kept, the one that was open has gone from the record by the time of the commit.
	for _, keep := range []int{4, 3} {
		b := newLedgerRig(t)
		j := b.start(origin, "ann", whole("g0"))
		batch := controller.Batch{Jobs: []*job.Job{j}}
		for _, at := range []float64{1, 3, 5} {
			j.Last().Exit = &job.Exit{At: hour(at)}
			rerun(j, hour(at+1), keep)
			batch.Events = append(batch.Events,
				&job.Event{Notice: job.Notice{At: hour(at), Kind: job.EventRequeued, Job: j.ID}},
				&job.Event{Notice: job.Notice{At: hour(at + 1), Kind: job.EventAssigned, Job: j.ID}})
		}
		b.commit(batch)
		if got := b.text(allHolds); got != "1 lab 1, 2 lab 1, 3 lab 1, 4 lab null" {
			t.Errorf("keeping %d: %s", keep, got)
		}
	}
}
