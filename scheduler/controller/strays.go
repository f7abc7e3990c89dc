package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A stray is an attempt that a node runs and the controller has not booked. Its GPUs take no job until it ends.

// dismiss stops a stray that was given up while its node was silent. One that the controller never heard of,
// as after a restore, is somebody's work and runs on.
func (r *reconciler) dismiss(name inventory.NodeName, stray *link.Status) {
	var reason job.Reason
	ran, _ := r.ranOn(name, stray.Attempt) // If the store fails, the next report asks again.
	switch {
	case stray.ReadyPort != 0 && stray.StartedAt.IsZero():
		reason = job.Reason{Code: job.ReasonDeclined, Text: "it was given up before it started"}
	case ran:
		reason = job.Reason{Code: job.ReasonNodeLost, Text: "it was given up while its node was silent"}
	default:
		return
	}
	r.outbox.add(name, link.Order{Stop: &link.Stop{Attempt: stray.Attempt, Reason: reason}})
}

// holdIfRun holds a job that waits in a restored database, and that a node shows to have run since.
func (r *reconciler) holdIfRun(now time.Time, name inventory.NodeName, attempt job.AttemptID) bool {
	j := r.Current(attempt.Job)
	if j == nil || j.State != job.Queued || attempt.Number <= j.AttemptID().Number {
		return false
	}
	text := fmt.Sprintf("held, since node %s has an attempt of it that this database does not know", name)
	notice := job.Notice{At: now, Kind: job.EventHeld, Job: j.ID, By: job.User{UID: j.Owner.UID}, Text: text}
	r.apply(&job.Event{Notice: notice, Reason: job.Reason{Code: job.ReasonHeld, Text: text}})
	return true
}

// holdIfStray is for such a job that is about to be placed on that node, where it would have the stray's own id.
func (r *reconciler) holdIfStray(now time.Time, j *job.Job, parts []job.Part) bool {
	return slices.ContainsFunc(parts, func(part job.Part) bool {
		return slices.ContainsFunc(r.Node(part.Node).Strays, func(stray link.Status) bool {
			return stray.Attempt.Job == j.ID && r.holdIfRun(now, part.Node, stray.Attempt)
		})
	})
}
