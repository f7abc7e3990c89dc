package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Receive takes a node's message. The controller knows what should run and the node knows what
// does; this mends the difference, and is safe to repeat.
func (c *Core) Receive(now time.Time, name inventory.NodeName, from link.Connection, message link.Message) {
	if from < c.Connection(name) || message.Report != nil && c.overtaken(name, message.Report) {
		return
	}
	if from > c.Connection(name) {
		c.state.SetConnection(name, from)
	}
	list := message.UsageSamples.List
	message, err := c.sanitize(now, name, message)
	if err != nil { // The next report repeats all of it.
		return
	}
	if len(list) > 0 {
		c.outbox.add(name, link.Order{Stored: &list[len(list)-1].Number})
	}
	if len(message.UsageSamples.List) > 0 {
		message.UsageSamples.Node = name
		c.batch.Readings = append(c.batch.Readings, message.UsageSamples)
		c.idle.Record(now, name, message.UsageSamples.List)
		c.telemetry.recordReadings(now, c.state, name, message.UsageSamples.List)
	}
	if message.Report != nil {
		c.reconcile(now, from, message.Report)
	} else if message.Status != nil && c.Connected(name) {
		if c.state.JobOfAttempt(name, message.Status.Attempt) != nil || message.Status.Exit != nil {
			c.advance(now, name, message.Status)
		}
	}
}

// longestDelay is how long TCP keeps trying. After it, a clock that went back is a machine put back to a snapshot.
const longestDelay = 15 * time.Minute

// overtaken reports whether a later report has come already. Connections are numbered as they arrive, so one
// that the node has given up can still pass for the newest, and its report would lack the jobs started since.
func (c *Core) overtaken(name inventory.NodeName, report *link.Report) bool {
	last := c.leases.heard[name]
	return report.SentAt < last.sentAt && report.Node.Incarnation == last.incarnation && c.leases.silence(name) < longestDelay
}

func (c *Core) reconcile(now time.Time, from link.Connection, report *link.Report) {
	name := report.Node.Name
	known := map[job.AttemptID]*link.Status{}
	var strays []link.Status
	for i, status := range report.Attempts {
		known[status.Attempt] = &report.Attempts[i]
		if status.Exit == nil && c.state.JobOfAttempt(name, status.Attempt) == nil {
			strays = append(strays, status)
			c.dismiss(name, &status)
		}
		if status.Attempt.Job.Number <= c.Site.Backup.LastNumber {
			c.holdIfRun(now, name, status.Attempt)
		}
		// No new job may take the id of one that a node still has.
		c.LastNumber = max(c.LastNumber, status.Attempt.Job.Number)
	}
	c.telemetry.recordTemperatures(name, report.Temperatures)
	restarted := c.absorb(now, from, &report.Node, strays)
	for _, j := range c.state.PlacedOn(name) {
		status, told := known[j.AttemptID()], j.Last().Rendezvous != job.Rendezvous{}
		switch {
		case status == nil && (restarted || told || !j.Last().StartedAt.IsZero()):
			c.lose(now, j, name, fmt.Sprintf("node %s was restarted, or lost its record of the job", name))
		case j.State == job.Stopping && (status == nil || status.Exit == nil && status.Stopping.Code != j.Reason.Code):
			c.outbox.add(name, stopOrder(j))
		case status == nil:
			c.outbox.addStart(name, j)
		case status.Exit != nil || j.State == job.Stopping:
		case told && status.StartedAt.IsZero():
			c.orderGo(j, name)
		case j.State == job.Running:
			c.reclaimIfIdle(now, j)
			if j.Edits > 0 {
				c.outbox.add(name, limitOrder(j))
			}
		}
	}
	for i := range report.Attempts {
		c.advance(now, name, &report.Attempts[i])
	}
	c.renewLeases(report)
}

func (c *Core) reclaimIfIdle(now time.Time, j *job.Job) {
	switch event := c.idle.Evaluate(now, j); {
	case event == nil:
	case event.Kind == job.EventStopping:
		c.stop(event.Notice, event.Reason)
	default:
		c.apply(event)
	}
}

func (c *Core) lose(now time.Time, j *job.Job, name inventory.NodeName, how string) {
	// A start from earlier in this batch would go out on the node's new connection, and be obeyed.
	c.outbox.withdrawStart(name, j.ID)
	exit := job.Exit{At: now, Reason: job.Reason{Code: job.ReasonNodeLost, Text: how}}
	if j.Last().MultiNode() {
		c.endPart(now, j, job.PartEnd{Node: name, Exit: exit})
	} else {
		c.end(now, j, name, &exit)
	}
}

// advance records whatever a status says that is new.
func (c *Core) advance(now time.Time, name inventory.NodeName, status *link.Status) {
	if status.Exit != nil {
		// Sent only once the result is durable, like every order.
		c.outbox.add(name, link.Order{Forget: &status.Attempt})
	}
	j := c.state.JobOfAttempt(name, status.Attempt)
	if j == nil {
		return
	}
	if status.Delay != "" && status.StartedAt.IsZero() && status.Exit == nil {
		j = c.noteDelay(now, j, name, status.Delay)
	}
	if j.Last().MultiNode() {
		c.advancePart(now, j, name, status)
		return
	}
	if !status.StartedAt.IsZero() && j.Last().StartedAt.IsZero() {
		j = c.apply(&job.Event{Notice: job.Notice{At: status.StartedAt, Kind: job.EventStarted, Job: j.ID, Node: name}, Grant: status.Grant, Port: status.Port, LogStart: status.LogStart})
	}
	if status.Exit != nil {
		c.end(now, j, name, status.Exit)
	} else if status.Stopping.Code != "" && j.State != job.Stopping {
		notice := job.Notice{At: now, Kind: job.EventStopping, Job: j.ID, Node: name, Text: status.Stopping.Text}
		c.apply(&job.Event{Notice: notice, Reason: status.Stopping})
	}
}

// noteDelay gives a job that is slow to start the reason. Of several nodes, the first to give one keeps it.
func (c *Core) noteDelay(now time.Time, j *job.Job, name inventory.NodeName, delay string) *job.Job {
	reason := job.Reason{Code: job.ReasonLaunching, Text: job.Printable(fmt.Sprintf("on node %s, %.200s", name, delay)), Node: name}
	if j.State != job.Starting || j.Reason.Text == reason.Text || j.Reason.Node != "" && j.Reason.Node != name {
		return j
	}
	return c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventDelayed, Job: j.ID, Node: name, Text: reason.Text}, Reason: reason})
}
