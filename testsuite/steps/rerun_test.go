package steps

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

func editOf(field job.Field, values job.Request) *job.Edit {
	return &job.Edit{Fields: []job.Field{field}, Values: values}
}

func refused(t *testing.T, refusal, want string) {
	t.Helper()
	if !strings.Contains(refusal, want) {
		t.Errorf("got the refusal %q, want %q", refusal, want)
	}
}

const noFairShare = "priority = { fair_share = 0 }\n"

func TestEditingBeginDoesNotBringBackATradedPlace(t *testing.T) {
	f := newFarm(t, noFairShare, 1)
	f.submit(operator, gpus(1))
	early, theirs, late := f.submit(user, gpus(1)), f.submit(other, gpus(1)), f.submit(user, gpus(1))
	if err := f.tune(user, rank.Tuning{Move: &rank.Move{Job: late, Side: rank.Top}}); err != nil {
		t.Fatal(err)
	}
	f.do(user, job.EditRequest, early, editOf("begin", job.Request{}))
	for _, next := range []job.ID{late, theirs, early} {
		f.finish(0, 0)
		f.expect(job.Running, next)
	}
}

func TestRequeueWithBeginJoinsTheQueueThen(t *testing.T) {
	f := newFarm(t, noFairShare, 1)
	mine := f.submit(user, gpus(1))
	f.finish(0, 0)
	f.submit(operator, gpus(1))
	f.do(user, job.Requeue, mine, editOf("begin", job.Request{Begin: f.now.Add(time.Hour)}))
	f.turn()
	theirs := f.submit(other, gpus(1))
	f.now = f.now.Add(2 * time.Hour)
	f.finish(0, 0)
	f.expect(job.Running, theirs)
}

func TestRequeuedMemberGoesToTheBackAndStaysThere(t *testing.T) {
	f := newFarm(t, noFairShare, 1)
	mine := f.submit(user, array("1-2"))
	f.do(user, job.Hold, member(mine, 2), nil)
	theirs := f.submit(other, gpus(1))
	f.do(user, job.Requeue, member(mine, 1), nil)
	for _, points := range []job.Points{-1, 0} {
		if err := f.tune(user, rank.Tuning{Adjust: &rank.Adjustment{Job: mine, Points: points}}); err != nil {
			t.Fatal(err)
		}
	}
	f.finish(0, 143)
	f.expect(job.Running, theirs)
}

func TestTradeCannotBeUndoneOnceAnArrayHasUsedThePlace(t *testing.T) {
	f := newFarm(t, noFairShare, 1)
	first := f.submit(user, array("1-4"))
	f.do(user, job.Hold, first, nil)
	second := f.submit(user, array("1-4"))
	f.finish(0, 0)
	f.do(user, job.Release, first, nil)
	if err := f.tune(user, rank.Tuning{Move: &rank.Move{Job: second, Side: rank.Top}}); err != nil {
		t.Fatal(err)
	}
	f.finish(0, 0)
	if err := f.tune(user, rank.Tuning{Undo: new(rank.ChangeID)}); err == nil || !strings.Contains(err.Error(), "ahead of other users' jobs") {
		t.Errorf("undo: %v", err)
	}
}

func TestRequeuedMemberIsHeldWithItsArray(t *testing.T) {
	f := newFarm(t, "", 1)
	id := f.submit(user, array("1-3"))
	f.do(operator, job.Hold, id, nil)
	f.finish(0, 1)
	f.do(user, job.RequeueFailed, id, nil)
	f.turn()
	f.expect(job.Held, member(id, 1))
	refused(t, f.act(user, job.Release, member(id, 1), nil), "only an operator")
}

func TestMembersCannotLeaveTheRulesAndLimitsOneByOne(t *testing.T) {
	f := newFarm(t, `queue = [{ name = "spare" }, { name = "debug", waiting_per_user = 1 }]
rule = [{ when = 'job.queue == "" && job.array_count > 3', set = { queue = "spare" } }]`, 1)
	id := f.submit(user, array("1-5"))
	f.do(user, job.EditRequest, member(id, 2), editOf("name", job.Request{Name: "mine"}))
	if queue := f.job(member(id, 2)).Request.Queue; queue != "spare" {
		t.Errorf("a new name put it in the queue %s", queue)
	}
	toDebug := editOf("queue", job.Request{Queue: "debug"})
	f.do(user, job.EditRequest, member(id, 3), toDebug)
	refused(t, f.act(user, job.EditRequest, member(id, 4), toDebug), "at most 1 job waiting")
}

func TestRequeueIsHeldToTodaysRules(t *testing.T) {
	f := newFarm(t, `queue = [{ name = "default", max_time = "1h" }]`, 1)
	id := f.submit(user, gpus(1))
	f.do(operator, job.EditRequest, id, editOf("time", job.Request{Time: job.Day}))
	f.finish(0, 0)
	refused(t, f.act(user, job.Requeue, id, nil), "allows at most 1h")
	f.do(user, job.Requeue, id, editOf("time", job.Request{Time: time.Hour}))
}

