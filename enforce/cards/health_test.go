package cards_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A driver before R570 gives no advice on recovery, so the XID alone decides.
const noAdvice = ",driver=550"

func TestXIDDecidesWhatBecomesOfACardAndItsJob(t *testing.T) {
	for name, test := range map[string]struct {
		model   string
		xid     inventory.XID
		problem string
		killed  bool
	}{
		"fatal":                    {"A100-40", 62, "XID 62", true},
		"mild":                     {"A100-40", 48, "reset it once its jobs have ended", false},
		"double bit before Ampere": {"T4", 48, "XID 48", true},
		"harmless":                 {"A100-40", 13, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "n=2x"+test.model+noAdvice)
			n.admit(n.whole(0))
			n.admit(n.whole(1))
			n.look()
			check(n.machine.BreakCard(1, fmt.Sprint("xid=", test.xid)))
			n.look()
			n.wantProblems("", test.problem)
			if _, neighbour := n.killed[0]; neighbour || (n.killed[1].Code == job.ReasonGPUFault) != test.killed {
				t.Errorf("the jobs that were killed are %v", n.killed)
			}
			if fault := n.Fault(n.uuid(1)); (fault.Code == job.ReasonGPUFault) != (test.problem != "") {
				t.Errorf("a failure there is put down to %+v", fault)
			}
			// It came both as an event and in the kernel's log.
			if counts := n.Cards()[1].Errors; counts.Total() != 1 || counts[0].XID != test.xid {
				t.Errorf("the errors are counted as %v", counts)
			}
		})
	}
}

func TestFatalXIDAfterAMildOneEndsTheJob(t *testing.T) {
	n := newNode(t, "n=1xA100-40"+noAdvice)
	n.admit(n.whole(0))
	n.look()
	for _, fault := range []string{"xid=48", "xid=95"} {
		check(n.machine.BreakCard(0, fault))
		n.look()
	}
	if !strings.Contains(n.killed[0].Text, "XID 95") {
		t.Errorf("the jobs that were killed are %v", n.killed)
	}
}

func TestClearHoldsUntilTheNextError(t *testing.T) {
	for _, driver := range []string{noAdvice, ",driver=580"} {
		t.Run(driver[1:], func(t *testing.T) {
			n := newNode(t, "n=1xT4"+driver)
			n.look()
			check(n.machine.BreakCard(0, "xid=62"))
			n.wantRefused(n.whole(0), "XID 62")
			check(n.machine.BreakCard(0, "xid=64")) // The manager has yet to see this one.
			n.Clear(n.uuid(0))
			n.prepare(n.whole(0))
			check(n.machine.BreakCard(0, "xid=119"))
			n.wantRefused(n.whole(0), "XID 119")
		})
	}
}

func TestFaultEndsWhenTheDriverNoLongerAsksForAReset(t *testing.T) {
	n := newNode(t, "n=1xT4")
	n.look()
	check(n.machine.BreakCard(0, "xid=62"))
	n.wantRefused(n.whole(0), "XID 62")
	check(n.machine.BreakCard(0, "clear"))
	n.prepare(n.whole(0))
}

func TestLostCardIsNoticedUnasked(t *testing.T) {
	n := newNode(t, "n=2xT4")
	n.admit(n.whole(1))
	n.start()
	check(n.machine.BreakCard(1, "lost"))
	n.await("its job is killed", func() bool { return n.killed[1].Code == job.ReasonGPUFault })
	n.await("the owner is told", func() bool { return n.told[1].Unreachable })
	n.wantProblems("", "lost")
}
