package rank

import (
	"math"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Age has no cap, so that every job comes first in the end. But most of the age in a backlog comes from waiting behind
// the owner's own jobs, and it would outweigh any fair share. So a light user's jobs are lifted by that much age.
// A backlog that stops moving ages beyond the lift, and cannot starve. Someone who waits only for CPUs is not lifted,
// since that user would stay light however much they ran.

const (
	// backlogJobs is how many waiting jobs make a backlog.
	backlogJobs = 16
	// A user is heavy below the first factor, which is that of someone who has used just their due. The lift is whole from the second.
	heavyFactor, lightFactor = 0.5, 0.9
	// From a backlog of this age, a light user's jobs lose nothing for their run times either.
	wholeReliefAt = time.Hour
)

// backlog is what the census knows of one user's line.
type backlog struct {
	waiting int
	forGPUs bool
	// oldest is the longest wait among the jobs that wait, and served the longest that a running job had.
	oldest, served time.Duration
}

func (b backlog) plus(other backlog) backlog {
	return backlog{b.waiting + other.waiting, b.forGPUs || other.forGPUs, max(b.oldest, other.oldest), max(b.served, other.served)}
}

// age is how long the user's jobs wait although they keep starting. It is 0 for a short line.
func (b backlog) age(recentWait time.Duration) time.Duration {
	if b.waiting < backlogJobs {
		return 0
	}
	return min(b.oldest, max(b.served, recentWait))
}

// standing is the part of a priority that goes by the payer.
type standing struct {
	// fairShare includes the lift.
	fairShare, lift job.Points
	// relief is the part of a job's cost for its run time that is waived, from 0 to 1.
	relief float32
}

func (s standing) runTimeTerm(cost float32) job.Points { return -job.Points(cost * (1 - s.relief)) }

func (r *Ranker) standingOf(payer Payer) standing {
	own, known := r.fair[payer]
	if known || r.rules.Order != policy.ByPriority {
		return own
	}
	weights, factor := &r.rules.Priority, r.Shares.Factor(payer)
	if weights.FairShare > 0 && r.Shares.WaitForGPUs[payer.User] {
		lightness := min(max((factor-heavyFactor)/(lightFactor-heavyFactor), 0), 1)
		own.lift = job.Points(lightness * float64(weights.Age) * float64(r.Shares.Backlog) / float64(job.Day))
		own.relief = float32(lightness * min(float64(r.Shares.Backlog)/float64(wholeReliefAt), 1))
	}
	own.fairShare = job.Points(math.Round(float64(weights.FairShare)*factor)) + own.lift
	r.fair[payer] = own
	return own
}
