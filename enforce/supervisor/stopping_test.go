package supervisor_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func stop(code job.ReasonCode) supervisor.Command {
	return supervisor.Command{Stop: &job.Reason{Code: code}}
}

// tree has a shell, a child, an orphan in a session of its own, and a process that is paused.
const tree = `echo $$ >pids
sleep 1000 & echo $! >>pids
(setsid sleep 1000 & echo $! >>pids)
sh -c 'kill -STOP $$; sleep 1000' & echo $! >>pids
until grep -q stopped /proc/$!/status; do :; done
echo ready; wait`

func TestStopEndsTheWholeTree(t *testing.T) {
	for name, test := range map[string]struct {
		script  string
		request job.Request
	}{
		"by SIGTERM":                  {tree, job.Request{Grace: long}},
		"by SIGKILL, after the grace": {"trap '' TERM; " + tree, job.Request{Grace: short}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newNode(t).run(test.script, test.request)
			pids := a.pids()
			a.send(stop(job.ReasonCancelled))
			if state := a.result(); state.Exit.Reason.Code != job.ReasonCancelled {
				t.Errorf("it ended with %+v", state.Exit)
			}
			if len(pids) != 4 || slices.ContainsFunc(pids, process.Alive) {
				t.Errorf("some of %v are left", pids)
			}
		})
	}
}

func TestStopAtOnceCutsTheGraceShortAndKeepsTheFirstReason(t *testing.T) {
	a := newNode(t).run("trap 'echo asked' TERM"+idle, job.Request{Grace: long})
	a.send(stop(job.ReasonCancelled))
	a.awaitOutput("asked")
	a.send(supervisor.Command{Stop: &job.Reason{Code: job.ReasonGPUFault}, AtOnce: true})
	a.wantExit(job.ReasonCancelled, 137)
}

func TestPreemptionHasAWarningAndACancelHasNone(t *testing.T) {
	n := newNode(t)
	request := job.Request{Warning: job.Warning{Signal: job.Signal(syscall.SIGUSR1), Before: long}, Grace: long}
	for reason, status := range map[job.ReasonCode]int{job.ReasonPreempted: 10, job.ReasonCancelled: 15} {
		a := n.run("trap 'exit 10' USR1; trap 'exit 15' TERM"+idle, request)
		a.send(stop(reason))
		a.wantExit(reason, status)
	}
}

func TestSupervisorThatIsToldToStopEndsItsJobFirst(t *testing.T) {
	a := newNode(t).run("trap 'exit 7' TERM; echo $PPID >pids"+idle, job.Request{Grace: long})
	process.Signal(a.pids, syscall.SIGTERM)
	a.wantExit(job.ReasonNodeLost, 7)
}
