package cards_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestFaultsOutlastARebootUntilTheyAreCleared(t *testing.T) {
	n := newNode(t, "n=3xA100-40"+noAdvice)
	n.look()
	check(n.machine.BreakCard(0, "xid=62"))
	check(n.machine.BreakCard(1, "xid=48"))
	n.look()
	check(n.machine.Reboot()) // It empties the kernel's log, so only the file has them.
	check(n.reopen())
	n.admit(n.whole(0))
	n.admit(n.whole(1))
	n.look()
	n.wantProblems("XID 62", "XID 48", "")
	if len(n.killed) != 1 || n.killed[0].Code != job.ReasonGPUFault {
		t.Errorf("only the fatal one should end a job: %v", n.killed)
	}
	n.Clear(n.uuid(0))
	check(n.reopen())
	n.wantProblems("", "XID 48", "")
	if counts := n.Cards()[0].Errors; counts.Total() != 1 {
		t.Errorf("the cleared card's errors are counted as %v", counts)
	}
}

func TestKernelLogCountsOnceAndOnlyFromTheFirstRun(t *testing.T) {
	n := newNode(t, "n=2xT4"+noAdvice)
	check(n.machine.BreakCard(0, "xid=62"))
	n.look()
	n.stop()
	check(n.machine.BreakCard(1, "xid=64"))
	check(n.reopen())
	n.look()
	n.wantProblems("", "XID 64")
	n.Clear(n.uuid(1))
	check(n.reopen())
	n.look()
	n.wantProblems("", "")
}

func TestFileThatIsNotUnderstoodIsRefusedUntouched(t *testing.T) {
	for name, test := range map[string]struct{ text, why string }{
		"newer":                   {`{"format": 1000}`, "newer Tessel"},
		"newer, in another shape": {`{"faults": [1], "format": 1000}`, "newer Tessel"},
		"cut short":               {`{"format": 1, "kno`, "cannot read"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "n=1xT4")
			check(os.WriteFile(n.file, []byte(test.text), 0o600))
			if err := n.reopen(); err == nil || !strings.Contains(err.Error(), test.why) || !strings.Contains(err.Error(), n.file) {
				t.Errorf("Open gave %v", err)
			}
			if text := string(must(os.ReadFile(n.file))); text != test.text {
				t.Errorf("the file now has %s", text)
			}
		})
	}
}
