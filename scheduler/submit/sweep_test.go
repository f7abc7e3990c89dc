package submit

import (
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Whatever a grid or a lines file holds, each value reaches its member as it is.
func FuzzSweepValues(f *testing.F) {
	f.Add("lr=0.1,001-010:3,{line}", "one\n# not\n  two {lr} \n")
	f.Fuzz(func(t *testing.T, grid, lines string) {
		const mostValues = 1000 // More would only slow the search.
		axis, err := ParseAxis(grid)
		if err != nil || len(axis.Values) > mostValues {
			return
		}
		sweep := job.Sweep{linesOf(lines), axis}
		if sweep.Check() != nil {
			return
		}
		for _, value := range slices.Concat(sweep[0].Values, axis.Values) {
			if value == "" || value != strings.TrimSpace(value) {
				t.Errorf("the value %q", value)
			}
			if got := (job.Placeholders{axis.Name: value}).Expand("<{" + axis.Name + "}>"); got != "<"+value+">" {
				t.Errorf("%q became %q", value, got)
			}
		}
	})
}
