package steps

import (
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func (f *farm) expectRunningOn(node, count int) {
	f.t.Helper()
	if running := len(f.statuses(node)); running != count {
		f.t.Errorf("node %d runs %d jobs; want %d", node, running, count)
	}
}

func TestFewBadMembersCostNoGPUAndRunOnce(t *testing.T) {
	f := newFarm(t, "", 3, 1)
	id := f.submit(user, array("1-20"))
	f.finish(0, 1)
	f.finish(1, 0)
	f.expectRunningOn(0, 3)
	if failed := f.job(id).Members.Failed; failed != 3 {
		t.Errorf("%d members have failed", failed)
	}
}

// blackHole has n0 fail whatever it is given for some seconds, while n1 is busy.
func blackHole(t *testing.T, seconds int) (*farm, job.ID) {
	t.Helper()
	f := newFarm(t, "", 4, 1)
	id := f.submit(user, array("1-500"))
	for range seconds {
		f.finish(0, 1)
	}
	return f, id
}

func TestNodeThatFailsEverythingGetsFewMembers(t *testing.T) {
	f, id := blackHole(t, 200)
	members := must(f.store.Members(t.Context(), member(id, 1), member(id, 500)))
	if len(members) > 20 || slices.ContainsFunc(members, func(m *job.Job) bool { return len(m.Attempts) > 1 }) {
		t.Errorf("%d members ran, or one ran twice", len(members))
	}
	refused(t, f.plan().Wait(f.job(id)).Reason.Text, "keeps off n0 for ")
	f.expect(job.Running, f.submit(user, gpus(1)), member(f.submit(other, array("1-1")), 1))
}

func TestProbationEndsWhenAMemberDoesWell(t *testing.T) {
	for name, doWell := range map[string]func(*farm){
		"it succeeds": func(f *farm) { f.finish(0, 0) },
		"it runs on": func(f *farm) {
			f.now = f.now.Add(time.Minute)
			f.turn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := blackHole(t, 20)
			for len(f.statuses(0)) == 0 {
				f.turn()
			}
			f.turn()
			f.expectRunningOn(0, 1)
			doWell(f)
			f.expectRunningOn(0, 4)
		})
	}
}

func TestArrayThatFailsEverywhereIsNotSlowed(t *testing.T) {
	f := newFarm(t, "", 8)
	id := f.submit(user, array("1-80"))
	for range 20 {
		f.finish(0, 1)
	}
	f.expect(job.Failed, id)
}

func TestOnlyARetryIsEvidenceAgainstANode(t *testing.T) {
	for retries, avoided := range []int{0, 1} {
		f, request := newFarm(t, "", 3, 4), gpus(1)
		request.Retries = retries
		ids := []job.ID{f.submit(user, request), f.submit(user, request), f.submit(user, request)}
		f.expectRunningOn(0, 3)
		f.finish(0, 1)
		f.control(user, job.RequeueFailed, &job.Selector{IDs: ids}, nil)
		f.turn()
		f.expectRunningOn(1, 3)
		f.finish(1, 0)
		if got := f.core.Snapshot().Avoided; len(got) != avoided {
			t.Errorf("with %d retries, it avoids %+v", retries, got)
		}
	}
}
