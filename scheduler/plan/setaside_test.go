package plan_test

import (
	"fmt"
	"strings"
	"testing"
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
