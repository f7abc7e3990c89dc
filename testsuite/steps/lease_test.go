package steps

import (
	"errors"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// The default lease, and what the controller adds to it for a job with a minute's grace.
const (
	lease     = 5 * time.Minute
	surelyEnd = lease + time.Minute + 14*time.Second
)

func (r *rig) act(id job.ID, action job.Action, edit *job.Edit) {
	must(r.core.Control(r.t.Context(), r.now, controller.Act{Caller: user, Selector: &job.Selector{IDs: []job.ID{id}}, Action: action, Edit: edit}))
	_ = r.commit()
}

func (r *rig) runningOnLease() job.ID {
	id := r.submit()
	r.act(id, job.EditRequest, &job.Edit{Fields: []job.Field{"rerun-if-lost", "grace"}, Values: job.Request{RerunIfLost: true, Grace: time.Minute}})
	r.flow()
	r.observe(nil)
	r.flow()
	return id
}

// silence lets time pass with no report.
func (r *rig) silence(length time.Duration) {
	r.uptime = r.uptime.Add(length)
	r.core.ExpireLeases(r.now)
	_ = r.commit()
	r.pass()
}

func TestLeaseIsReplacedOnlyAfterItsGraceAndAMargin(t *testing.T) {
	r := newRig(t)
	id := r.runningOnLease()
	r.now = r.now.Add(job.Day) // The date counts for nothing.
	r.silence(lease + time.Minute + 10*time.Second)
	r.expect(id, job.Running, "", 1)
	r.silence(4 * time.Second)
	r.expect(id, job.Queued, "", 1)
}

func TestRenewalCountsFromTheReportThatItAnswers(t *testing.T) {
	r := newRig(t)
	r.runningOnLease()
	r.silence(time.Minute)
	sentAt := r.uptime
	r.shim.Report()
	r.silence(time.Minute)
	r.flow()
	if r.leaseUntil != sentAt.Add(lease) {
		t.Errorf("a report sent at %d renewed it until %d", sentAt, r.leaseUntil)
	}
}

func TestNewControllerCountsALeaseAnew(t *testing.T) {
	r := newRig(t)
	id := r.runningOnLease()
	r.silence(lease)
	r.shim = nil
	r.restartController()
	r.silence(lease + time.Minute)
	r.expect(id, job.Running, "", 1)
	r.silence(surelyEnd)
	r.expect(id, job.Queued, "", 1)
}

func TestJobWithNoLeaseWaitsForAnOperator(t *testing.T) {
	r := newRig(t)
	id := r.running()
	r.core.Disconnected(r.now, "n", r.connection)
	r.silence(365 * job.Day)
	if _, err := r.core.DeclareDead(r.now, user, "n"); !errors.Is(err, controller.ErrForbidden) {
		t.Errorf("a user declared it dead: %v", err)
	}
	r.expect(id, job.Running, "", 1)
	must(r.core.DeclareDead(r.now, operator, "n"))
	_ = r.commit()
	r.expect(id, job.Failed, job.ReasonNodeLost, 1)
}

func TestCancelHoldsForAJobWhoseLeaseHasLapsed(t *testing.T) {
	r := newRig(t)
	id := r.runningOnLease()
	lapsed := link.Progress{StartedAt: r.now, Stopping: job.Reason{Code: job.ReasonNodeLost}}
	r.shim.Observe(shim.Observation{Attempt: &shim.Attempt{ID: r.launched[0].Attempt, Progress: lapsed}})
	r.flow()
	r.cancel(id)
	r.silence(surelyEnd)
	r.expect(id, job.Cancelled, job.ReasonCancelled, 1)
}

func TestReportThatWasOvertakenLosesNoJob(t *testing.T) {
	r := newRig(t)
	early := link.Message{Report: &link.Report{Node: r.node, SentAt: r.uptime}}
	r.silence(time.Second)
	r.reconnect()
	id := r.running()
	r.connection++
	r.core.Receive(r.now, "n", r.connection, early)
	r.reconnect()
	r.expect(id, job.Running, "", 1)
}

func TestJobThatWaitsInARestoredDatabaseIsHeldWhileANodeRunsIt(t *testing.T) {
	r := newRig(t)
	r.node.Hardware.GPUs = append(r.node.Hardware.GPUs, inventory.GPU{UUID: "GPU-1", Index: 1})
	r.restartShim()
	id := r.submit()
	since := &shim.Attempt{ID: job.AttemptID{Job: id, Number: 1}, Devices: []job.Device{{GPU: "GPU-0"}}, Progress: link.Progress{StartedAt: r.now}}
	r.shim.Observe(shim.Observation{Attempt: since})
	r.reconnect()
	r.expect(id, job.Held, job.ReasonHeld, 0)
	r.act(id, job.Release, nil)
	r.flow()
	r.expect(id, job.Held, job.ReasonHeld, 0)
	if len(r.stopped) > 0 {
		t.Error("the attempt was stopped")
	}
}
