package forecast

import (
	"slices"
	"time"
)

const (
	// A few quick runs are often crashes or trials. So a group is trusted once it has some runs, or once they add up to some time.
	trustedRuns = 5
	trustedTime = 5 * time.Minute
	// leastSiteRuns is how many runs of other users it takes to say anything.
	leastSiteRuns = 3
)

// summary is what a group says of a job that has yet to start.
type summary struct {
	// length is the mean, or for a group of everyone's the longest: other users' jobs say little about this one.
	length  time.Duration
	count   uint8
	trusted bool
	// mixed means that the group has had runs of more than one narrowest group.
	mixed bool
}

// group is the latest runs of jobs that are alike. It is never changed once it is in a History.
type group struct {
	summary
	longest time.Duration
	// lengths has the oldest first.
	lengths [runsPerGroup]time.Duration
	basis   Basis
	// learnt is the History's count when the latest run came, and from is that run's narrowest group.
	learnt int64
	from   groupKey
	// record is set in the narrowest group of a kind of job.
	record *Record
}

// with may be called on nil.
func (g *group) with(length time.Duration, basis Basis, from groupKey, learnt int64) *group {
	next := group{basis: basis, from: from}
	if g != nil {
		next = *g
	}
	lengths := latest(next.lengths[:next.count], length)
	next.count = uint8(copy(next.lengths[:], lengths))
	next.mixed = next.mixed || next.from != from
	next.learnt, next.from, next.longest = learnt, from, slices.Max(lengths)
	var total time.Duration
	for _, one := range lengths {
		total += one
	}
	next.length = total / time.Duration(len(lengths))
	if basis.isSiteWide() {
		next.length = next.longest
	}
	next.trusted = len(lengths) >= trustedRuns || total >= trustedTime
	return &next
}

// latest gives a new list with one more run, less the oldest if it is full.
func latest[T any](runs []T, run T) []T {
	return append(slices.Clone(runs[max(len(runs)+1-runsPerGroup, 0):]), run)
}

// meanBeyond gives the mean of the runs that lasted longer than some time, and how many those are.
func (g *group) meanBeyond(ran time.Duration) (mean time.Duration, count int) {
	var total time.Duration
	for i := 0; i < int(g.count) && g.longest > ran; i++ {
		if g.lengths[i] > ran {
			total += g.lengths[i]
			count++
		}
	}
	return total / time.Duration(max(count, 1)), count
}
