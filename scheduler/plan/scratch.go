package plan

import (
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// scratchSchedule is for trying out what a pass did not decide.
type scratchSchedule struct {
	schedule
	entries entryMaker
}

// scratch gives a schedule on which the jobs that hold resources after this pass are booked, but for some, and nothing is reserved.
func (p *pass) scratch(leaveOut func(*job.Job) bool) *scratchSchedule {
	s := &scratchSchedule{}
	s.begin(p.snapshot, p.rules, p.now)
	s.entries = entryMaker{schedule: &s.schedule, awaitedSizes: p.entries.awaitedSizes}
	s.useBudgets(p.plan.Budgets)
	s.demands.demandCache, s.classes.anyWide = p.demands.demandCache, p.classes.anyWide
	s.nodes.layOut(p.snapshot.Nodes, p.rules)
	for _, j := range p.jobs.placed {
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

// scratchEntry goes by any forecast, since nothing is decided on a scratch schedule.
func (s *scratchSchedule) scratchEntry(j *job.Job) queueEntry {
	return s.scratchEntryAt(j, new(s.entries.entryOf(j)).chosenSize())
}

func (s *scratchSchedule) scratchEntryAt(j *job.Job, size job.Size) queueEntry {
	next, match := s.inTurn(s.entries.atSize(s.entries.queueEntryOf(j), size)), s.snapshot.Runs.Match(j)
	if expected := match.Best(0); expected.Known() {
		next.length = min(slowed(timeline.Length(expected.Length), &j.Request, size), next.limit)
	}
	return next
}

func (s *scratchSchedule) bookScratch(next queueEntry, placements []placement, at timeline.Instant) {
	for i := range placements {
		s.nodes.book(&placements[i], placements[i].booking(next, at))
	}
	s.chargeLimits(next, placements, at)
}
