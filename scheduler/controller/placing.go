package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Snapshot gives the state for the planner. It only reads.
func (c *Core) Snapshot() plan.Snapshot {
	machines := c.machines
	if machines == nil {
		machines = c.listPlanNodes()
	}
	return plan.Snapshot{
		Nodes: machines, Jobs: slices.Clone(c.jobs), Reservations: c.plan.Reservations, SetAsides: c.site.SetAsides, Avoided: c.avoidances(), Uses: c.uses,
	}
}

// Rules gives the policy that is in force. It only reads.
func (c *Core) Rules() policy.Policy { return *c.rules }

// NextPass gives the snapshot for a pass, if anything changed since the last. It must follow a
// commit, and its plan must be adopted before it is called again.
func (c *Core) NextPass(force bool) (plan.Snapshot, bool) {
	if !c.stale && !force {
		return plan.Snapshot{}, false
	}
	c.stale, c.planned = false, c.generation
	c.planNodes()
	return c.Snapshot(), true
}

// Adopt starts the jobs of a plan. Only this step books anything, so what was free in the snapshot
// is free still; a start is dropped only if its job, its nodes or the rules have changed since.
func (c *Core) Adopt(now time.Time, made *plan.Plan) { c.BeginAdopting(now, made, len(made.Starts)) }

// BeginAdopting is Adopt for only so many starts. While Adopting, AdoptMore must follow in later batches.
func (c *Core) BeginAdopting(now time.Time, made *plan.Plan, most int) {
	c.reviewReserved(now, c.plan.Reservations)
	c.reviewReserved(now, made.Reservations)
	c.reviewSetAsides(now)
	c.reviewGatherings(now)
	c.reviewTrials(now)
	c.plan, c.unadopted = made, made.Starts
	c.AdoptMore(now, most)
}

// Adopting reports whether the plan has starts left.
func (c *Core) Adopting() bool { return len(c.unadopted) > 0 }

// AdoptMore takes the plan's next starts, and with the last of them its evictions.
func (c *Core) AdoptMore(now time.Time, most int) {
	made, starts := c.plan, c.unadopted[:min(most, len(c.unadopted))]
	if c.unadopted = c.unadopted[len(starts):]; c.planned != c.generation {
		c.unadopted = nil
		return
	}
	for _, start := range starts {
		if !c.unchanged(start.Job) || slices.ContainsFunc(start.Parts, c.outOfService) {
			c.stale = true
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
		assigned := c.apply(&job.Event{Notice: notice, Parts: parts, Lease: c.leaseFor(start.Job)})
		for _, part := range parts {
			c.orders = append(c.orders, order{node: part.Node, start: assigned})
		}
		if c.beginTrials(assigned, now) { // The rest of the plan may put more there.
			c.unadopted = nil
			return
		}
	}
	if c.Adopting() {
		return
	}
	for _, eviction := range made.Evictions {
		c.preempt(now, eviction)
	}
	for _, j := range made.Refused {
		if c.live(j.ID) == j {
			reason := made.Wait(j).Reason
			reason.Code, reason.Text = job.ReasonResources, "could not start at once: "+reason.Text
			c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventEnded, Job: j.ID, Text: reason.Text}, Reason: reason})
		}
	}
}

// unchanged reports whether a waiting job is as the planner saw it.
func (c *Core) unchanged(planned *job.Job) bool {
	if j := c.live(planned.ID); j != nil {
		return j == planned
	}
	member := c.current(planned.ID)
	return member != nil && member.State == job.Queued && len(member.Awaits) == 0 && member.Edits == planned.Edits
}

// preempt stops all of the victims or none. If any has gone meanwhile, fewer may do.
func (c *Core) preempt(now time.Time, eviction plan.Eviction) {
	var ids []job.ID
	for _, victim := range eviction.Victims {
		j := c.live(victim.ID)
		if !c.unchanged(eviction.Job) || j == nil || j.AttemptID() != victim.AttemptID() || j.State != job.Starting && j.State != job.Running ||
			slices.ContainsFunc(eviction.Parts, c.outOfService) {
			c.stale = true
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

func (c *Core) outOfService(part job.Part) bool {
	if !c.connected(part.Node) || c.nodes[part.Node].unavailable() != "" {
		return true
	}
	hardware := c.nodes[part.Node].hardware()
	return slices.ContainsFunc(part.Devices, func(device job.Device) bool {
		i := hardware.Find(device.GPU)
		return i < 0 || hardware.GPUs[i].Problem != ""
	})
}

// markAdvisory says so where no fence keeps other jobs off a device.
func (c *Core) markAdvisory(part *job.Part) {
	if c.nodes[part.Node].Fence != link.FenceHard {
		part.Devices = slices.Clone(part.Devices)
		for i := range part.Devices {
			part.Devices[i].Limit = job.LimitAdvisory
		}
	}
}