func TestRequeueHoldsThoughTheAttemptEndsFirst(t *testing.T) {
	f := newFarm(t, "", 2)
	id := f.submit(user, gpus(1))
	f.exit(f.statuses(0)[0], 0)
	f.do(user, job.Requeue, id, editOf("gpus", gpus(2)))
	f.do(user, job.Requeue, id, editOf("name", job.Request{Name: "again"}))
	refused(t, f.act(user, job.EditRequest, id, editOf("retries", job.Request{Retries: 1})), "is stopping")
	f.turn()
	if j := f.job(id); j.State != job.Running || j.Request.Name != "again" || len(j.Last().Parts[0].Devices) != 2 {
		t.Errorf("%+v", j)
	}
}

func TestRequeueByStateLeavesOtherMembersAlone(t *testing.T) {
	f := newFarm(t, "", 1)
	id := f.submit(user, array("1-3"))
	f.finish(0, 0)
	f.control(user, job.Requeue, &job.Selector{States: []job.State{job.Queued}}, nil)
	f.expect(job.Succeeded, member(id, 1))
	f.expect(job.Running, member(id, 2))
}

func TestTimeLimitCannotBeSetInThePast(t *testing.T) {
	f := newFarm(t, "", 1)
	id := f.submit(user, gpus(1))
	f.now = f.now.Add(2 * time.Hour)
	refused(t, f.act(user, job.EditRequest, id, editOf("time", job.Request{Time: time.Hour})), "counts from its start")
}

func (f *farm) reboot(node int) {
	f.nodes[node].Incarnation += "+"
	clear(f.attempts[node])
	f.turn()
}

func (f *farm) evict(node int) {
	must(f.core.Drain(f.now, operator, link.Target{Node: f.nodes[node].Name}, "", true))
	f.commit()
}

func TestEvictedJobWaitsAgainThoughItsNodeRebootsFirst(t *testing.T) {
	f := newFarm(t, "", 1)
	id := f.submit(user, gpus(1))
	f.evict(0)
	f.reboot(0)
	f.expect(job.Queued, id)
}

func TestNoRerunHoldsWhateverTheCause(t *testing.T) {
	once := gpus(1)
	once.NoRerun, once.Preemptible = true, job.PreemptNow
	for name, interrupt := range map[string]func(*farm){
		"eviction":   func(f *farm) { f.evict(0) },
		"preemption": func(f *farm) { f.submit(other, gpus(1)) },
		"GPU fault":  func(f *farm) { f.statuses(0)[0].Stopping = job.Reason{Code: job.ReasonGPUFault} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, "", 1)
			id := f.submit(user, once)
			refused(t, f.act(operator, job.Requeue, id, nil), "--no-rerun")
			interrupt(f)
			f.finish(0, 143)
			f.expect(job.Failed, id)
			refused(t, f.act(user, job.Requeue, id, nil), "--no-rerun=false")
			f.do(user, job.Requeue, id, editOf("no-rerun", job.Request{}))
			f.expect(job.Queued, id)
		})
	}
}

func TestJobWithNoRerunWaitsAgainIfItNeverBegan(t *testing.T) {
	f, once := newFarm(t, "", 1), gpus(1)
	once.NoRerun = true
	id := must(f.offer(user, once, false))
	f.commit()
	f.core.Adopt(f.now, f.plan())
	f.commit()
	f.statuses(0)[0].Progress = link.Progress{Exit: &job.Exit{At: f.now, Reason: job.Reason{Code: job.ReasonDeclined}}}
	f.turn()
	f.expect(job.Running, id)
}

func TestTimeLimitIsNotEditedOnANodeThatCannotHear(t *testing.T) {
	f, limited := newFarm(t, "", 1), gpus(1)
	limited.Time = time.Minute
	id := f.submit(user, limited)
	f.core.Disconnected(f.now, "n0", 1)
	refused(t, f.act(operator, job.EditRequest, id, editOf("time", job.Request{Time: time.Hour})), "not connected")
}

func TestJobKilledAtItsOldLimitRunsAgain(t *testing.T) {
	f, limited := newFarm(t, "", 1), gpus(1)
	limited.Time = time.Minute
	id := f.submit(user, limited)
	f.do(operator, job.EditRequest, id, editOf("time", job.Request{Time: time.Hour}))
	for _, step := range []struct {
		limit time.Duration
		then  job.State
	}{{time.Minute, job.Running}, {time.Hour, job.Failed}} {
		f.statuses(0)[0].Stopping = job.TimedOut(step.limit)
		f.finish(0, 143)
		f.expect(step.then, id)
	}
}

