package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// schedule is the cluster over time, with all that one pass has booked so far. It decides nothing.
type schedule struct {
	snapshot Snapshot
	rules    *policy.Policy
	clock
	plan *Plan
	// runs is nil unless forecasts steer the pass.
	runs *forecast.History
	// forecastsAtOnce has the ends of placed jobs forecast as they are read, while they are in the processor's cache.
	forecastsAtOnce bool

	nodes       nodeTable
	demands     demandTable
	classes     classTable
	limits      limits
	promises    promises
	packer      packer
	placer      placer
	maintenance maintenance

	// decided has the jobs that were started or given a reservation before backfill, in that order.
	decided []decision
	// growable has the placed jobs that could be restarted larger.
	growable []*job.Job
}

// begin sets up an empty schedule. Its tables point at each other, so it must not be copied afterwards.
func (s *schedule) begin(snapshot Snapshot, rules *policy.Policy, now time.Time) {
	s.snapshot, s.rules, s.clock, s.plan = snapshot, rules, clock{now}, &Plan{}
	s.limits = newLimits(rules, &s.demands)
	s.demands.rules, s.demands.nodes = rules, &s.nodes
	if rules.UsesForecasts() && snapshot.Runs.Informed() {
		s.runs = snapshot.Runs
	}
	s.classes = classTable{rules: rules, setAsides: snapshot.SetAsides, now: now, runs: s.runs, turnsEnd: snapshot.TurnsEnd}
	s.promises = promises{nodes: &s.nodes}
	s.packer = packer{rules: rules, jobs: snapshot.Jobs, nodes: &s.nodes, demands: &s.demands}
	s.placer = placer{nodes: &s.nodes, demands: &s.demands, promises: &s.promises, packer: &s.packer}
}

type decision struct {
	job   *job.Job
	start timeline.Instant
	// placements is set for a reservation. victims is also set if the reservation is a claim.
	placements []placement
	victims    []blocker
	// isForecast means that the start rests on a forecast.
	isForecast bool
}

func (s *schedule) launch(next queueEntry, placements []placement) {
	for i := range placements {
		s.nodes.book(&placements[i], placements[i].booking(next, 0))
	}
	s.plan.Starts = append(s.plan.Starts, Start{next.job, partsOf(next.job, placements), next.chosenSize(), job.Standing{OnTurn: next.class.onTurn, OverBudget: next.class.overBudget}})
}

func (s *schedule) refuse(next queueEntry) {
	if next.immediate {
		s.plan.Refused = append(s.plan.Refused, next.job)
	}
}

func (s *schedule) wakeAt(when time.Time) {
	if s.plan.Wake.IsZero() || when.Before(s.plan.Wake) {
		s.plan.Wake = when
	}
}
