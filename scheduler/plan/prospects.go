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

// scratch gives a pass on which the jobs that hold resources after this one are booked, but for some, and nothing is reserved.
func (p *pass) scratch(leaveOut func(*job.Job) bool) *pass {
	s := newPass(p.snapshot, p.rules, p.now)
	s.awaitedSizes = p.awaitedSizes
	s.useBudgets(p.plan.Budgets)
	s.demands.demandCache, s.classes.anyWide = p.demands.demandCache, p.classes.anyWide
	s.nodes.layOut(p.snapshot.Nodes, p.rules)
	for _, j := range p.placed {
		if !leaveOut(j) {
			s.bookPlaced(j)
			s.limits.chargePlaced(j)
		}
	}
	s.bookSetAsides()
	s.nodes.index.build(s.nodes.all)
	s.bookForecasts(p.snapshot.Runs, true)
	for _, start := range p.plan.Starts {
		next := s.scratchEntryAt(start.Job, start.Size)
		s.bookScratch(next, s.nodes.placementsOn(next, start.Parts), 0)
	}
	return s
}

// scratchEntry goes by any forecast, since nothing is decided on a scratch pass.
func (p *pass) scratchEntry(j *job.Job) queueEntry {
	return p.scratchEntryAt(j, new(p.entryOf(j)).chosenSize())
}

func (p *pass) scratchEntryAt(j *job.Job, size job.Size) queueEntry {
	next, match := p.inTurn(p.atSize(p.queueEntryOf(j), size)), p.snapshot.Runs.Match(j)
	if expected := match.Best(0); expected.Known() {
		next.length = min(slowed(timeline.Length(expected.Length), &j.Request, size), next.limit)
	}
	return next
}

func (p *pass) bookScratch(next queueEntry, placements []placement, at timeline.Instant) {
	for i := range placements {
		p.nodes.book(&placements[i], placements[i].booking(next, at))
	}
	p.chargeLimits(next, placements, at)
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
