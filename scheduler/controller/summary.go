package controller

import (
	"context"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/hindsight"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Summary sums up what a job has used, or an array's members.
func (c *Controller) Summary(ctx context.Context, id job.ID) (*hindsight.Summary, error) {
	published, now := c.read(), time.Now()
	j, err := published.find(ctx, id)
	if err != nil {
		return nil, err
	}
	tally := hindsight.NewTally(now, published.costs())
	add := func(page []*job.Job) error {
		totals, err := c.core.Store.TotalsOfEach(ctx, page[0].ID, page[len(page)-1].ID)
		for _, one := range page {
			tally.Add(one, totals[one.ID.Position()])
		}
		return err
	}
	if j.Members == nil {
		err = add([]*job.Job{j})
		return tally.Summary(0, 0), err
	}
	err = c.listMembers(ctx, j, j.Members.Unstarted.Plus(j.Members.Dropped), add)
	return tally.Summary(j.Members.Waiting, forecastOf(published.Runs, j, now).Length), err
}

// addCurrentUse gives a job that runs the latest reading of each of its GPUs.
func (c *Controller) addCurrentUse(published *reader, view *job.View, now time.Time) {
	if view.Members != nil || !view.State.Placed() {
		return
	}
	for _, part := range view.Last().Holding() {
		node := &link.NodeView{Connected: published.Connected(part.Node)}
		if known := published.Node(part.Node); known != nil {
			node.Hardware = known.Hardware
		}
		for _, device := range part.Devices {
			gauge, fresh := c.core.telemetry.gaugeOf(node, gaugeKey{device.GPU, view.AttemptID()}, now)
			i := slices.IndexFunc(view.Usage, func(r usage.Record) bool { return r.Attempt == int32(view.Last().Number) && r.GPU == device.GPU })
			if !fresh || i < 0 {
				continue
			}
			view.Usage[i].Now = &usage.Current{Memory: gauge.Memory, Watts: gauge.Watts}
			if percent, known := gauge.Percent(); known {
				view.Usage[i].Now.SMPercent = &percent
			}
		}
	}
}