func TestEditsOfAnArrayAndOfItsMembersAllHold(t *testing.T) {
	f := newFarm(t, "", 2)
	id := f.submit(user, array("1-4"))
	f.do(user, job.Hold, member(id, 4), nil)
	f.exit(f.statuses(0)[0], 1)
	f.do(user, job.EditRequest, member(id, 1), editOf("name", job.Request{Name: "mine"}))
	f.turn()
	f.do(user, job.EditRequest, member(id, 4), editOf("name", job.Request{Name: "mine"}))
	// Member 1 has failed, 2 and 3 run, and 4 waits.
	outcomes := f.control(user, job.EditRequest, &job.Selector{IDs: []job.ID{id}}, editOf("mem", job.Request{Memory: inventory.GiB}))
	refused(t, outcomes[0].Note, "2 running members")
	f.evict(0)
	f.finish(0, 143)
	f.do(user, job.RequeueFailed, id, nil)
	for index, name := range map[job.Index]string{1: "mine", 2: "true", 3: "true", 4: "mine"} {
		if m := f.job(member(id, index)); m.Request.Name != name || m.Request.Memory != inventory.GiB || !m.State.Waiting() {
			t.Errorf("member %d is %s, and has %+v", index, m.State, m.Request)
		}
	}
}

func TestKeyStandsForOneSubmission(t *testing.T) {
	f := newFarm(t, "", 1)
	offer := func(change func(*job.Submission), terms ...job.Raw) error {
		submission := job.Submission{Key: "k", Files: job.Files{Folder: "/"}, Request: array("1-3")}
		change(&submission)
		defer f.commit()
		_, err := f.core.Submit(t.Context(), f.now, must(controller.Prepare(user, submission, &job.Program{Command: job.Command{Args: []job.Raw{"true"}}}, true, terms...)))
		return err
	}
	same := func(*job.Submission) {}
	if err := offer(same); err != nil {
		t.Fatal(err)
	}
	f.do(user, job.EditRequest, job.ID{Number: 1}, editOf("gpus", gpus(0)))
	if err := offer(same); err != nil {
		t.Errorf("a repeat after an edit: %v", err)
	}
	for name, err := range map[string]error{
		"indices":   offer(func(s *job.Submission) { s.Request = array("4-6") }),
		"memory":    offer(func(s *job.Submission) { s.Request.Memory = inventory.GiB }),
		"begin":     offer(func(s *job.Submission) { s.Request.Begin = f.now }),
		"folder":    offer(func(s *job.Submission) { s.Files.Folder = "/tmp" }),
		"variables": offer(same, "SEED=2"),
	} {
		if !errors.Is(err, controller.ErrInvalid) {
			t.Errorf("with other %s: %v", name, err)
		}
	}
}

func TestEachNoticeHasTheStateOfItsEvent(t *testing.T) {
	f := newFarm(t, "", 1)
	states := map[job.EventKind]job.State{}
	f.core.Notify = func(notice job.Notice, j *job.Job) { states[notice.Kind] = j.State }
	must(f.offer(user, gpus(1), false))
	f.commit()
	f.core.Adopt(f.now, f.plan())
	f.commit()
	f.finish(0, 0)
	if states[job.EventStarted] != job.Running || states[job.EventEnded] != job.Succeeded {
		t.Error(states)
	}
}

func TestArrayTooLargeForOneStepIsRequeuedWhole(t *testing.T) {
	const count = 300
	f := newFarm(t, "", 1)
	id := must(f.offer(user, array(fmt.Sprint("1-", count)), true))
	child := must(f.offer(user, after(array(fmt.Sprint("1-", count)), job.OnEach, id), true))
	f.do(user, job.EditRequest, member(id, count), editOf("name", job.Request{Name: "last"}))
	f.control(user, job.Cancel, &job.Selector{IDs: membersOf(id, count)}, nil)
	f.control(user, job.Requeue, &job.Selector{IDs: []job.ID{child, id}}, editOf("mem", job.Request{Memory: inventory.GiB}))
	last := f.job(member(id, count))
	if f.job(id).Members.Waiting != count || last.Request.Name != "last" || last.Request.Memory != inventory.GiB || len(f.job(child).Ready()) > 0 {
		t.Errorf("the array has %+v, its last member %+v, and its child %+v", f.job(id).Members, last.Request, f.job(child).Awaits)
	}
}

func TestArrayTooLargeForOneStepIsEditedWhole(t *testing.T) {
	f := newFarm(t, "", 1)
	f.submit(operator, gpus(1))
	id := f.submit(user, array("1-300"))
	members := membersOf(id, 300)
	for _, one := range members {
		f.do(user, job.Hold, one, nil)
	}
	f.do(user, job.EditRequest, members[299], editOf("retries", job.Request{Retries: 2}))
	f.do(user, job.EditRequest, id, editOf("time", job.Request{Time: time.Hour}))
	f.turn()
	for _, one := range members {
		request := must(f.store.Job(t.Context(), one)).Request
		if request.Time != time.Hour || (request.Retries == 2) != (one == members[299]) {
			t.Fatalf("member %s has a limit of %s and %d retries", one, request.Time, request.Retries)
		}
	}
}

func membersOf(id job.ID, count int) (members []job.ID) {
	for index := range job.Index(count) {
		members = append(members, member(id, index+1))
	}
	return members
}
