package controller

import (
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// recentReadings is about two minutes of a busy card's.
	recentReadings = 40
	// gaugeLife is twice the time between the readings of an idle card.
	gaugeLife = time.Minute
)

type gaugeKey struct {
	gpu     inventory.UUID
	attempt job.AttemptID
}

// gauge is in memory only. Its Recent is never changed once made.
type gauge struct {
	link.Gauge
	end time.Time
}

func (c *Core) noteGauges(now time.Time, name inventory.NodeName, readings []link.Reading) {
	for i := range readings {
		r := &readings[i]
		key := gaugeKey{r.GPU, r.Attempt}
		before := c.gauges[key]
		if r.GPU == "" || r.Length <= 0 || r.End.Equal(before.end) || r.Attempt != (job.AttemptID{}) && c.owner(name, r.Attempt) == nil {
			continue
		}
		after, percent := gauge{link.Gauge{GPU: r.GPU, Job: r.Attempt.Job, At: now, Memory: r.Peak}, r.End}, int32(-1)
		if known := r.SM.Percent(); known != nil {
			percent = int32(math.Round(*known))
		}
		if r.Energy != nil {
			after.Watts = new(float64(*r.Energy) / r.Length.Seconds())
		}
		after.Recent = append(slices.Clone(before.Recent[max(len(before.Recent)+1-recentReadings, 0):]), percent)
		c.gauges[key] = after
	}
}

func (c *Core) dropGauges(ended *job.Job) {
	for _, part := range ended.Last().Parts {
		for _, device := range part.Devices {
			delete(c.gauges, gaugeKey{device.GPU, ended.AttemptID()})
		}
	}
}

// Overview gives the cluster as it is, and as it is planned.
func (c *Controller) Overview(caller Caller) *link.Overview {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	core, now := c.core, time.Now()
	out := &link.Overview{Caller: caller.User, Operator: caller.Operator, Nodes: core.Nodes(), SetAsides: core.SetAsides(now)}
	addGauge := func(n *link.NodeView, key gaugeKey) {
		i := n.Hardware.Find(key.gpu)
		answers := n.Connected && i >= 0 && !n.Hardware.GPUs[i].Unreachable
		if g, known := core.gauges[key]; known && answers && now.Sub(g.At) < gaugeLife {
			out.Gauges = append(out.Gauges, g.Gauge)
		}
	}
	for _, n := range out.Nodes {
		for _, gpu := range n.Hardware.GPUs {
			addGauge(&n, gaugeKey{gpu: gpu.UUID})
		}
		for _, j := range core.placedOn(n.Name) {
			if j.Last().Holding()[0].Node == n.Name {
				out.Placed = append(out.Placed, viewFor(caller, j))
			}
			for _, device := range j.Last().Parts[j.Last().Rank(n.Name)].Devices {
				addGauge(&n, gaugeKey{device.GPU, j.AttemptID()})
			}
		}
	}
	for _, reservation := range core.plan.Reservations {
		if j := core.current(reservation.Job); j != nil && j.State == job.Queued {
			view := viewFor(caller, j)
			view.ExpectedStart = reservation.Start
			out.Reserved = append(out.Reserved, link.Reserved{Job: view, Parts: reservation.Parts})
		}
	}
	return out
}
