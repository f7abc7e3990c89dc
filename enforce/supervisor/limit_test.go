package supervisor_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// short is a time that a test sits through, and long one that it never does.
const short, long = 300 * time.Millisecond, time.Hour

// setLimit gives the state once the limit is in force. Tests bring a limit forward only when their script has set
// its traps, so a slow start cannot fail them.
func (a *attempt) setLimit(limit time.Duration) supervisor.State {
	a.t.Helper()
	a.send(supervisor.Command{Limit: &limit})
	return a.awaitState("its limit changes", func(state supervisor.State) bool { return state.Limit == limit })
}

func TestJobIsStoppedAtItsLimit(t *testing.T) {
	before := time.Now()
	exit := newNode(t).start("sleep 1000", job.Request{Time: short}).result().Exit
	if exit.Reason.Text != job.TimedOut(short).Text || exit.At.Sub(before) < short {
		t.Errorf("after %s: %+v", exit.At.Sub(before), exit)
	}
}

func TestWarningComesAheadOfTheLimitAndSIGTERMAtIt(t *testing.T) {
	warning := job.Warning{Signal: job.Signal(syscall.SIGUSR1), Before: long}
	a := newNode(t).run("trap 'echo warned' USR1; trap 'exit 7' TERM"+idle, job.Request{Time: 2 * long, Warning: warning, Grace: long})
	a.setLimit(long)
	a.awaitOutput("warned")
	if state := a.setLimit(3 * long); state.Stopping.Code != "" {
		t.Errorf("the warning stopped it: %+v", state.Stopping)
	}
	a.setLimit(long)
	await(t, "the new limit has its own warning", func() bool { return slices.Equal(a.read("out"), []string{"ready", "warned", "warned"}) })
	a.setLimit(time.Nanosecond)
	a.wantExit(job.ReasonTimeout, 7)
}

func TestJobThatOutstaysItsLimitIsKilledAfterItsGrace(t *testing.T) {
	a := newNode(t).run("trap '' TERM"+idle, job.Request{Time: long, Grace: short})
	before := time.Now()
	a.setLimit(time.Nanosecond)
	if had := a.wantExit(job.ReasonTimeout, 137).Exit.At.Sub(before); had < short {
		t.Errorf("it had only %s of its grace", had)
	}
}

func TestChangedLimitCountsFromTheStart(t *testing.T) {
	a := newNode(t).run(":"+idle, job.Request{})
	first := a.setLimit(long)
	if left := time.Duration(first.LimitAt - supervisor.Uptime()); left <= 0 || left > long {
		t.Errorf("it has %s left", left)
	}
	if lifted := a.setLimit(0); lifted.LimitAt != 0 {
		t.Errorf("with no limit: %+v", lifted)
	}
	await(t, "it has run for a while", func() bool { return time.Since(first.StartedAt) > short })
	before := supervisor.Uptime()
	if passed := a.setLimit(time.Nanosecond); passed.LimitAt >= before {
		t.Errorf("a limit that has passed is %s ahead", time.Duration(passed.LimitAt-before))
	}
	a.wantExit(job.ReasonTimeout, 137)
}

func TestJobOutlivesALimitThatWasRaisedOrLifted(t *testing.T) {
	for _, later := range []time.Duration{long, 0} {
		n := newNode(t)
		// On a busy machine the first limit may pass before the second is set, so it doubles until it has not.
		for limit := short; ; limit *= 2 {
			a := n.run("trap '' TERM; trap 'exit 0' HUP"+idle, job.Request{Time: 2 * long, Grace: long})
			a.setLimit(limit)
			state := a.setLimit(later)
			if time.Since(state.StartedAt) >= limit {
				continue
			}
			await(t, "the first limit is well past", func() bool { return time.Since(state.StartedAt) > limit+short })
			a.finish()
			a.wantExit(job.ReasonExit, 0)
			break
		}
	}
}
