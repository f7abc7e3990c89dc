package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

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
func (c *Core) NextPass(force bool) (plan.Snapshot, bool) {
	if !c.passes.stale && !force {
		return plan.Snapshot{}, false
	}
	c.passes = passes{}
	snapshot := c.Snapshot()
	snapshot.PreemptsFrom = c.preemptsFrom()
	return snapshot, true
}

// preemptsFrom gives the nodes time to report to a new controller. One that is still to come may have room, or victims
// that are stopping already, so a job that was preempted meanwhile could lose its work for nothing.
func (c *Core) preemptsFrom() time.Time {
	for n := range c.AllNodes() {
		if !c.Connected(n.Name) && !slices.Contains(c.Site.Down, n.Name) {
			return c.tookOverAt.Add(downAfter)
		}
	}
	return time.Time{}
}

// Adopt starts the jobs of a plan. Only this step books anything, so what was free in the snapshot
// is free still; a start is dropped only if its job, its nodes or the rules have changed since.
func (c *Core) Adopt(now time.Time, made *plan.Plan) { c.BeginAdopting(now, made, len(made.Starts)) }

// BeginAdopting is Adopt for only so many starts. While Adopting, AdoptMore must follow in later batches.
func (c *Core) BeginAdopting(now time.Time, made *plan.Plan, most int) {
	c.gpuStates.touchReserved(now, c.Plan.Reservations)
	c.gpuStates.touchReserved(now, made.Reservations)
	c.gpuStates.touchSetAsides(now)
	c.reviewBarriers(now)
	c.evictForSetAsides(now)
	if !c.passes.invalid {
		c.reviewBudgets(now, made.Budgets)
	}
	if c.probation.Evaluate(now) {
		c.passes.stale = true
	}
	c.Plan, c.passes.unadopted = made, made.Starts
	c.AdoptMore(now, most)
}

// Adopting reports whether the plan has starts left.
func (c *Core) Adopting() bool { return len(c.passes.unadopted) > 0 }

// AdoptMore takes the plan's next starts, and with the last of them its evictions.
func (c *Core) AdoptMore(now time.Time, most int) {
	made, starts := c.Plan, c.passes.unadopted[:min(most, len(c.passes.unadopted))]
	c.passes.unadopted = c.passes.unadopted[len(starts):]
	if c.passes.invalid {
		c.passes.unadopted = nil
		return
	}
	for _, start := range starts {
		if !c.unchanged(start.Job) || c.anyOutOfService(start.Job, start.Parts) {
			c.passes.stale = true
			continue
		}
		if c.holdIfStray(now, start.Job, start.Parts) {
			continue
		}
		notice := job.Notice{At: now, Kind: job.EventAssigned, Job: start.Job.ID, Node: start.Parts[0].Node}
		places := make([]string, len(start.Parts))
		parts := slices.Clone(start.Parts)
		for i := range parts {
			places[i] = parts[i].Place()
			c.markAdvisory(&parts[i])
		}
		notice.Text = job.List(places)
		event := &job.Event{Notice: notice, Parts: parts, Size: start.Size, Standing: start.Standing, Lease: c.leaseFor(start.Job)}
		if start.Job.NeedsAlias() {
			c.LastNumber++
			event.Alias = c.LastNumber
		}
		assigned := c.apply(event)
		for _, part := range parts {
			c.outbox.addStart(part.Node, assigned)
		}
		if c.probation.BeginTrial(assigned, now) { // The rest of the plan may put more there.
			c.passes.unadopted = nil
			return
		}
	}
	if c.Adopting() {
		return
	}
	for _, eviction := range made.Evictions {
		c.preempt(now, eviction)
	}
	for _, opening := range made.Openings {
		c.growIfDue(now, opening)
	}
	for _, j := range made.Refused {
		if c.Live(j.ID) == j {
			reason := made.Wait(j).Reason
			reason.Code, reason.Text = job.ReasonResources, "could not start at once: "+reason.Text
			c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventEnded, Job: j.ID, Text: reason.Text}, Reason: reason})
		}
	}
}

// unchanged reports whether a waiting job is as the planner saw it.
func (c *Core) unchanged(planned *job.Job) bool {
	if j := c.Live(planned.ID); j != nil {
		return j == planned
	}
	member := c.Current(planned.ID)
	return member != nil && member.State == job.Queued && len(member.Awaits) == 0 && member.Edits == planned.Edits
}

// preempt stops all of the victims or none. If any has gone meanwhile, fewer may do.
func (c *Core) preempt(now time.Time, eviction plan.Eviction) {
	var ids []job.ID
	for _, victim := range eviction.Victims {
		j := c.Live(victim.ID)
		if !c.unchanged(eviction.Job) || j == nil || j.AttemptID() != victim.AttemptID() || j.State != job.Starting && j.State != job.Running ||
			c.anyOutOfService(eviction.Job, eviction.Parts) {
			c.passes.stale = true
			return
		}
		ids = append(ids, j.ID)
	}
	by := eviction.Job.ID
	c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventPreempting, Job: by, Text: "in place of " + job.List(ids)}})
	for _, id := range ids {
		c.stop(job.Notice{At: now, Job: id}, job.Reason{Code: job.ReasonPreempted, Text: fmt.Sprint("preempted by job ", by), BlockedBy: []job.ID{by}})
	}
}

// growIfDue stops a flexible job, which then starts again on the room that the plan has found for it.
func (c *Core) growIfDue(now time.Time, opening plan.Opening) {
	j := c.Live(opening.Attempt.Job)
	if opening.Due && j != nil && j.AttemptID() == opening.Attempt && j.State == job.Running && plan.MayGrow(j, c.Rules) {
		c.stop(job.Notice{At: now, Job: j.ID}, job.Reason{Code: job.ReasonResized, Text: "restarted to run on " + opening.Size.Describe()})
	}
}

func (c *Core) anyOutOfService(j *job.Job, parts []job.Part) bool {
	return slices.ContainsFunc(parts, func(part job.Part) bool { return c.outOfService(part, j.Request.Maintenance) })
}

func (c *Core) outOfService(part job.Part, despiteDrain bool) bool {
	if n := c.Node(part.Node); !c.Connected(part.Node) || n.Problem != "" || n.Drained("") != "" && !despiteDrain {
		return true
	}
	hardware := c.Node(part.Node).UsableHardware()
	return slices.ContainsFunc(part.Devices, func(device job.Device) bool {
		i := hardware.Find(device.GPU)
		return i < 0 || hardware.GPUs[i].Problem != ""
	})
}

// markAdvisory says so where no fence keeps other jobs off a device.
func (c *Core) markAdvisory(part *job.Part) {
	if c.Node(part.Node).Fence != link.FenceHard {
		part.Devices = slices.Clone(part.Devices)
		for i := range part.Devices {
			part.Devices[i].Limit = job.LimitAdvisory
		}
	}
}
