package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// advancePart is advance for an attempt with several nodes.
func (t *attemptTracker) advancePart(now time.Time, j *job.Job, name inventory.NodeName, status *link.Status) {
	if !status.StartedAt.IsZero() && j.Last().StartedAt.IsZero() && j.Request.RunsOn(j.Last().Rank(name)) {
		j = t.apply(&job.Event{Notice: job.Notice{At: status.StartedAt, Kind: job.EventStarted, Job: j.ID, Node: name}, Port: j.Last().Rendezvous.Port})
	}
	switch {
	case status.Exit != nil:
		t.endPart(now, j, job.PartEnd{Node: name, Exit: *status.Exit, LogStart: status.LogStart})
	case status.Stopping.Code != "" && j.State != job.Stopping:
		t.stop(job.Notice{At: now, Job: j.ID, Node: name}, arisenOn(name, j, status.Stopping))
	case status.ReadyPort != 0 && j.Last().AwaitingBarrier():
		t.barrier.markReady(j.AttemptID(), name, status.Progress)
	}
	t.reviewBarrier(now, j.ID)
}

// endPart frees one node. It stops the others unless they are to run on, and ends the attempt with the last.
func (t *attemptTracker) endPart(now time.Time, j *job.Job, end job.PartEnd) {
	name, exit := end.Node, end.Exit
	delete(t.barrier.ready[j.AttemptID()], name)
	if !exit.Succeeded() {
		exit.Reason = arisenOn(name, j, exit.Reason)
	}
	notice := job.Notice{At: exit.At, Kind: job.EventPartEnded, Job: j.ID, Node: name, Text: "on node " + string(name)}
	j = t.apply(&job.Event{Notice: notice, Reason: exit.Reason, Code: exit.Code, LogStart: end.LogStart})
	switch attempt := j.Last(); {
	case len(attempt.Ends) == len(attempt.Parts):
		verdict := attempt.Verdict(&j.Request)
		t.end(now, j, verdict.Reason.Node, &verdict)
	case j.State != job.Stopping && (!j.Request.EachNode || !exit.Succeeded()):
		t.stop(job.Notice{At: now, Job: j.ID, Node: name}, exit.Reason)
	}
}

// arisenOn names the node in a reason that is its own, and not one that it was given or that holds for all.
func arisenOn(name inventory.NodeName, j *job.Job, reason job.Reason) job.Reason {
	ofWholeJob := []job.ReasonCode{job.ReasonCancelled, job.ReasonTimeout, job.ReasonEvicted, job.ReasonPreempted, job.ReasonResized, job.ReasonRequeued, job.ReasonIdle, job.ReasonStalled}
	if reason.Node != "" || slices.Contains(ofWholeJob, reason.Code) || reason.Code == job.ReasonExit && !j.Request.EachNode {
		return reason
	}
	if j.Last().AwaitingBarrier() && isLoss(reason.Code) {
		reason.Code, reason.Text = job.ReasonDeclined, fmt.Sprintf("node %s lost it before it started", name)
	}
	reason.Node = name
	if !strings.HasPrefix(reason.Text, fmt.Sprintf("node %s ", name)) {
		reason.Text = fmt.Sprintf("on node %s: %s", name, reason.Text)
	}
	return reason
}

// sendToAll gives an order to each node that still holds a part of a job.
func (t *attemptTracker) sendToAll(j *job.Job, what link.Order) {
	for _, part := range j.Last().Holding() {
		t.outbox.add(part.Node, what)
	}
}
