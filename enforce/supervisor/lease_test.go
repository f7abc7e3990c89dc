package supervisor_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func leaseUntil(until link.Uptime) func(*supervisor.Spec) {
	return func(spec *supervisor.Spec) { spec.LeaseUntil = until }
}

// runLeased runs a script under a short lease, and sends it some renewals. On a busy machine the lease may lapse
// before all that is done, so it doubles until it has not.
func (n *node) runLeased(script string, grace time.Duration, renewals ...link.Uptime) (*attempt, link.Uptime) {
	n.t.Helper()
	for length := 2 * short; length < patience; length *= 2 {
		until := supervisor.Uptime().Add(length)
		a := n.start(script, job.Request{Grace: grace}, leaseUntil(until))
		await(n.t, "it is ready or late", func() bool { return slices.Contains(a.read("out"), "ready") || supervisor.Uptime() > until })
		if a.renew(renewals) && supervisor.Uptime() < until {
			return a, until
		}
	}
	n.t.Fatal("no job started within its lease")
	return nil, 0
}

// renew reports whether the supervisor has taken the renewals, which its answer to a ping after them shows.
func (a *attempt) renew(renewals []link.Uptime) bool {
	handle, err := a.Connect()
	if err != nil {
		return false
	}
	defer handle.Close()
	defer time.AfterFunc(patience, func() { _ = handle.Close() }).Stop()
	for state := (supervisor.State{}); err == nil && state.StartedAt.IsZero(); {
		state, err = handle.Next()
	}
	for _, until := range renewals {
		_ = handle.Send(supervisor.Command{Renew: until}) // The last read would fail too.
	}
	_ = handle.Send(supervisor.Command{Ping: true})
	_, err = handle.Next()
	return err == nil
}

func TestLapsedLeaseStopsTheJobWithNoShim(t *testing.T) {
	n := newNode(t)
	a, until := n.runLeased("trap 'exit 7' TERM"+idle, long)
	n.Close()
	exit := a.wantExit(job.ReasonNodeLost, 7).Exit
	if left := time.Duration(until - supervisor.Uptime()); left > 0 || !strings.Contains(exit.Reason.Text, "lease") {
		t.Errorf("with %s of its lease left: %+v", left, exit)
	}
}

func TestRenewedLeaseKeepsTheJob(t *testing.T) {
	n := newNode(t)
	// The second renewal is an old one that comes late.
	renewed, until := n.runLeased("trap 'exit 0' HUP"+idle, 0, supervisor.Uptime().Add(long), 1)
	// This one's lease ends after the first's would have.
	n.start("sleep 1000", job.Request{}, leaseUntil(until.Add(2*short))).result()
	if !renewed.Supervised() {
		t.Fatalf("it ended with %+v", renewed.result().Exit)
	}
	renewed.connect()
	renewed.finish()
	renewed.wantExit(job.ReasonExit, 0)
}

func TestJobWhoseLeaseHasLapsedNeverStarts(t *testing.T) {
	a := newNode(t).start("true", job.Request{Grace: long}, leaseUntil(supervisor.Uptime()))
	a.wantExit(job.ReasonNodeLost, noStatus)
	if _, err := os.Stat(filepath.Join(a.folder, "out")); err == nil {
		t.Error("its output was opened")
	}
}
