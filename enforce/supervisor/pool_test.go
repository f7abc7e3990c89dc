package supervisor_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const nameSupervisor = "echo $PPID >pids"

func TestSupervisorTakesAnotherAttemptAndKeepsNothingOfTheLast(t *testing.T) {
	n := newNode(t)
	var used []inventory.PID
	// One is free only a moment after its result is written, so the very next job may get another.
	await(t, "a supervisor is used again", func() bool {
		first := n.start(nameSupervisor+"; exit 3", job.Request{Time: long}, func(spec *supervisor.Spec) { spec.Program.Env = []job.Raw{"FIRST=4"} })
		first.wantExit(job.ReasonExit, 3)
		used = append(used, first.pids()...)
		second := n.start(nameSupervisor+"; exit ${FIRST:-0}", job.Request{})
		if state := second.wantExit(job.ReasonExit, 0); state.Limit != 0 {
			t.Fatalf("it has the limit %s", state.Limit)
		}
		first.wantExit(job.ReasonExit, 3)
		return slices.Contains(used, second.pids()[0])
	})
}

func TestSupervisorIsNotKeptAfterAStopOrALease(t *testing.T) {
	n := newNode(t)
	stopped := n.run(nameSupervisor+idle, job.Request{})
	stopped.send(stop(job.ReasonCancelled))
	leased := n.start(nameSupervisor, job.Request{}, leaseUntil(supervisor.Uptime().Add(long)))
	for _, a := range []*attempt{stopped, leased} {
		a.result()
		pid := a.pids()[0]
		// One that was kept would be the next to be taken.
		await(t, "its supervisor has gone", func() bool {
			next := n.start(nameSupervisor, job.Request{})
			if next.result(); next.pids()[0] == pid {
				t.Fatal("its supervisor took another attempt")
			}
			return !process.Alive(pid)
		})
	}
}

func TestIdleSupervisorThatDiedIsReplaced(t *testing.T) {
	n := newNode(t)
	n.Fill()
	await(t, "one is made ahead", func() bool { return len(n.supervisors()) == 1 })
	pid := n.supervisors()[0]
	process.Signal(n.supervisors, syscall.SIGKILL)
	await(t, "it has gone", func() bool { return !process.Alive(pid) })
	n.start("true", job.Request{}).wantExit(job.ReasonExit, 0)
}

func TestClosedPoolLeavesOnlySupervisorsThatHaveAJob(t *testing.T) {
	n := newNode(t)
	a := n.run("trap 'exit 0' HUP; "+nameSupervisor+idle, job.Request{})
	n.Fill()
	check(a.handle.Close())
	n.Close()
	await(t, "only the job's is left", func() bool { return slices.Equal(n.supervisors(), a.pids()) })
	a.connect()
	a.finish()
	a.wantExit(job.ReasonExit, 0)
	await(t, "none is left", func() bool { return len(n.supervisors()) == 0 })
}
