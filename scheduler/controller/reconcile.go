package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Receive takes a node's message. The controller knows what should run and the node knows what
// does; this mends the difference, and is safe to repeat.
func (c *Core) Receive(now time.Time, name inventory.NodeName, from Connection, message link.Message) {
	if from < c.connections[name] || message.Report != nil && c.overtaken(name, message.Report) {
		return
	}
	if from > c.connections[name] {
		c.connections[name], c.machines = from, nil
	}
	list := message.Readings.List
	message, err := c.credible(now, name, message)
	if err != nil { // The next report repeats all of it.
		return
	}
	if len(list) > 0 {
		c.send(name, link.Order{Stored: &list[len(list)-1].Number})
	}
	if len(message.Readings.List) > 0 {
		message.Readings.Node = name
		c.batch.Readings = append(c.batch.Readings, message.Readings)
		c.noteIdleness(now, name, message.Readings.List)
		c.noteGauges(now, name, message.Readings.List)
	}
	if message.Report != nil {
		c.reconcile(now, from, message.Report)
	} else if message.Status != nil && c.connected(name) {
		if c.owner(name, message.Status.Attempt) != nil || message.Status.Exit != nil {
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

// owner gives the job whose current attempt this is, if that holds a part on the node.
func (c *Core) owner(name inventory.NodeName, attempt job.AttemptID) *job.Job {
	if j := c.live(attempt.Job); c.placed[name][attempt.Job] && j.AttemptID() == attempt {
		return j
	}
	return nil
}

func (c *Core) reconcile(now time.Time, from Connection, report *link.Report) {
	name := report.Node.Name
	known := map[job.AttemptID]*link.Status{}
	var strays []link.Status
	for i, status := range report.Attempts {
		known[status.Attempt] = &report.Attempts[i]
		if status.Exit == nil && c.owner(name, status.Attempt) == nil {
			strays = append(strays, status)
			c.dismiss(name, &status)
		}
		if status.Attempt.Job.Number <= c.site.Backup.LastNumber {
			c.holdIfRun(now, name, status.Attempt)
		}
		// No new job may take the id of one that a node still has.
		c.lastNumber = max(c.lastNumber, status.Attempt.Job.Number)
	}
	c.temperatures[name] = report.Temperatures
	restarted := c.absorb(now, from, &report.Node, strays)
	for _, j := range c.placedOn(name) {
		status, told := known[j.AttemptID()], j.Last().Rendezvous != job.Rendezvous{}
		switch {
		case status == nil && (restarted || told || !j.Last().StartedAt.IsZero()):
			c.lose(now, j, name, fmt.Sprintf("node %s was restarted, or lost its record of the job", name))
		case j.State == job.Stopping && (status == nil || status.Exit == nil && status.Stopping.Code != j.Reason.Code):
			c.send(name, stopOrder(j))
		case status == nil:
			c.orders = append(c.orders, order{node: name, start: j})
		case status.Exit != nil || j.State == job.Stopping:
		case told && status.StartedAt.IsZero():
			c.orderGo(j, name)
		case j.State == job.Running:
			if c.reclaim(now, j); j.Edits > 0 {
				c.send(name, limitOrder(j))
			}
		}
	}
	for i := range report.Attempts {
		c.advance(now, name, &report.Attempts[i])
	}
	c.renewLeases(report)
}

func (c *Core) lose(now time.Time, j *job.Job, name inventory.NodeName, how string) {
	// A start from earlier in this batch would go out on the node's new connection, and be obeyed.
	c.orders = slices.DeleteFunc(c.orders, func(o order) bool { return o.node == name && o.start != nil && o.start.ID == j.ID })
	exit := job.Exit{At: now, Reason: job.Reason{Code: job.ReasonNodeLost, Text: how}}
	if j.Last().Spread() {
		c.endPart(now, j, name, exit)
	} else {
		c.end(now, j, name, &exit)
	}
}

// advance records whatever a status says that is new.
func (c *Core) advance(now time.Time, name inventory.NodeName, status *link.Status) {
	if status.Exit != nil {
		// Sent only once the result is durable, like every order.
		c.send(name, link.Order{Forget: &status.Attempt})
	}
	j := c.owner(name, status.Attempt)
	if j == nil {
		return
	}
	if status.Delay != "" && status.StartedAt.IsZero() && status.Exit == nil {
		j = c.noteDelay(now, j, name, status.Delay)
	}
	if j.Last().Spread() {
		c.advancePart(now, j, name, status)
		return
	}
	if !status.StartedAt.IsZero() && j.Last().StartedAt.IsZero() {
		j = c.apply(&job.Event{Notice: job.Notice{At: status.StartedAt, Kind: job.EventStarted, Job: j.ID, Node: name}, Grant: status.Grant})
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
