package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// reconciler takes what nodes report: their hardware, their attempts and their readings.
type reconciler struct {
	*recorder
	attempts *attemptTracker
	// lastStored is each node's latest reading in the store. A node repeats those that it has no word of yet.
	lastStored map[inventory.NodeName]spoolPlace
}

type spoolPlace struct {
	spool  link.SpoolID
	number link.ReadingNumber
}

// Receive takes a node's message. The controller knows what should run and the node knows what
// does; this mends the difference, and is safe to repeat.
func (r *reconciler) Receive(now time.Time, name inventory.NodeName, from link.Connection, message link.Message) {
	if from < r.Connection(name) || message.Report != nil && r.overtaken(name, message.Report) {
		return
	}
	if from > r.Connection(name) {
		r.state.SetConnection(name, from)
	}
	list := message.UsageSamples.List
	message, err := r.sanitize(now, name, message)
	if err != nil { // The next report repeats all of it.
		return
	}
	if len(list) > 0 {
		r.outbox.add(name, link.Order{Stored: &list[len(list)-1].Number})
	}
	if len(message.UsageSamples.List) > 0 {
		message.UsageSamples.Node = name
		r.batch.Readings = append(r.batch.Readings, message.UsageSamples)
		r.idle.Record(now, name, message.UsageSamples.List)
		r.telemetry.recordReadings(now, r.state, name, message.UsageSamples.List)
	}
	if message.Report != nil {
		r.reconcile(now, from, message.Report)
	} else if message.Status != nil && r.Connected(name) {
		if r.state.JobOfAttempt(name, message.Status.Attempt) != nil || message.Status.Exit != nil {
			r.advance(now, name, message.Status)
		}
	}
}

// longestDelay is how long TCP keeps trying. After it, a clock that went back is a machine put back to a snapshot.
const longestDelay = 15 * time.Minute

// overtaken reports whether a later report has come already. Connections are numbered as they arrive, so one
// that the node has given up can still pass for the newest, and its report would lack the jobs started since.
func (r *reconciler) overtaken(name inventory.NodeName, report *link.Report) bool {
	last := r.leases.heard[name]
	return report.SentAt < last.sentAt && report.Node.Incarnation == last.incarnation && r.leases.silence(name) < longestDelay
}

func (r *reconciler) reconcile(now time.Time, from link.Connection, report *link.Report) {
	name := report.Node.Name
	known := map[job.AttemptID]*link.Status{}
	var strays []link.Status
	for i, status := range report.Attempts {
		known[status.Attempt] = &report.Attempts[i]
		if status.Exit == nil && r.state.JobOfAttempt(name, status.Attempt) == nil {
			strays = append(strays, status)
			r.dismiss(name, &status)
		}
		if status.Attempt.Job.Number <= r.Site.Backup.LastNumber {
			r.holdIfRun(now, name, status.Attempt)
		}
		// No new job may take the id of one that a node still has.
		r.LastNumber = max(r.LastNumber, status.Attempt.Job.Number)
	}
	r.telemetry.recordTemperatures(name, report.Temperatures)
	restarted := r.absorb(now, from, &report.Node, strays)
	for _, j := range r.state.PlacedOn(name) {
		status, told := known[j.AttemptID()], j.Last().Rendezvous != job.Rendezvous{}
		switch {
		case status == nil && (restarted || told || !j.Last().StartedAt.IsZero()):
			r.attempts.lose(now, j, name, fmt.Sprintf("node %s was restarted, or lost its record of the job", name))
		case j.State == job.Stopping && (status == nil || status.Exit == nil && status.Stopping.Code != j.Reason.Code):
			r.outbox.add(name, stopOrder(j))
		case status == nil:
			r.outbox.addStart(name, j)
		case status.Exit != nil || j.State == job.Stopping:
		case told && status.StartedAt.IsZero():
			r.attempts.orderGo(j, name)
		case j.State == job.Running:
			r.reclaimIfIdle(now, j)
			if j.Edits > 0 {
				r.outbox.add(name, limitOrder(j))
			}
		}
	}
	for i := range report.Attempts {
		r.advance(now, name, &report.Attempts[i])
	}
	r.attempts.renewLeases(report)
}

func (r *reconciler) reclaimIfIdle(now time.Time, j *job.Job) {
	switch event := r.idle.Evaluate(now, j); {
	case event == nil:
	case event.Kind == job.EventStopping:
		r.attempts.stop(event.Notice, event.Reason)
	default:
		r.apply(event)
	}
}

// advance records whatever a status says that is new.
func (r *reconciler) advance(now time.Time, name inventory.NodeName, status *link.Status) {
	if status.Exit != nil {
		// Sent only once the result is durable, like every order.
		r.outbox.add(name, link.Order{Forget: &status.Attempt})
	}
	j := r.state.JobOfAttempt(name, status.Attempt)
	if j == nil {
		return
	}
	if status.Delay != "" && status.StartedAt.IsZero() && status.Exit == nil {
		j = r.noteDelay(now, j, name, status.Delay)
	}
	if j.Last().MultiNode() {
		r.attempts.advancePart(now, j, name, status)
		return
	}
	if !status.StartedAt.IsZero() && j.Last().StartedAt.IsZero() {
		j = r.apply(&job.Event{Notice: job.Notice{At: status.StartedAt, Kind: job.EventStarted, Job: j.ID, Node: name}, Grant: status.Grant, Port: status.Port, LogStart: status.LogStart})
	}
	if status.Exit != nil {
		r.attempts.end(now, j, name, status.Exit)
	} else if status.Stopping.Code != "" && j.State != job.Stopping {
		notice := job.Notice{At: now, Kind: job.EventStopping, Job: j.ID, Node: name, Text: status.Stopping.Text}
		r.apply(&job.Event{Notice: notice, Reason: status.Stopping})
	}
}

// noteDelay gives a job that is slow to start the reason. Of several nodes, the first to give one keeps it.
func (r *reconciler) noteDelay(now time.Time, j *job.Job, name inventory.NodeName, delay string) *job.Job {
	reason := job.Reason{Code: job.ReasonLaunching, Text: job.Printable(fmt.Sprintf("on node %s, %.200s", name, delay)), Node: name}
	if j.State != job.Starting || j.Reason.Text == reason.Text || j.Reason.Node != "" && j.Reason.Node != name {
		return j
	}
	return r.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventDelayed, Job: j.ID, Node: name, Text: reason.Text}, Reason: reason})
}
