package controller

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/nodehealth"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// recorder applies events to the open transaction. Every other part of the Core makes its changes through it.
type recorder struct {
	Options
	// reader looks things up as the open transaction has them.
	reader
	epoch link.Epoch
	state *state.State

	// transaction is what the steps since the last commit are to store.
	transaction
	outbox outbox
	passes passes

	probation *nodehealth.Probation
	idle      *nodehealth.IdleDetector
	barrier   barrier
	leases    leases
	gpuStates *gpuStates
	telemetry *telemetry
	sweeps    *sweepCache
	alerts    alerts
}

// transaction is what the steps since the last commit did, beside their changes to the state.
type transaction struct {
	batch Batch
	// notices are for Options.Notify.
	notices []notice
	// keys are those of the submissions, which the store does not have yet.
	keys map[userKey]job.ID
	// blobBytes is what each user who has submitted stores.
	blobBytes map[job.UID]inventory.Bytes
}

// notice is an event with the job as that left it.
type notice struct {
	job.Notice
	job *job.Job
}

func (r *recorder) begin() {
	r.transaction = transaction{
		batch: Batch{Epoch: r.epoch, Nodes: map[inventory.NodeName]*link.Node{}, Uses: rank.Uses{}},
		keys:  map[userKey]job.ID{}, blobBytes: map[job.UID]inventory.Bytes{},
	}
	r.uncommitted, r.outbox = map[job.ID]*job.Job{}, outbox{}
}

// apply records an event, and gives the job that it leaves.
func (r *recorder) apply(event *job.Event) *job.Job { return r.applyTo(r.Current(event.Job), event) }

// applyTo also takes a job that has ended. A member's array must be live.
func (r *recorder) applyTo(before *job.Job, event *job.Event) *job.Job {
	event.Text = job.Printable(event.Text)
	r.batch.Events = append(r.batch.Events, event)
	r.passes.stale = true
	if event.Job == (job.ID{}) {
		if event.Node != "" {
			r.gpuStates.touch(event.At, event.Node)
		}
		return nil
	}
	after, err := job.Apply(before, event)
	if err != nil {
		// Steps check first, so this is a bug. Stop before it reaches the disk; jobs run on.
		panic(err)
	}
	if r.Notify != nil {
		r.notices = append(r.notices, notice{event.Notice, after})
	}
	r.putJob(after)
	r.batch.Alerts = append(r.batch.Alerts, r.alerts.aboutJob(event, after, r.Live(after.ID.Array()))...)
	if after.ID.Member {
		r.putJob(r.Live(after.ID.Array()).Count(before, after))
	}
	if before != nil && before.State.Placed() && !after.State.Placed() {
		r.charge(after)
		r.learn(after)
		r.idle.Forget(after)
		r.telemetry.forget(after)
		delete(r.barrier.ready, after.AttemptID())
	}
	return after
}

func (r *recorder) putJob(j *job.Job) {
	r.uncommitted[j.ID] = j
	r.state.PutJob(j)
}

func (r *recorder) backOfQueue(j *job.Job, at, begin time.Time) *job.Place {
	return new(notBefore(job.Place{Since: at, Ticket: r.LastNumber, Behind: 1, Own: j.Place.Own, Given: min(j.Place.Given, 0)}, begin))
}

// setNode replaces a node, or with nil removes it.
func (r *recorder) setNode(name inventory.NodeName, n *state.Node) {
	r.state.SetNode(name, n)
	r.batch.Nodes[name] = nil
	if n != nil {
		r.batch.Nodes[name] = &n.Node
	} else {
		r.unmarkDown(name)
	}
	r.passes.stale = true
}
