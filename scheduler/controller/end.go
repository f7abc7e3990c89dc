package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// maxFaults is how many GPUs may break under one job, or prologs fail for it, before the job is taken to be the cause.
const maxFaults = 3

func countEnds(j *job.Job, code job.ReasonCode) (count int) {
	for _, attempt := range j.Attempts {
		if attempt.Exit != nil && attempt.Exit.Reason.Code == code {
			count++
		}
	}
	return count
}

func mayRetry(j *job.Job, exit *job.Exit) bool {
	return j.Retried < j.Request.Retries && !exit.Succeeded() && !isFinal(exit.Reason.Code)
}

// mayContinue reports whether a job waits again after its time limit, as it asked to.
func mayContinue(j *job.Job, reason job.Reason) bool {
	return reason.Code == job.ReasonTimeout && j.Continued < j.Request.TimeoutRequeues
}

// mayRunAgain reports whether a job that is stopping could yet come to wait. On several nodes it always could,
// since a node that is still to be heard may show that a fault came first.
func mayRunAgain(j *job.Job) bool {
	last := j.Last()
	return !isFinal(j.Reason.Code) && (j.Reason.Code.Requeues() || mayContinue(j, j.Reason) || mayRetry(j, &job.Exit{Reason: j.Reason}) || j.Request.RerunIfLost || last.MultiNode() || last.Extended)
}

func isLoss(code job.ReasonCode) bool {
	return code == job.ReasonNodeLost || code == job.ReasonSupervisorLost
}

// mayHaveRun takes a lost attempt to have run, since its node could not say.
func mayHaveRun(attempt *job.Attempt, end job.Reason) bool {
	if attempt.MultiNode() {
		return !attempt.AwaitingBarrier()
	}
	return !attempt.StartedAt.IsZero() || isLoss(end.Code)
}

// isBlameless reports whether an attempt ended in a way that lets its job wait again without spending a retry.
func isBlameless(j *job.Job, reason job.Reason) bool {
	switch {
	case j.State == job.Stopping && j.Reason.Code == job.ReasonRequeued: // It may have ended before the order reached it.
		return true
	case reason.Code == job.ReasonGPUFault:
		return countEnds(j, job.ReasonGPUFault)+1 < maxFaults
	case reason.Code == job.ReasonNodeLost:
		return j.Request.RerunIfLost
	case reason.Code == job.ReasonTimeout: // Its node may not have heard of a new limit in time.
		return j.Last().Extended && strings.Split(reason.Text, ";")[0] != job.TimedOut(j.Request.Time).Text
	default:
		return reason.Code.Requeues()
	}
}

// endOf gives the event for an attempt's end: that its job waits again, or has ended.
func endOf(j *job.Job, name inventory.NodeName, exit *job.Exit) *job.Event {
	event := &job.Event{Notice: job.Notice{At: exit.At, Kind: job.EventEnded, Job: j.ID, Node: name}, Reason: exit.Reason, Code: exit.Code}
	stopping := j.State == job.Stopping
	if stopping && j.Reason.Code.Requeues() && isLoss(exit.Reason.Code) { // The loss does not take back what the stop promised.
		event.Reason = j.Reason
		event.Reason.Text += "; then " + exit.Reason.Text
	}
	blameless := isBlameless(j, event.Reason)
	continues := !blameless && mayContinue(j, event.Reason)
	switch {
	case !blameless && !continues && !mayRetry(j, exit):
		if event.Reason.Code == job.ReasonTimeout && j.Request.TimeoutRequeues > 0 {
			event.Reason.Text += fmt.Sprintf("; it has used up --requeue-on-timeout=%d", j.Request.TimeoutRequeues)
		}
		if event.Reason.Code == job.ReasonGPUFault {
			event.Reason.Text += fmt.Sprintf("; GPU faults have now ended it %d times, so only `tessel requeue` runs it again", countEnds(j, job.ReasonGPUFault)+1)
		}
	case stopping && isFinal(j.Reason.Code): // That came meanwhile.
		event.Reason = j.Reason
	case j.Upcoming().NoRerun && mayHaveRun(j.Last(), exit.Reason):
		event.Reason.Text += "; it has --no-rerun, so it does not run again"
	default:
		event.Kind, event.Retry, event.Continues = job.EventRequeued, !blameless && !continues, continues
	}
	if event.At.Before(j.Last().StartedAt) { // The node's clock was set back.
		event.At = j.Last().StartedAt
	}
	event.Text = publicText(event.Reason)
	if event.Retry {
		event.Text += fmt.Sprintf("; retry %d of %d", j.Retried+1, j.Request.Retries)
	} else if event.Continues {
		event.Text += fmt.Sprintf("; requeue %d of %d", j.Continued+1, j.Request.TimeoutRequeues)
	}
	return event
}

// publicText is for the log of events, which everyone may read.
func publicText(reason job.Reason) string {
	if reason.Code == job.ReasonLaunchFailed {
		return launchFailedInPublic
	}
	return reason.Text
}

// isFinal holds for the reasons to stop a job after which it must not run again by itself.
func isFinal(code job.ReasonCode) bool {
	return code == job.ReasonCancelled || code == job.ReasonIdle || code == job.ReasonDependency
}

// end keeps the node's own time for the end, which may be long past.
func (t *attemptTracker) end(now time.Time, j *job.Job, name inventory.NodeName, exit *job.Exit) {
	event := endOf(j, name, exit)
	var deps dependencyStatus
	if event.Kind == job.EventRequeued {
		deps = t.dependencyStatusAfterAttempt(j)
		event.Awaits = deps.awaits
	}
	if event.Continues { // Otherwise a time limit would give no other job a turn.
		event.Place = t.backOfQueue(j, now, time.Time{})
	}
	after := t.dependencies.holdWithArray(now, t.apply(event))
	if failures := countEnds(after, job.ReasonProlog); after.State == job.Queued && exit.Reason.Code == job.ReasonProlog && failures >= maxFaults {
		text := fmt.Sprintf("held, since a prolog failed for it %d times", failures)
		notice := job.Notice{At: now, Kind: job.EventHeld, Job: j.ID, By: job.User{UID: j.Owner.UID}, Text: text}
		t.apply(&job.Event{Notice: notice, Reason: job.Reason{Code: job.ReasonHeld, Text: text}})
	}
	verdict := t.probation.Record(after, now)
	if verdict.Paused {
		t.passes.invalidate()
	}
	if verdict.Notice != nil {
		t.apply(&job.Event{Notice: *verdict.Notice})
	}
	t.dependencies.cancelUnsatisfiable(j.ID, now, deps)
}

// dependencyStatusAfterAttempt looks at a job's dependencies again, since a parent may have been rerun while it ran.
func (t *attemptTracker) dependencyStatusAfterAttempt(j *job.Job) dependencyStatus {
	deps, err := t.dependencyStatusOf(context.Background(), j.Upcoming())
	if err == nil {
		return deps
	}
	// Without the store, only the parents that have not ended are known.
	t.Log.Warn("cannot read a job's dependencies", zap.Stringer("job", j.ID), zap.Error(err))
	for _, d := range j.Upcoming().After {
		if t.Unfinished(d.Job) {
			return dependencyStatus{awaits: []job.Await{{Dependency: d}}}
		}
	}
	return dependencyStatus{}
}
