package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

type failure struct {
	timeline.Resources
	length, limit timeline.Instant
}

// maxFailures bounds the search for a smaller request that failed.
const maxFailures = 64

// knownToFail reports whether a request that was no larger or longer could not start.
func (t *demandTable) knownToFail(s shape, failed []failure) bool {
	// A larger CPU-only job can start where a smaller one cannot, because a job that could never leave the kept
	// amounts is exempt from leaving them. For such a job, only a failure with the same amounts counts.
	exact := s.devices == 0 && !t.minUnkept.Covers(&s.Resources)
	for _, f := range failed {
		if f.length <= s.length && f.limit <= s.limit && (f.Resources == s.Resources || !exact && s.Covers(&f.Resources)) {
			return true
		}
	}
	return false
}

func (s shape) noteFailure(failed *[]failure) {
	*failed = slices.DeleteFunc(*failed, func(f failure) bool {
		return s.length <= f.length && s.limit <= f.limit && f.Covers(&s.Resources) && s.devices > 0
	})
	if len(*failed) == maxFailures {
		*failed = (*failed)[1:]
	}
	*failed = append(*failed, failure{s.Resources, s.length, s.limit})
}
