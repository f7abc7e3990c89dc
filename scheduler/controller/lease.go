package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A node counts a lease from when it sent a report, and the controller from when it got that report, which
// is later. So the two need no common clock, and the node's count always runs out first. Nothing is stored
// but each lease's length: a new controller counts from its own start, which is later still.

const (
	// killMargin is for the kill that follows the grace time.
	killMargin = 10 * time.Second
	// driftParts allows for one clock running faster than the other, by one part in that many.
	driftParts  = 100
	expireEvery = time.Second
)

// leases is not undone with a batch, since a later count is always safe.
type leases struct {
	uptime func() link.Uptime
	began  link.Uptime
	heard  map[inventory.NodeName]lastReport
}

// lastReport has a time on the node's clock, and one on the controller's.
type lastReport struct {
	incarnation   link.Incarnation
	sentAt, gotAt link.Uptime
}

func newLeases(uptime func() link.Uptime) leases {
	if began := time.Now(); uptime == nil {
		uptime = func() link.Uptime { return link.Uptime(time.Since(began)) }
	}
	return leases{uptime, uptime(), map[inventory.NodeName]lastReport{}}
}

// until is on the node's clock, and 0 for an attempt with no lease.
func (l *leases) until(j *job.Job, name inventory.NodeName) link.Uptime {
	if j.Last().Lease == 0 {
		return 0
	}
	return l.heard[name].sentAt.Add(j.Last().Lease)
}

func (l *leases) silence(name inventory.NodeName) time.Duration {
	return time.Duration(l.uptime() - max(l.heard[name].gotAt, l.began))
}

func (t *attemptTracker) leaseFor(j *job.Job) time.Duration {
	if !j.Request.RerunIfLost {
		return 0
	}
	return time.Duration(t.Rules.JobLease)
}

// renewLeases answers a report.
func (t *attemptTracker) renewLeases(report *link.Report) {
	name := report.Node.Name
	t.leases.heard[name] = lastReport{report.Node.Incarnation, report.SentAt, t.leases.uptime()}
	for _, j := range t.state.PlacedOn(name) {
		if until := t.leases.until(j, name); until != 0 {
			t.outbox.add(name, link.Order{Renew: &link.Renew{Attempt: j.AttemptID(), Until: until}})
		}
	}
}

// lapsedOn gives the jobs that a node has surely ended by now, if it runs at all. It only reads.
func (t *attemptTracker) lapsedOn(name inventory.NodeName) []*job.Job {
	silence := t.leases.silence(name)
	if silence < killMargin {
		return nil
	}
	return slices.DeleteFunc(t.state.PlacedOn(name), func(j *job.Job) bool {
		ended := j.Last().Lease + j.Request.Grace
		return j.Last().Lease == 0 || silence < ended+ended/driftParts+killMargin
	})
}

// ExpireLeases gives up the attempts whose leases have ended on both sides.
func (t *attemptTracker) ExpireLeases(now time.Time) {
	for _, name := range t.state.BusyNodes() {
		lapsed := t.lapsedOn(name)
		if len(lapsed) > 0 && t.Connected(name) { // Nothing more is placed there before its next report.
			t.setNode(name, &state.Node{Node: t.Node(name).Node, Strays: t.Node(name).Strays})
			t.gpuStates.touch(now, name)
		}
		for _, j := range lapsed {
			t.lose(now, j, name, fmt.Sprintf("node %s was silent for longer than the job's lease of %s", name, job.FormatDuration(j.Last().Lease)))
		}
	}
}

func (c *Controller) expireLeases(ctx context.Context) {
	for ticks := time.Tick(expireEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		_ = c.post(task{step: c.core.ExpireLeases}) // It fails only if the controller has stopped.
	}
}
