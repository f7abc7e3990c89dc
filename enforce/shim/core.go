// Package shim is a node's agent: it takes the controller's orders, and reports what runs.
//
// Core is the logic, as steps that do no I/O but through a Launcher and a send function. Run drives
// one for real.
package shim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Launcher runs attempts. No method may block; what comes of each is given to Core.Observe.
type Launcher interface {
	Launch(start *link.Start)
	// Go lets an attempt with several nodes begin.
	Go(attempt job.AttemptID, first job.Rendezvous)
	Stop(attempt job.AttemptID, reason job.Reason)
	Signal(attempt job.AttemptID, signal job.Signal)
	SetLimit(attempt job.AttemptID, limit time.Duration)
	// Uptime is the clock of the node's leases, and Renew puts off the end of one.
	Uptime() link.Uptime
	Renew(attempt job.AttemptID, until link.Uptime)
	HangUp(task link.Task)
	// Forget lets go of an attempt that has ended.
	Forget(attempt job.AttemptID)
	ClearFault(gpu inventory.UUID)
}

// Spool keeps readings until the controller has stored them.
type Spool interface {
	Add(readings []link.UsageSample)
	// Pending gives the oldest, up to a count, and whether that is all of them.
	Pending(count int) (link.UsageSamples, bool)
	Drop(upTo link.ReadingNumber)
}

// Observation is news from a Launcher. Any of its fields may be set.
type Observation struct {
	Readings []link.UsageSample
	// Urgent sends the readings now, and not with the next report.
	Urgent bool
	// Temperatures replace the last ones, and go with the next report.
	Temperatures inventory.Temperatures
	Node         *link.Node
	Attempt      *Attempt
}

// Attempt is one that the node has taken on.
type Attempt struct {
	ID      job.AttemptID
	Devices []job.Device
	link.Progress
}

func (a *Attempt) status() link.Status {
	status := link.Status{Attempt: a.ID, Progress: a.Progress}
	for _, device := range a.Devices {
		status.GPUs = append(status.GPUs, device.GPU)
	}
	return status
}

// Core is not safe for concurrent use.
type Core struct {
	launcher Launcher
	spool    Spool
	// hasBacklog means that the spool has more readings than the last message could hold.
	hasBacklog bool
	// allowRoot lets jobs run as uid 0.
	allowRoot    func() bool
	node         link.Node
	temperatures inventory.Temperatures
	attempts     map[job.AttemptID]*Attempt
	epoch        link.Epoch
	send         func(link.Message)
}

// NewCore must observe its node, and each attempt that the node has, before it connects.
func NewCore(launcher Launcher, spool Spool, allowRoot func() bool) *Core {
	return &Core{launcher: launcher, spool: spool, allowRoot: allowRoot, attempts: map[job.AttemptID]*Attempt{}, send: func(link.Message) {}}
}

// Connect opens a new link with a full report.
func (c *Core) Connect(send func(link.Message)) {
	c.send = send
	c.Report()
}

// Report sends all that the node knows.
func (c *Core) Report() {
	report := &link.Report{Node: c.node, Temperatures: c.temperatures, SentAt: c.launcher.Uptime()}
	for _, id := range slices.SortedFunc(maps.Keys(c.attempts), job.AttemptID.Compare) {
		report.Attempts = append(report.Attempts, c.attempts[id].status())
	}
	c.sendWithReadings(link.Message{Report: report}, report.Attempts)
}

// sendWithReadings attaches pending readings. While there is a backlog it withholds exits, so that usage is final when a job ends.
func (c *Core) sendWithReadings(message link.Message, statuses []link.Status) {
	readings, all := c.spool.Pending(link.MaxReadings)
	message.UsageSamples, c.hasBacklog = readings, !all
	if c.hasBacklog {
		for i := range statuses {
			statuses[i].Exit = nil
		}
	}
	c.send(message)
}

// Observe reports a change to the controller. The node goes first, so that a GPU's problem is known before the GPU is free.
func (c *Core) Observe(observation Observation) {
	c.spool.Add(observation.Readings)
	if observation.Temperatures != nil {
		c.temperatures = observation.Temperatures
	}
	if observation.Node != nil {
		c.node = *observation.Node
	}
	if observation.Node != nil || observation.Urgent {
		c.Report()
	}
	if observation.Attempt != nil {
		c.attempts[observation.Attempt.ID] = observation.Attempt
		statuses := []link.Status{observation.Attempt.status()}
		c.sendWithReadings(link.Message{Status: &statuses[0]}, statuses)
	}
}

