package simulation

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// guarantees records what users were told or allowed. It is kept from their requests and the stored events, and shares no
// code with the controller.
type guarantees struct {
	// finished has the jobs whose latest run has ended.
	finished map[job.ID]bool
	// succeededLast has those of them whose latest run succeeded.
	succeededLast map[job.ID]bool
	// firstRun is the first attempt of each job whose program began.
	firstRun map[job.ID]job.AttemptNumber
	retries  map[job.ID]int
	// toWaitAgain has the reason of each job that was stopped in order to run again.
	toWaitAgain map[job.ID]job.ReasonCode
	// edits were stored, oldest first. Those in uncommitted await the controller's next write.
	edits, uncommitted []grantedEdit
}

type grantedEdit struct {
	target job.ID
	job.Edit
}

func newGuarantees() guarantees {
	return guarantees{
		finished: map[job.ID]bool{}, succeededLast: map[job.ID]bool{},
		firstRun: map[job.ID]job.AttemptNumber{}, retries: map[job.ID]int{}, toWaitAgain: map[job.ID]job.ReasonCode{},
	}
}

// checkGuarantees follows each write.
func (w *world) checkGuarantees(batch *controller.Batch) {
	for _, event := range batch.Events {
		i, found := job.Find(batch.Jobs, event.Job)
		if !found {
			continue
		}
		j := batch.Jobs[i]
		switch event.Kind {
		case job.EventAssigned:
			w.checkParents(j)
			w.checkEdits(j)
		case job.EventStopping:
			w.toWaitAgain[j.ID] = event.Reason.Code
		case job.EventRequeued:
			w.checkRequeue(j, event)
			delete(w.finished, j.ID)
			delete(w.toWaitAgain, j.ID)
		case job.EventEnded:
			w.checkFinalEnd(j, event)
			w.finished[j.ID] = true
			w.succeededLast[j.ID] = (&job.Exit{Code: event.Code, Reason: event.Reason}).Succeeded()
			delete(w.toWaitAgain, j.ID)
		default:
		}
	}
	w.edits, w.uncommitted = append(w.edits, w.uncommitted...), nil
}

func (w *world) checkParents(child *job.Job) {
	for _, parent := range child.Request.After {
		w.seen["child"]++
		if !w.finished[parent.Job] {
			w.fail(childrenWait, "job %s is placed, and the latest run of job %s is unfinished", child.ID, parent.Job)
		}
		if parent.On == job.OnSuccess && !w.succeededLast[parent.Job] {
			w.fail(childrenWait, "job %s is placed, and the latest run of job %s did not succeed", child.ID, parent.Job)
		}
	}
}

// checkEdits holds a job to the latest edit of each field, whether that named it or its array.
func (w *world) checkEdits(j *job.Job) {
	reaches := func(edit grantedEdit) bool { return edit.target == j.ID || edit.target == j.ID.Array() }
	if slices.ContainsFunc(w.uncommitted, reaches) { // It may have come before the start or after it.
		return
	}
	name, grace := j.Request.Name, j.Request.Grace
	for _, edit := range w.edits {
		switch {
		case !reaches(edit):
		case edit.Sets("name"):
			name = edit.Values.Name
		case edit.Sets("grace"):
			grace = edit.Values.Grace
		}
	}
	if j.Request.Name != name || j.Request.Grace != grace {
		w.fail(editsHold, "job %s was edited to %q and %s, and is placed with %q and %s", j.ID, name, grace, j.Request.Name, j.Request.Grace)
	}
}

func (w *world) checkRequeue(j *job.Job, event *job.Event) {
	notItsFault := []job.ReasonCode{job.ReasonDeclined, job.ReasonGPUFault, job.ReasonEvicted, job.ReasonPreempted, job.ReasonResized}
	switch code := event.Reason.Code; {
	case event.By != job.User{}:
		delete(w.retries, j.ID)
	case w.finished[j.ID]:
		w.fail(onlyAllowedRuns, "job %s had ended, and is to run again unasked", j.ID)
	case w.toWaitAgain[j.ID] == job.ReasonRequeued, slices.Contains(notItsFault, code):
	case code == job.ReasonNodeLost && j.Request.RerunIfLost:
	case code == job.ReasonTimeout && j.Request.Time == longLimit:
	default:
		w.retries[j.ID]++
		if w.retries[j.ID] > j.Request.Retries {
			w.fail(onlyAllowedRuns, "job %s has %d retries, and is given one more after %s", j.ID, j.Request.Retries, code)
		}
	}
}

func (w *world) checkFinalEnd(j *job.Job, event *job.Event) {
	promised, code := w.toWaitAgain[j.ID], event.Reason.Code
	endedByItself := code == job.ReasonExit || code == job.ReasonTimeout
	switch {
	case j.Request.NoRerun:
	case promised == job.ReasonRequeued, (promised == job.ReasonEvicted || promised == job.ReasonPreempted || promised == job.ReasonResized) && !endedByItself && code != job.ReasonGPUFault:
		w.fail(requeuesHappen, "job %s was %s, and ends for good as %s", j.ID, promised, code)
	case code == job.ReasonTimeout && j.Request.Time == longLimit:
		w.fail(editsHold, "job %s was given more time, and ends at its old limit", j.ID)
	}
}

// checkRun is told of each program that really begins.
func (w *world) checkRun(a *attempt) {
	first, ran := w.firstRun[a.Attempt.Job]
	if !ran {
		w.firstRun[a.Attempt.Job] = a.Attempt.Number
	} else if a.Request.NoRerun && first != a.Attempt.Number {
		w.fail(onlyAllowedRuns, "%s begins, though its job ran before and has --no-rerun", a.attemptOnNode())
	}
}
