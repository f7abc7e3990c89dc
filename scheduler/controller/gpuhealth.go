package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// recordGPUErrors makes an event of each error that a node has counted since its last record, and notes
// the error on the jobs that were running there. The counts are stored with the events, so none is told twice.
func (r *reconciler) recordGPUErrors(now time.Time, name inventory.NodeName, before, after inventory.Hardware) {
	for _, gpu := range after.GPUs {
		var known inventory.ErrorCounts
		if i := before.Find(gpu.UUID); i >= 0 {
			known = before.GPUs[i].Errors
		}
		for _, added := range gpu.Errors.Since(known) {
			text := fmt.Sprintf("GPU %d reported %s", gpu.Index, added.XID.Describe())
			notice := job.Notice{At: now, Kind: job.EventGPUError, Node: name, Text: text}
			if added.Count > 1 {
				notice.Text += fmt.Sprintf(" (%d times)", added.Count)
			}
			r.apply(&job.Event{Notice: notice})
			r.noteOnJobs(now, name, gpu.UUID, added.Positions, fmt.Sprintf("on node %s, %s", name, text))
		}
	}
}

// noteOnJobs takes no positions for something that concerns the whole GPU.
func (r *reconciler) noteOnJobs(now time.Time, name inventory.NodeName, gpu inventory.UUID, positions inventory.Positions, note string) {
	for _, j := range r.state.PlacedOn(name) {
		attempt := j.Last()
		concerned := slices.ContainsFunc(attempt.Parts[attempt.Rank(name)].Devices, func(device job.Device) bool {
			return device.GPU == gpu && (positions == 0 || positions&device.Positions != 0)
		})
		if concerned && !attempt.StartedAt.IsZero() && attempt.TakesNote(note) {
			r.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventNoted, Job: j.ID, Node: name, Text: note}})
		}
	}
}

// OrderSelfTest asks a node to try its free GPUs, and to open a stream for the findings.
func (c *Controller) OrderSelfTest(caller Caller, name inventory.NodeName, stream link.StreamID) error {
	switch {
	case !caller.Operator:
		return onlyOperators("run the self-test")
	case c.read().Node(name) == nil:
		return refusal{ErrNotFound, fmt.Sprintf("there is no node named %s; `tessel nodes` lists them", job.Printable(name))}
	case !c.sendNow(name, link.Order{SelfTest: stream}):
		return fmt.Errorf("node %s is not connected; run `tessel up` there", name)
	default:
		return nil
	}
}