// Obey carries out an order, and reports false for one from a controller that has been replaced.
func (c *Core) Obey(now time.Time, order link.Order) bool {
	if order.Epoch < c.epoch {
		return false
	}
	c.epoch = order.Epoch
	switch {
	case order.Start != nil:
		c.start(now, order.Start)
	case order.Go != nil:
		if known := c.attempts[order.Go.Attempt]; known != nil && known.Exit == nil {
			c.launcher.Go(known.ID, order.Go.Rendezvous)
		}
	case order.HangUp != nil:
		c.launcher.HangUp(*order.HangUp)
	case order.Stop != nil:
		if known := c.attempts[order.Stop.Attempt]; known == nil {
			c.endUnstarted(now, order.Stop.Attempt, order.Stop.Reason)
		} else if known.Exit == nil {
			c.launcher.Stop(known.ID, order.Stop.Reason)
		}
	case order.Signal != nil:
		if known := c.attempts[order.Signal.Attempt]; known != nil && known.Exit == nil {
			c.launcher.Signal(known.ID, order.Signal.Signal)
		}
	case order.Limit != nil:
		if known := c.attempts[order.Limit.Attempt]; known != nil && known.Exit == nil {
			c.launcher.SetLimit(known.ID, order.Limit.Time)
		}
	case order.Renew != nil:
		if known := c.attempts[order.Renew.Attempt]; known != nil && known.Exit == nil {
			c.launcher.Renew(known.ID, order.Renew.Until)
		}
	case order.Stored != nil:
		c.spool.Drop(*order.Stored)
		if c.hasBacklog {
			c.Report()
		}
	case order.ClearFault != nil:
		c.launcher.ClearFault(*order.ClearFault)
	case order.Forget != nil:
		if known := c.attempts[*order.Forget]; known != nil && known.Exit != nil {
			delete(c.attempts, known.ID)
			c.launcher.Forget(known.ID)
		}
	}
	return true
}

func (c *Core) start(now time.Time, start *link.Start) {
	if c.attempts[start.Attempt] != nil {
		return
	}
	if start.Rank < 0 || start.Rank >= len(start.Parts) || len(start.Program.Args) == 0 {
		c.endUnstarted(now, start.Attempt, job.Reason{Code: job.ReasonLaunchFailed, Text: "the order to start it was malformed"})
	} else if start.Owner.UID == 0 && !c.allowRoot() {
		c.endUnstarted(now, start.Attempt, job.Reason{
			Code: job.ReasonLaunchFailed,
			Text: fmt.Sprintf("node %s runs no jobs as root; submit as another user, or set allow_root in its configuration", c.node.Name),
		})
	} else if declineReason := c.declineReason(start.Part()); declineReason != "" {
		c.Report() // The controller acted on something out of date.
		c.endUnstarted(now, start.Attempt, job.Reason{Code: job.ReasonDeclined, Text: declineReason})
	} else {
		c.attempts[start.Attempt] = &Attempt{ID: start.Attempt, Devices: start.Part().Devices}
		c.launcher.Launch(start)
	}
}

// declineReason is the node's own check that no GPU is given out twice, whatever the controller believes.
func (c *Core) declineReason(part job.Part) string {
	if c.node.Problem != "" {
		return c.node.Problem
	}
	for _, device := range part.Devices {
		switch i := c.node.Hardware.Find(device.GPU); {
		case i < 0:
			return fmt.Sprintf("node %s has no GPU %s", c.node.Name, device.GPU)
		case c.node.Hardware.GPUs[i].Problem != "":
			return fmt.Sprintf("GPU %s is out of service: %s", device.GPU, c.node.Hardware.GPUs[i].Problem)
		case c.inUse(&device):
			return fmt.Sprintf("GPU %s is still in use", device.GPU)
		}
	}
	return ""
}

func (c *Core) inUse(wanted *job.Device) bool {
	held := wanted.Share
	for _, attempt := range c.attempts {
		for _, device := range attempt.Devices {
			if attempt.Exit == nil && device.GPU == wanted.GPU {
				held += device.Share
				if device.Clashes(wanted) {
					return true
				}
			}
		}
	}
	return held > inventory.WholeGPU
}

func (c *Core) endUnstarted(now time.Time, id job.AttemptID, reason job.Reason) {
	c.Observe(Observation{Attempt: &Attempt{ID: id, Progress: link.Progress{Exit: &job.Exit{At: now, Reason: reason}}}})
}
