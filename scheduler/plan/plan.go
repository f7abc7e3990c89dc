// Package plan decides which jobs start, which hold a reservation, and why the rest wait.
//
// Make is a pure function of a snapshot, the policy and a time. It touches no clock, disk or network
// and does not depend on map order, so the controller, replay, why and --dry-run all agree.
//
// Each node has a timeline of what is free on every GPU, and of CPUs and memory. Waiting jobs are
// taken in order: each starts if it fits now, or preempts jobs that give way to it, or else books its
// earliest fit, until the reservations are used up. The rest may go ahead wherever they fit around those.
//
// Once the history has something to go on, jobs are booked for their forecast run times, and only a few reserve
// anything. lending.go says which, and what keeps wrong forecasts from starving them.
//
// A flexible job is tried at each of its sizes, in sizes.go, and restarted larger in grow.go. licenses.go counts licenses.
//
// Start reading at pass.go, and at walk.go, which walks the queue. The placer finds nodes and GPUs for a job, and ranks
// them by the criteria in score.go. The preemptor and the reserver serve the jobs that cannot start at once. The explainer
// says afterwards why a job waits. Package timeline does the arithmetic of what is free when.
package plan

import (
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Node is a machine as the planner sees it.
type Node struct {
	Name inventory.NodeName
	inventory.Hardware
	// Unavailable says why the node takes no jobs now, and is empty if it takes them.
	Unavailable string
	// OnlyDrained means that a drain is all that keeps jobs off it.
	OnlyDrained bool
}

// Snapshot is the cluster at one moment. The planner changes nothing in it.
type Snapshot struct {
	Nodes []Node
	// Jobs are those that have not ended, in the order of their submission.
	Jobs []*job.Job
	// Reservations are those of the previous pass.
	Reservations []Reservation
	// Memory is that of the previous pass too.
	Memory
	SetAsides []job.SetAside
	Avoided   []Avoidance
	Uses      rank.Uses
	Runs      *forecast.History
	Spending  budget.Ledger
	// Absent are the nodes that are not connected, and may be back soon.
	Absent []Absence
}

func (s *Snapshot) past() rank.Past {
	return rank.Past{Uses: s.Uses, Runs: s.Runs}
}

// Memory is what one pass tells the next, beside its reservations. To lose it, as in a restart, only shifts some timers.
type Memory struct {
	Openings []Opening
	// TurnsEnd has, for each queue that has lately had all the turns that it may have at once, when that ends or ended.
	TurnsEnd map[job.QueueName]time.Time
}

// Start is a job to start now.
type Start struct {
	Job   *job.Job
	Parts []job.Part
	// Size is set for a flexible job.
	Size     job.Size
	Standing job.Standing
}

// Reservation is a waiting job's claim on named devices.
type Reservation struct {
	Job   job.ID
	Parts []job.Part
	// Size is set for a flexible job.
	Size job.Size
	// Start is zero for an open reservation: one behind a job with no time limit.
	Start time.Time
	// IdleSince is when an open reservation first kept something idle, or zero.
	IdleSince time.Time
	// IsForecast means that Start rests on a forecast of when some job ends.
	IsForecast bool
	// Since is when the job began to hold a reservation, without a break.
	Since time.Time
	// Closed means that forecasts no longer let other jobs use its devices.
	Closed bool
	// KeepUntil is when a reservation that rests on a forecast may next choose its devices afresh.
	KeepUntil time.Time
}

// Plan is the result of one pass. It is safe for concurrent use.
type Plan struct {
	Starts       []Start
	Reservations []Reservation
	Evictions    []Eviction
	Memory
	// Refused are the jobs that asked to start at once, and cannot.
	Refused []*job.Job
	// Budgets are as they stood at the pass.
	Budgets budget.Standings
	// Wake is when time alone will next change the plan, or zero.
	Wake time.Time

	// mutex guards the explainer, which caches its answers and reuses the memory of the pass.
	mutex     sync.Mutex
	explainer explainer
}

// Make plans one pass.
func Make(snapshot Snapshot, rules policy.Policy, now time.Time) *Plan {
	p := newPass(snapshot, &rules, now)
	p.readBudgets()
	p.forecastsAtOnce = p.runs != nil
	p.nodes.layOut(snapshot.Nodes, p.rules)
	p.jobs.readJobs(snapshot.Jobs)
	return p.decide().plan
}

func (plan *Plan) startOf(j *job.Job) *Start {
	if i := slices.IndexFunc(plan.Starts, func(s Start) bool { return s.Job.ID == j.ID }); i >= 0 {
		return &plan.Starts[i]
	}
	return nil
}
