package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Wait is why a queued job has not started, and when it should.
type Wait struct {
	Reason job.Reason
	// ExpectedStart is zero unless the job is among the first, or waits for --begin.
	ExpectedStart time.Time
	// IsForecast means that ExpectedStart rests on forecasts of run times, and not on time limits alone.
	IsForecast bool
}

// maxListedShapes bounds the work that a listing of a long, varied queue can cause.
const maxListedShapes = 200

// Wait explains a queued job, which may have been submitted since the pass.
func (plan *Plan) Wait(j *job.Job) Wait { return plan.wait(j, false) }

// ListedWait is Wait for one job of many: past a bound, it names no blockers.
func (plan *Plan) ListedWait(j *job.Job) Wait { return plan.wait(j, true) }

func (plan *Plan) wait(j *job.Job, bounded bool) Wait {
	plan.mutex.Lock()
	defer plan.mutex.Unlock()
	return plan.explainer.wait(j, bounded)
}

func (e *explainer) wait(j *job.Job, bounded bool) Wait {
	j = nextMember(j)
	if j.Blocked() {
		return Wait{Reason: j.AwaitReason()}
	}
	if j.Members != nil {
		return Wait{}
	}
	if other := e.pass.jobs.singletons.blocker(j); other != nil {
		return Wait{Reason: singletonReason(other)}
	}
	if reason, spent := e.pass.classes.budgetReason(j); spent {
		return Wait{Reason: reason}
	}
	next := e.pass.entries.entryOf(j)
	wait := e.waitOf(next, bounded)
	wait.Reason = e.withAvoidance(next, wait.Reason)
	return wait
}

func (e *explainer) waitOf(next queueEntry, bounded bool) Wait {
	j := next.job
	if _, allowed := e.pass.withinLimits(next); !allowed || e.reservationOf(j) != nil || e.prospectOf(j) != nil || j.Request.Begin.After(e.pass.now) ||
		next.flexible && e.upcomingIncludes(j) {
		return e.diagnose(next).Wait
	}
	wait, known := e.waits[next.shape]
	if !known {
		if bounded && len(e.waits) >= maxListedShapes {
			return Wait{Reason: job.Reason{Code: job.ReasonResources, Text: "needs " + describeRequest(next.request())}}
		}
		if e.waits == nil {
			e.waits = map[shape]Wait{}
		}
		wait = e.diagnose(next).Wait
		e.waits[next.shape] = wait
	}
	return wait
}
