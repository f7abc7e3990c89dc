package slurm_test

import (
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
)

func FuzzHostRangesReadBack(f *testing.F) {
	f.Add("gpu[08-11,3],rack[1-2]n[1-3],head")
	f.Add("gpu200101,gpu200102")
	f.Fuzz(func(t *testing.T, text string) {
		names, err := slurm.HostList(text)
		if err != nil || len(names) == 0 {
			return
		}
		short := slurm.HostRanges(names)
		if again, err := slurm.HostList(short); err != nil || !slices.Equal(again, names) {
			t.Errorf("%v is written as %q, which is %v: %v", names, short, again, err)
		}
	})
}
