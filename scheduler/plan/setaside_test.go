package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func TestSetAsideNamesJobsInTheWayAndRefusesOverlap(t *testing.T) {
	w := newWorld("n=3xT4")
	w.play(t, "-g 1; -g 1 -t 2h; -g 1 -t 30m")
	for _, step := range [][2]string{
		{"n 2 1h 1h ann", "[2] <nil>"}, {"n 2 1h 1h bob", "only 1 GPU that no other"}, {"n 0 1h 1h bob", "reservation 1 has GPUs"},
		{"n 4 9h 1h bob", "has only 3 GPUs"}, {"m 1 1h 1h", "no node named m"}, {"n 0 1h 1h", "[1 2] <nil>"},
	} {
		if got := fmt.Sprintln(w.setAside(strings.Fields(step[0]))); !strings.Contains(got, step[1]) {
			t.Errorf("%s: %s", step[0], got)
		}
	}
}

func TestJobThatWaitsForMaintenanceKeepsNothingFromOtherNodes(t *testing.T) {
	for _, untilResumed := range []bool{true, false} {
		w := newWorld("big=8xT4", "small=4xT4")
		w.rules.Order, w.rules.Limits.GPUsPerUser = policy.FIFO, gpus(8)
		w.addLicense("seat", 2, policy.PerJob)
		if _, err := w.setAside(strings.Fields("big 0 0 8h")); err != nil {
			t.Fatal(err)
		}
		w.SetAsides[0].UntilResumed = untilResumed
		w.submit("-g 8 --license seat:2", "-g 1 -t 2h --license seat")
		w.expect(t, outcomes{2: "small:0"})
		w.submit("-g 1")
		w.expect(t, outcomes{3: "small:1"})
	}
}

func TestJobReservesANodeThatIsNotInOpenEndedMaintenance(t *testing.T) {
	w := newWorld("a=2xT4", "b=2xT4")
	if _, err := w.setAside(strings.Fields("a 0 0 8h")); err != nil {
		t.Fatal(err)
	}
	w.SetAsides[0].UntilResumed = true
	w.submit("-g 1")
	w.settle()
	w.submit("-g 2", "-g 1")
	w.expect(t, outcomes{2: "b:0,1 open", 3: "b:1 open"})
}
