package plan

import "github.com/tessel-scheduler/tessel/scheduler/job"

// explainer says why jobs wait, and what would start them sooner. It works on request, after the pass, from
// the timelines that made the decisions, so an explanation cannot disagree with the plan. It books nothing.
type explainer struct {
	pass *pass
	// waits caches the answer for jobs without a reservation, which depends only on their shape.
	waits map[shape]Wait
	// reserved indexes the reservations of the pass. It is nil until it is needed.
	reserved map[job.ID]*decision
	// upcoming indexes those of the pass. It, the prospects and idleGains are made when first needed.
	upcoming     map[job.ID]bool
	prospects    []Prospect
	hasProspects bool
	idleGains    *idleGains
}

func (e *explainer) reservationOf(j *job.Job) *decision {
	if e.reserved == nil {
		e.reserved = map[job.ID]*decision{}
		for i, d := range e.pass.decided {
			if d.placements != nil {
				e.reserved[d.job.ID] = &e.pass.decided[i]
			}
		}
	}
	return e.reserved[j.ID]
}

// nextMember gives the next member of an array that has one ready, and otherwise the job itself.
func nextMember(j *job.Job) *job.Job {
	if j.Members != nil {
		for next := range j.Request.Array.InStartOrder(j.Ready()) {
			return j.Member(next)
		}
	}
	return j
}
