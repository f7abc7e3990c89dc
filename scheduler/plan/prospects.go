package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// Prospect is where and when a job is forecast to start. Nothing is kept for it.
type Prospect struct {
	Job   job.ID
	Parts []job.Part
	Start time.Time
}

// Prospects gives those of the first jobs in the queue whose reservations have no start, or that have none.
func (plan *Plan) Prospects() []Prospect {
	plan.mutex.Lock()
	defer plan.mutex.Unlock()
	return plan.explainer.listProspects()
}

// listProspects books the upcoming jobs one after another, as if each held a reservation and all forecasts came true.
func (e *explainer) listProspects() []Prospect {
	p := e.pass
	if e.hasProspects || p.snapshot.Runs == nil || len(p.upcoming) == 0 {
		return e.prospects
	}
	e.hasProspects = true
	s := p.scratch(func(*job.Job) bool { return false })
	for _, d := range p.decided {
		if d.placements == nil {
			continue
		}
		next, at := s.scratchEntry(d.job), d.start
		parts := partsOf(d.job, d.placements)
		placements := s.nodes.placementsOn(next, parts)
		if at >= timeline.Horizon && placements != nil {
			at = s.placer.fitOn(next, placements)
			e.addProspect(d.job, parts, at)
		}
		if at != timeline.Forever {
			s.bookScratch(next, placements, at)
		}
	}
	for _, j := range p.upcoming {
		next, allowed := s.withinLimits(s.scratchEntry(j))
		if !allowed || e.reservationOf(j) != nil {
			continue
		}
		at, placements := s.placer.fitLater(next, 1)
		if at == 1 { // The pass did not start it, so its forecast is not enough to get it ahead of the reservations.
			byLimit := next
			byLimit.shape = next.byLimit()
			at, placements = s.placer.fitLater(byLimit, 1)
		}
		if placements != nil && at > 1 {
			e.addProspect(j, partsOf(j, placements), at)
			s.bookScratch(next, placements, at)
		}
	}
	return e.prospects
}

func (e *explainer) addProspect(j *job.Job, parts []job.Part, at timeline.Instant) {
	if at < timeline.Horizon {
		e.prospects = append(e.prospects, Prospect{j.ID, parts, e.pass.timeOf(at)})
	}
}

func (e *explainer) upcomingIncludes(j *job.Job) bool {
	if e.upcoming == nil {
		e.upcoming = map[job.ID]bool{}
		for _, one := range e.pass.upcoming {
			e.upcoming[one.ID] = true
		}
	}
	return e.upcoming[j.ID]
}

// prospectOf is nil for a job that has none.
func (e *explainer) prospectOf(j *job.Job) *Prospect {
	if !e.upcomingIncludes(j) {
		return nil
	}
	for i, prospect := range e.listProspects() {
		if prospect.Job == j.ID {
			return &e.prospects[i]
		}
	}
	return nil
}
