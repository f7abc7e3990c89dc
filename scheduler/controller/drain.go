package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const maxReasonBytes = 500

// locate gives the target's node, and its GPU unless it is the whole node. A drain is kept by UUID,
// so it stays with its card when the cards are numbered anew.
func (o *operations) locate(caller Caller, target link.Target) (*state.Node, inventory.UUID, error) {
	n := o.Node(target.Node)
	switch {
	case !caller.Operator:
		return nil, "", onlyOperators("drain and resume")
	case n == nil:
		return nil, "", refusal{ErrNotFound, fmt.Sprintf("there is no node named %s; `tessel nodes` lists them", target.Node)}
	case target.Index == nil:
		return n, "", nil
	}
	for _, gpu := range n.Hardware.GPUs {
		if target.Covers(&gpu) {
			return n, gpu.UUID, nil
		}
	}
	return nil, "", refusal{ErrNotFound, fmt.Sprintf("there is no GPU %s; the node has %d, counted from 0", target, len(n.Hardware.GPUs))}
}

// Drain keeps new jobs off a node or a GPU, and gives the jobs that are still there.
func (o *operations) Drain(now time.Time, caller Caller, target link.Target, reason string, evict bool) (left []job.ID, err error) {
	n, gpu, err := o.locate(caller, target)
	if err != nil {
		return nil, err
	}
	if len(reason) > maxReasonBytes {
		return nil, Invalid(fmt.Errorf("--reason may be at most %d bytes long", maxReasonBytes))
	}
	// A second drain with no reason, as for --wait or --evict, keeps the first one's.
	if reason != "" || n.Drained(gpu) == "" {
		drain := link.Drain{GPU: gpu, Text: "it was drained by " + caller.Name}
		notice := job.Notice{At: now, Kind: job.EventDrained, Node: n.Name, By: caller.User, Text: target.String()}
		if reason != "" {
			drain.Text, notice.Text = drain.Text+": "+job.Printable(reason), notice.Text+": "+reason
		}
		drained := *n
		drained.Drains = append(slices.DeleteFunc(slices.Clone(n.Drains), func(d link.Drain) bool { return d.GPU == gpu }), drain)
		o.setNode(n.Name, &drained)
		o.apply(&job.Event{Notice: notice})
	}
	evicted := job.Reason{Code: job.ReasonEvicted, Text: fmt.Sprintf("evicted from %s by %s", target, caller.Name)}
	for _, j := range o.state.PlacedOn(n.Name) {
		if gpu != "" && !slices.ContainsFunc(j.Last().Parts[j.Last().Rank(n.Name)].Devices, func(d job.Device) bool { return d.GPU == gpu }) {
			continue
		}
		left = append(left, j.ID)
		if evict && j.State != job.Stopping {
			o.attempts.stop(job.Notice{At: now, Job: j.ID, By: caller.User}, evicted)
		}
	}
	for _, stray := range n.Strays {
		if evict && (gpu == "" || slices.Contains(stray.GPUs, gpu)) {
			o.outbox.add(n.Name, link.Order{Stop: &link.Stop{Attempt: stray.Attempt, Reason: evicted}})
		}
	}
	return left, nil
}

// Resume undoes the drains of a GPU, or of all a node's GPUs, and has the node forget their faults. For a
// node that is itself drained or in maintenance it undoes only that, so that routine work puts no broken card back.
func (o *operations) Resume(now time.Time, caller Caller, target link.Target) error {
	n, gpu, err := o.locate(caller, target)
	if err != nil {
		return err
	}
	resumed, nodeOnly := *n, gpu == "" && slices.ContainsFunc(n.Drains, func(d link.Drain) bool { return d.GPU == "" })
	nodeOnly = gpu == "" && o.resumeSetAsides(now, n.Name) || nodeOnly
	resumed.Drains = slices.DeleteFunc(slices.Clone(n.Drains), func(d link.Drain) bool { return d.GPU == gpu || gpu == "" && !nodeOnly })
	if len(resumed.Drains) == 0 {
		resumed.Drains = nil
	}
	o.setNode(n.Name, &resumed)
	if gpu == "" {
		o.probation.ClearNode(n.Name)
	}
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventResumed, Node: n.Name, By: caller.User, Text: target.String()}})
	for _, card := range n.Hardware.GPUs {
		if target.Covers(&card) && !nodeOnly {
			o.outbox.add(n.Name, link.Order{ClearFault: &card.UUID})
		}
	}
	return nil
}

// Drain is Core.Drain, made durable.
func (c *Controller) Drain(caller Caller, target link.Target, reason string, evict bool) ([]job.ID, error) {
	return commit(c, func(now time.Time) ([]job.ID, error) { return c.core.Drain(now, caller, target, reason, evict) })
}

// Resume is Core.Resume, made durable.
func (c *Controller) Resume(caller Caller, target link.Target) error {
	return commitStep(c, func(now time.Time) error { return c.core.Resume(now, caller, target) })
}
