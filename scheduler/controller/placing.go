package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// adopter carries out the planner's decisions.
type adopter struct {
	*recorder
	attempts   *attemptTracker
	nodes      *reconciler
	operations *operations
}

// passes keeps track of the planner, which works beside the steps on a snapshot.
type passes struct {
	// stale means that something has changed since the last snapshot.
	stale bool
	// invalid means that the change was to the rules for placing jobs, so the plan of that snapshot is of no use.
	invalid bool
	// unadopted are the starts of the latest plan that are yet to be made.
	unadopted []plan.Start
}

func (p *passes) invalidate() { p.stale, p.invalid = true, true }

// NextPass gives the snapshot for a pass, if anything changed since the last. It must follow a
// commit, and its plan must be adopted before it is called again.
func (a *adopter) NextPass(force bool) (plan.Snapshot, bool) {
	if !a.passes.stale && !force {
		return plan.Snapshot{}, false
	}
	a.passes = passes{}
	return a.Snapshot(), true
}

// Adopt starts the jobs of a plan. Only this step books anything, so what was free in the snapshot
// is free still; a start is dropped only if its job, its nodes or the rules have changed since.
func (a *adopter) Adopt(now time.Time, made *plan.Plan) { a.BeginAdopting(now, made, len(made.Starts)) }

// BeginAdopting is Adopt for only so many starts. While Adopting, AdoptMore must follow in later batches.
func (a *adopter) BeginAdopting(now time.Time, made *plan.Plan, most int) {
	a.gpuStates.touchReserved(now, a.Plan.Reservations)
	a.gpuStates.touchReserved(now, made.Reservations)
	a.gpuStates.touchSetAsides(now)
	a.attempts.reviewBarriers(now)
	a.operations.evictForSetAsides(now)
	if !a.passes.invalid {
		a.reviewBudgets(now, made.Budgets)
	}
	if a.probation.Evaluate(now) {
		a.passes.stale = true
	}
	a.Plan, a.passes.unadopted = made, made.Starts
	a.AdoptMore(now, most)
}

// Adopting reports whether the plan has starts left.
func (a *adopter) Adopting() bool { return len(a.passes.unadopted) > 0 }

// AdoptMore takes the plan's next starts, and with the last of them its evictions.
func (a *adopter) AdoptMore(now time.Time, most int) {
	made, starts := a.Plan, a.passes.unadopted[:min(most, len(a.passes.unadopted))]
	a.passes.unadopted = a.passes.unadopted[len(starts):]
	if a.passes.invalid {
		a.passes.unadopted = nil
		return
	}
	for _, start := range starts {
		if !a.unchanged(start.Job) || a.anyOutOfService(start.Job, start.Parts) {
			a.passes.stale = true
			continue
		}
		if a.nodes.holdIfStray(now, start.Job, start.Parts) {
			continue
		}
		notice := job.Notice{At: now, Kind: job.EventAssigned, Job: start.Job.ID, Node: start.Parts[0].Node}
		places := make([]string, len(start.Parts))
		parts := slices.Clone(start.Parts)
		for i := range parts {
			places[i] = parts[i].Place()
			a.markAdvisory(&parts[i])
		}
		notice.Text = job.List(places)
		event := &job.Event{Notice: notice, Parts: parts, Size: start.Size, Standing: start.Standing, Lease: a.attempts.leaseFor(start.Job)}
		if start.Job.NeedsAlias() {
			a.LastNumber++
			event.Alias = a.LastNumber
		}
		assigned := a.apply(event)
		for _, part := range parts {
			a.outbox.addStart(part.Node, assigned)
		}
		if a.probation.BeginTrial(assigned, now) { // The rest of the plan may put more there.
			a.passes.unadopted = nil
			return
		}
	}
	if a.Adopting() {
		return
	}
	for _, eviction := range made.Evictions {
		a.preempt(now, eviction)
	}
	for _, opening := range made.Openings {
		a.growIfDue(now, opening)
	}
	for _, j := range made.Refused {
		if a.Live(j.ID) == j {
			reason := made.Wait(j).Reason
			reason.Code, reason.Text = job.ReasonResources, "could not start at once: "+reason.Text
			a.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventEnded, Job: j.ID, Text: reason.Text}, Reason: reason})
		}
	}
}

// unchanged reports whether a waiting job is as the planner saw it.
func (a *adopter) unchanged(planned *job.Job) bool {
	if j := a.Live(planned.ID); j != nil {
		return j == planned
	}
	member := a.Current(planned.ID)
	return member != nil && member.State == job.Queued && len(member.Awaits) == 0 && member.Edits == planned.Edits
}

// preempt stops all of the victims or none. If any has gone meanwhile, fewer may do.
func (a *adopter) preempt(now time.Time, eviction plan.Eviction) {
	var ids []job.ID
	for _, victim := range eviction.Victims {
		j := a.Live(victim.ID)
		if !a.unchanged(eviction.Job) || j == nil || j.AttemptID() != victim.AttemptID() || j.State != job.Starting && j.State != job.Running ||
			a.anyOutOfService(eviction.Job, eviction.Parts) {
			a.passes.stale = true
			return
		}
		ids = append(ids, j.ID)
	}
	by := eviction.Job.ID
	a.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventPreempting, Job: by, Text: "in place of " + job.List(ids)}})
	for _, id := range ids {
		a.attempts.stop(job.Notice{At: now, Job: id}, job.Reason{Code: job.ReasonPreempted, Text: fmt.Sprint("preempted by job ", by), BlockedBy: []job.ID{by}})
	}
}

// growIfDue stops a flexible job, which then starts again on the room that the plan has found for it.
func (a *adopter) growIfDue(now time.Time, opening plan.Opening) {
	j := a.Live(opening.Attempt.Job)
	if opening.Due && j != nil && j.AttemptID() == opening.Attempt && j.State == job.Running && plan.MayGrow(j, a.Rules) {
		a.attempts.stop(job.Notice{At: now, Job: j.ID}, job.Reason{Code: job.ReasonResized, Text: "restarted to run on " + opening.Size.Describe()})
	}
}

func (a *adopter) anyOutOfService(j *job.Job, parts []job.Part) bool {
	return slices.ContainsFunc(parts, func(part job.Part) bool { return a.outOfService(part, j.Request.Maintenance) })
}

func (a *adopter) outOfService(part job.Part, despiteDrain bool) bool {
	if n := a.Node(part.Node); !a.Connected(part.Node) || n.Problem != "" || n.Drained("") != "" && !despiteDrain {
		return true
	}
	hardware := a.Node(part.Node).UsableHardware()
	return slices.ContainsFunc(part.Devices, func(device job.Device) bool {
		i := hardware.Find(device.GPU)
		return i < 0 || hardware.GPUs[i].Problem != ""
	})
}

// markAdvisory says so where no fence keeps other jobs off a device.
func (a *adopter) markAdvisory(part *job.Part) {
	if a.Node(part.Node).Fence != link.FenceHard {
		part.Devices = slices.Clone(part.Devices)
		for i := range part.Devices {
			part.Devices[i].Limit = job.LimitAdvisory
		}
	}
}
