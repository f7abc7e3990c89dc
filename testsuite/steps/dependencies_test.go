package steps

import (
	"fmt"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func after(request job.Request, on job.Condition, parents ...job.ID) job.Request {
	for _, parent := range parents {
		request.After = append(request.After, job.Dependency{Job: parent, On: on})
	}
	return request
}

func (f *farm) end(id job.ID, code job.ExitCode) {
	for node := range f.nodes {
		for _, status := range f.statuses(node) {
			if status.Attempt.Job == id {
				f.exit(status, code)
			}
		}
	}
	f.turn()
}

func TestChildWaitsForItsParentsNewRun(t *testing.T) {
	for code, outcome := range map[job.ExitCode]job.State{0: job.Running, 1: job.Cancelled} {
		f := newFarm(t, "", 3)
		parent, second := f.submit(user, gpus(1)), f.submit(user, gpus(1))
		child := f.submit(user, after(gpus(1), job.OnSuccess, parent, second))
		f.end(parent, 0)
		f.do(user, job.Requeue, parent, nil)
		f.restart()
		f.end(second, 0)
		f.expect(job.Queued, child)
		f.end(parent, code)
		f.expect(outcome, child)
	}
}

func TestChildsRetryWaitsForAParentThatWasRequeuedMeanwhile(t *testing.T) {
	f, request := newFarm(t, "", 2), gpus(1)
	request.Retries = 1
	parent := f.submit(user, gpus(1))
	child := f.submit(user, after(request, job.OnSuccess, parent))
	f.end(parent, 0)
	f.do(user, job.Requeue, parent, nil)
	f.end(child, 1)
	f.expect(job.Queued, child)
	f.end(parent, 0)
	f.expect(job.Running, child)
}

func TestPairedMemberWaitsForItsPartnersNewRun(t *testing.T) {
	f := newFarm(t, "", 4)
	parent := f.submit(user, array("1-2"))
	child := must(f.offer(user, after(array("1-2"), job.OnEach, parent), true))
	f.finish(0, 0)
	f.do(user, job.Requeue, member(parent, 2), nil)
	f.do(user, job.Release, child, nil)
	f.turn()
	f.expect(job.Running, member(child, 1))
	f.expect(job.Queued, member(child, 2))
	f.end(member(parent, 2), 0)
	f.expect(job.Running, member(child, 2))
}

func TestRequeueMakesNoCycleThroughADependencyThatWasMet(t *testing.T) {
	f := newFarm(t, "", 1)
	first := f.submit(user, gpus(1))
	second := f.submit(user, after(array("1-2"), job.OnSuccess, first))
	f.finish(0, 0)
	refused(t, f.act(user, job.Requeue, first, editOf("after", after(job.Request{}, job.OnAny, second))), "cycle")
}

func TestFailedChainIsRequeuedInAnyOrder(t *testing.T) {
	f := newFarm(t, "", 1)
	first := f.submit(user, gpus(1))
	second := f.submit(user, after(gpus(1), job.OnSuccess, first))
	f.finish(0, 1)
	f.control(user, job.RequeueFailed, &job.Selector{IDs: []job.ID{second, first}}, nil)
	f.expect(job.Queued, first, second)
}

func TestEndOfOneOfManyParentsStoresNothingOfTheChild(t *testing.T) {
	f := newFarm(t, "", 1)
	var parents []job.ID
	for range 500 {
		parents = append(parents, must(f.offer(user, gpus(1), true)))
	}
	child := f.submit(user, after(gpus(1), job.OnAny, parents...))
	must(f.core.Control(t.Context(), f.now, cancelOf(parents[0])))
	if batch := must(f.core.Commit(t.Context())); len(batch.Events) != 1 || len(batch.Jobs) != 1 {
		t.Errorf("one end stored %d events and %d jobs", len(batch.Events), len(batch.Jobs))
	}
	reason := f.job(child).WithAllAwaits(f.core.Snapshot().Jobs).AwaitReason()
	refused(t, reason.Text, "needs job 2 to end, and waits for 498 more")
	f.control(user, job.Cancel, &job.Selector{IDs: parents}, nil)
	f.turn()
	f.expect(job.Running, child)
}

func TestLongChainIsCancelledInStepsAndAcrossARestart(t *testing.T) {
	f := newFarm(t, "", 1)
	chain := f.hold(400, func(earlier []job.ID) job.Request {
		return after(gpus(1), job.OnSuccess, earlier[max(len(earlier)-1, 0):]...)
	})
	f.do(user, job.Cancel, chain[0], nil)
	f.expect(job.Held, chain[399])
	f.restart()
	for f.core.Cascading() {
		f.commit()
	}
	f.expect(job.Cancelled, chain...)
}

func cancelOf(id job.ID) controller.Act {
	return controller.Act{Caller: user, Selector: &job.Selector{IDs: []job.ID{id}}, Action: job.Cancel}
}

func named(name string, parents ...job.NamedDependency) job.Request {
	request := gpus(1)
	request.Name, request.Origin.AfterNames = name, parents
	return request
}

func TestSingletonsRunOneAtATime(t *testing.T) {
	f := newFarm(t, "", 4)
	var ids []job.ID
	for range 66 {
		ids = append(ids, f.submit(user, named("one", job.NamedDependency{On: job.OnAny})))
	}
	first, last := ids[0], ids[65]
	f.control(user, job.Cancel, &job.Selector{IDs: ids[1:65]}, nil)
	f.turn()
	f.expect(job.Queued, last)
	refused(t, f.plan().Wait(f.job(last)).Reason.Text, "needs job 1 to end")
	f.end(first, 0)
	f.do(user, job.Requeue, first, nil)
	f.turn()
	f.expect(job.Running, last)
	f.expect(job.Queued, first)
	f.end(last, 0)
	f.expect(job.Running, first)
}

func TestDependencyByNameHeedsAJobThatHasFailed(t *testing.T) {
	f := newFarm(t, "", 1)
	f.submit(user, named("prepare"))
	f.finish(0, 1)
	f.expect(job.Cancelled, f.submit(user, named("train", job.NamedDependency{Name: "prep*", On: job.OnSuccess})))
	_, err := f.offer(user, named("train", job.NamedDependency{Name: "perpare", On: job.OnSuccess}), false)
	refused(t, fmt.Sprint(err), "no job of yours by that name")
}
