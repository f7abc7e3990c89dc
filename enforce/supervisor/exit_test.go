package supervisor_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestStatusAndSignalAreRecorded(t *testing.T) {
	n := newNode(t)
	for _, test := range []struct {
		script string
		status int
		text   string
	}{
		{"true", 0, "exited with status 0"},
		{"exit 3", 3, "exited with status 3"},
		{"exit 137", 137, "exited with status 137"},
		{"kill -KILL $$", 137, "killed by SIGKILL"},
		{"kill -TERM $$", 143, "killed by SIGTERM"},
	} {
		state := n.start(test.script, job.Request{}).wantExit(job.ReasonExit, test.status)
		if state.Exit.Reason.Text != test.text || !state.Claimed || state.Exit.At.Before(state.StartedAt) || state.Used.CPU == nil {
			t.Errorf("%s: %+v, in %+v", test.script, state.Exit, state)
		}
	}
}

func TestJobThatCannotStartHasAReasonAndNoStatus(t *testing.T) {
	a := newNode(t).start("", job.Request{}, func(spec *supervisor.Spec) { spec.Program.Args = []job.Raw{"no-such-program"} })
	state := a.wantExit(job.ReasonLaunchFailed, noStatus)
	if !strings.Contains(state.Exit.Reason.Text, "cannot run no-such-program") || !state.StartedAt.IsZero() || state.FenceFailed {
		t.Errorf("%+v, in %+v", state.Exit, state)
	}
}

func TestUserSignalReachesOnlyThoseThatHandleIt(t *testing.T) {
	a := newNode(t).run(`sh -c 'trap "exit 5" USR1; echo ready; while :; do sleep 0.05; done'; exit $(($? + 1))`, job.Request{})
	a.send(supervisor.Command{Signal: job.Signal(syscall.SIGUSR1)})
	a.wantExit(job.ReasonExit, 6)
}

func TestLeftoversAreKilledAndNamed(t *testing.T) {
	a := newNode(t).start(`setsid sleep 1000 & echo $! >pids; until grep -qx sleep /proc/$!/comm; do :; done`, job.Request{})
	state, pids := a.wantExit(job.ReasonExit, 0), a.pids()
	if len(pids) != 1 || slices.ContainsFunc(pids, process.Alive) || !state.KilledLeftovers || !strings.HasSuffix(state.Exit.Reason.Text, "killed: sleep") {
		t.Errorf("it left %v: %+v", pids, state.Exit)
	}
}
