package controller

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// attemptTracker follows each attempt from its assignment to its end, on all of its nodes.
type attemptTracker struct {
	*recorder
	dependencies *dependencyResolver
}

func (t *attemptTracker) stop(notice job.Notice, reason job.Reason) {
	notice.Kind, notice.Text = job.EventStopping, publicText(reason)
	t.orderStop(t.apply(&job.Event{Notice: notice, Reason: reason}))
}

func (t *attemptTracker) orderStop(j *job.Job) { t.sendToAll(j, stopOrder(j)) }

func (t *attemptTracker) lose(now time.Time, j *job.Job, name inventory.NodeName, how string) {
	// A start from earlier in this batch would go out on the node's new connection, and be obeyed.
	t.outbox.withdrawStart(name, j.ID)
	exit := job.Exit{At: now, Reason: job.Reason{Code: job.ReasonNodeLost, Text: how}}
	if j.Last().MultiNode() {
		t.endPart(now, j, job.PartEnd{Node: name, Exit: exit})
	} else {
		t.end(now, j, name, &exit)
	}
}
