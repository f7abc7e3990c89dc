package steps

import (
	"errors"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func TestJobKnownToBothIsAdopted(t *testing.T) {
	r := newRig(t)
	id, next := r.running(), r.submit()
	r.restartController()
	r.expect(id, job.Running, "", 1)
	r.expect(next, job.Queued, "", 1)
}

func TestStartThatWasLostIsSentAgain(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	r.pass()
	r.restartController()
	r.expect(id, job.Starting, "", 1)
}

func TestStartThatWasLostIsNotSentAgainAfterACancel(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	r.pass()
	r.cancel(id)
	r.reconnect()
	r.expect(id, job.Cancelled, job.ReasonCancelled, 0)
}

func TestStopThatWasLostIsSentAgain(t *testing.T) {
	r := newRig(t)
	r.cancel(r.running())
	r.reconnect()
	if len(r.stopped) == 0 {
		t.Error("the job was not stopped")
	}
}

func TestJobThatMayHaveRunBeforeARebootIsNotRunAgain(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	r.flow()
	r.node.Incarnation = "second"
	r.restartShim()
	r.expect(id, job.Failed, job.ReasonNodeLost, 1)
}

func TestStartIsNotSentForAnAttemptThatIsLostInTheSameBatch(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	snapshot, _ := r.core.NextPass(false)
	r.core.Adopt(r.now, plan.Make(snapshot, policy.Default(), r.now))
	r.node.Incarnation = "second"
	r.restartShim()
	r.expect(id, job.Failed, job.ReasonNodeLost, 0)
}

func TestJobThatEndedBeforeItsCancelArrivedKeepsItsResult(t *testing.T) {
	r := newRig(t)
	id := r.running()
	r.observe(new(job.ExitCode(0)))
	r.cancel(id)
	r.flow()
	r.expect(id, job.Succeeded, job.ReasonExit, 1)
}

func TestNodeKeepsAResultUntilItIsStored(t *testing.T) {
	r := newRig(t)
	id, next := r.running(), r.submit()
	r.store.failing = true
	r.observe(new(job.ExitCode(7)))
	r.flow()
	if len(r.forgotten) > 0 {
		t.Fatal("the node let go of a result that is not stored")
	}
	r.expect(id, job.Running, "", 1)
	r.store.failing = false
	r.shim.Report()
	r.flow()
	r.expect(id, job.Failed, job.ReasonExit, 2)
	r.expect(next, job.Starting, "", 2)
	if len(r.forgotten) != 1 {
		t.Errorf("forgot %v", r.forgotten)
	}
}

func TestNothingComesOfAFailedCommit(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	r.store.failing = true
	must(r.offer("key", "true"))
	if r.commit() == nil {
		t.Fatal("the commit succeeded")
	}
	r.flow()
	r.expect(id, job.Queued, "", 0)
	if len(r.core.Snapshot().Jobs) != 1 {
		t.Errorf("in memory: %v", r.core.Snapshot().Jobs)
	}
	r.store.failing = false
	r.flow()
	r.expect(id, job.Starting, "", 1)
}

func TestOneKeyMakesOneJobWithinABatchAndAcrossARestart(t *testing.T) {
	r := newRig(t)
	first, second := must(r.offer("key", "true")), must(r.offer("key", "true"))
	_ = r.commit()
	r.cancel(first)
	r.restartController()
	if third, other := must(r.offer("key", "true")), must(r.offer("other", "true")); first != second || first != third || other == first {
		t.Errorf("got %s, %s, %s and %s", first, second, third, other)
	}
}

func TestPlanForAJobThatWasCancelledMeanwhileIsDropped(t *testing.T) {
	r := newRig(t)
	id, next := r.submit(), r.submit()
	snapshot, _ := r.core.NextPass(false)
	r.cancel(id)
	r.core.Adopt(r.now, plan.Make(snapshot, policy.Default(), r.now))
	r.flow()
	r.expect(id, job.Cancelled, job.ReasonCancelled, 1)
	r.expect(next, job.Starting, "", 1)
}

func TestJobThatTheControllerNeverHeardOfKeepsItsGPUAndItsID(t *testing.T) {
	r := newRig(t)
	stray := r.running()
	r.newDatabase()
	id := r.submit()
	r.flow()
	if id == stray {
		t.Fatal("the id was reused")
	}
	r.expect(id, job.Queued, "", 1)
	r.observe(new(job.ExitCode(0)))
	r.flow()
	r.shim.Report()
	r.flow()
	r.expect(id, job.Starting, "", 2)
}

func TestNodeDeclinesAGPUThatBrokeMeanwhile(t *testing.T) {
	r := newRig(t)
	id := r.submit()
	r.pass()
	broken := r.node
	broken.Hardware.GPUs = append(broken.Hardware.GPUs[:0:0], r.node.Hardware.GPUs...)
	broken.Hardware.GPUs[0].Problem = "it is lost"
	r.shim.Observe(shim.Observation{Node: &broken})
	r.flow()
	r.expect(id, job.Queued, "", 0)
	r.shim.Observe(shim.Observation{Node: &r.node})
	r.flow()
	r.expect(id, job.Starting, "", 1)
}

func TestWordFromAnEarlierEpochOrConnectionIsIgnored(t *testing.T) {
	r := newRig(t)
	id := r.running()
	if r.shim.Obey(r.now, link.Order{Epoch: 1, Stop: &link.Stop{Attempt: r.launched[0].Attempt}}) || len(r.stopped) > 0 {
		t.Error("an old controller was obeyed")
	}
	r.core.Disconnected(r.now, "n", r.connection)
	r.core.Receive(r.now, "n", r.connection, link.Message{Report: &link.Report{Node: r.node}})
	_ = r.commit()
	r.expect(id, job.Running, "", 1)
	if r.core.Nodes()[0].Connected {
		t.Error("a closed connection came back")
	}
}

func TestAllowance(t *testing.T) {
	r := newRig(t)
	r.allowance = controller.Allowance{LiveJobs: 2, Programs: 2500}
	r.restartController()
	large := func(letter string) (job.ID, error) {
		defer r.commit() //nolint:errcheck // It shows in what follows.
		return r.offer("", strings.Repeat(letter, 1500))
	}
	first := must(large("a"))
	if _, err := large("b"); !errors.Is(err, controller.ErrInvalid) {
		t.Errorf("over the bytes: %v", err)
	}
	r.cancel(first)
	must(large("b"))
	r.submit()
	if _, err := r.offer("", "true"); !errors.Is(err, controller.ErrInvalid) {
		t.Errorf("over the count: %v", err)
	}
}
