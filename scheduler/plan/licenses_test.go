package plan_test

import (
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func TestLicensesAreReservedAndBackfilled(t *testing.T) {
	w := newWorld("n=8xT4")
	w.addLicense("seat", 2, policy.PerJob)
	w.submit("-g 1 -t 1h --license seat -u ann")
	w.settle()
	w.submit("-g 1 -t 1h --license seat:2", "-g 1 -t 2h --license seat", "-g 1 -t 30m --license seat", "-g 1")
	w.rules.Order = policy.FIFO
	w.expect(t, outcomes{2: "n:0 in 1h", 3: "waits", 4: "n:1", 5: "n:2"})
	why := plan.Explain(w.Snapshot, w.rules, w.now, w.job(2), w.admit)
	if why.Reason.Code != job.ReasonLicense || why.Reason.Text != "needs 2 seat licenses; 2 of 2 in use by ann and user" ||
		!slices.Contains(why.Details, "Job 1 (ann, ann) holds 1 seat license, for up to 1h more.") {
		t.Errorf("got %+v", why)
	}
	w.end(4)
	if reason := w.settle().Wait(w.job(3)).Reason; reason.Text != "would delay job 2, which has reserved the seat license" {
		t.Errorf("got %+v", reason)
	}
}

func TestJobsThatShareANodesLicenseArePacked(t *testing.T) {
	w := newWorld("a=8xT4", "b=8xT4", "c=8xT4")
	w.addLicense("host", 2, policy.PerNode)
	w.submit("-g 6")
	w.settle()
	w.submit("-g 2 --license host --array 1-3")
	w.settle()
	for _, j := range w.Jobs[2:] {
		if j.Last().Parts[0].Node != "b" {
			t.Errorf("%s is on %s", j.ID, places(j.Last().Parts))
		}
	}
	w.submit("-g 2 --license host --array 1-9")
	w.expect(t, outcomes{3: "5 running, 4 waiting"})
}

func TestNoGPUIsKeptIdleForAJobThatWaitsForALicense(t *testing.T) {
	w := newWorld("n=8xT4")
	w.addLicense("seat", 1, policy.PerJob)
	w.submit("-g 1 --license seat", "-g 7 --license seat", "-g 1 --license seat --array 1-100", "-g 7")
	w.expect(t, outcomes{3: "100 waiting", 4: "n:1,2,3,4,5,6,7"})
}

func TestPreemptionFreesALicenseWithNoMoreVictimsThanItNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		count   policy.Seats
		per     policy.LicenseUnit
		running []string
		job     string
		victims []job.Number
	}{
		"free GPUs":          {1, policy.PerJob, []string{"-g 1 --license l"}, "-g 1", []job.Number{1}},
		"one frees both":     {2, policy.PerJob, []string{"-g 1 --license l --on a", "-g 4 --license l --on b"}, "-g 4 --on b", []job.Number{2}},
		"one for each":       {1, policy.PerJob, []string{"-g 1 --license l --on a", "-g 4 --on b"}, "-g 4 --on b", []job.Number{1, 2}},
		"a license to spare": {2, policy.PerJob, []string{"-g 1 --license l --on a", "-g 4 --on b"}, "-g 4 --on b", []job.Number{2}},
		"on the same node":   {1, policy.PerNode, []string{"-g 3 --license l --on a", "-g 1 --license l"}, "-g 1", []job.Number{2}},
		"all on a node":      {1, policy.PerNode, []string{"-g 1 --license l --on a", "-g 1 --license l"}, "-g 1 --on b", []job.Number{1, 2}},
	} {
		w := newWorld("a=4xT4", "b=4xT4")
		w.addLicense("l", c.count, c.per)
		for _, flags := range c.running {
			w.submit(flags + " --yield now")
			w.settle()
		}
		id := w.add(request(c.job + " --license l"))
		w.settle()
		var victims []job.Number
		for _, j := range w.Jobs {
			if j.State == job.Stopping {
				victims = append(victims, j.ID.Number)
			}
		}
		if !slices.Equal(victims, c.victims) || w.job(id.Number).State.Placed() {
			t.Errorf("%s: it preempted %v, and is %s", name, victims, w.outcome(id.Number))
		}
		for _, victim := range victims {
			w.leave(victim)
			w.settle()
		}
		if !w.job(id.Number).State.Placed() {
			t.Errorf("%s: in the end it is %s", name, w.outcome(id.Number))
		}
	}
}

func TestJobWaitsWhileItsLicenseIsGone(t *testing.T) {
	w := newWorld("n=1xT4")
	w.submit("-g 1 --license seat")
	for _, want := range []string{"needs the license seat, which the cluster no longer has", "needs 1 seat license, and the cluster has 0"} {
		if reason := w.settle().Wait(w.job(1)).Reason; reason.Code != job.ReasonLicense || reason.Text != want {
			t.Errorf("got %+v", reason)
		}
		w.rules.Licenses = nil
		w.addLicense("seat", 0, policy.PerJob)
	}
}
