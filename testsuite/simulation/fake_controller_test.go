package simulation

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

var (
	errGone     = errors.New("the controller is gone")
	errDiskFull = errors.New("the disk is full")
)

// These are small, so that other steps often come between the starts of one plan, and between the children of one end.
const startsPerBatch, jobsPerStep = 2, 1

// controllerHost is the controller's machine, and the disk under its store.
type controllerHost struct {
	controller.Store
	w     *world
	clock wallClock
	// daemon is nil while the controller is down.
	daemon    *daemon
	fullUntil time.Duration
	crash     crashPoint
	// nodes are the records that were last written.
	nodes map[inventory.NodeName]link.Node
}

// crashPoint is when the controller is to die.
type crashPoint int

const (
	noCrash crashPoint = iota
	beforeNextWrite
	afterNextWrite
)

// daemon does for a Core what controller.Controller does: steps share commits, and planning runs beside them.
type daemon struct {
	process
	w     *world
	core  *controller.Core
	inbox []task
	// links are all that it has taken, in the order of their numbers.
	links             []*connection
	planning, failing bool
	passDue           time.Duration
}

type task struct {
	step func(now time.Time)
	// done, if set, is given the commit's result.
	done func(error)
}

func newControllerHost(w *world, store controller.Store) *controllerHost {
	if w.planted.store != nil {
		store = w.planted.store(store)
	}
	return &controllerHost{Store: store, w: w, clock: wallClock{eventQueue: &w.eventQueue}, nodes: map[inventory.NodeName]link.Node{}}
}

func (h *controllerHost) Commit(ctx context.Context, batch *controller.Batch) error {
	if h.crash == beforeNextWrite {
		return errGone
	}
	if h.w.now < h.fullUntil {
		return errDiskFull
	}
	if err := h.Store.Commit(ctx, batch); err != nil {
		panic(err)
	}
	for name, record := range batch.Nodes {
		h.nodes[name] = *record
	}
	h.w.checkBatch(batch)
	if h.crash == afterNextWrite {
		return errGone
	}
	return nil
}

func (h *controllerHost) start() {
	w, rules := h.w, policy.Default()
	w.note("the controller starts")
	rules.JobLease, rules.GrowAfter, rules.Licenses = policy.Lease(jobLease), policy.Duration(time.Second), licenses
	d := &daemon{process: process{eventQueue: &w.eventQueue}, w: w}
	d.core = must(controller.NewCore(context.Background(), controller.Options{
		Store: h, Transport: d, Policy: rules, Allowance: controller.DefaultAllowance(), Log: zap.NewNop(), JobsPerStep: jobsPerStep,
		Uptime: func() link.Uptime { return link.Uptime(w.now) },
	}, h.clock.now()))
	h.daemon = d
	w.checkController(d.core)
	w.checkNodeRecords(d.core)
	d.every(time.Second, func() { d.post(task{step: d.core.ExpireLeases}) })
}

func (h *controllerHost) kill() {
	d := h.daemon
	if d == nil {
		return
	}
	h.w.note("the controller dies")
	d.dead, h.daemon, h.crash = true, nil, noCrash
	for _, waiting := range d.inbox {
		waiting.finish(errGone)
	}
	for _, c := range d.links {
		c.closeAtController()
	}
	h.w.after(h.w.outage(), h.start)
}

func (t task) finish(err error) {
	if t.done != nil {
		t.done(err)
	}
}

func (d *daemon) post(next task) {
	if d.dead {
		next.finish(errGone)
	} else if d.inbox = append(d.inbox, next); len(d.inbox) == 1 {
		d.after(d.w.upTo(50*time.Millisecond), d.turn)
	}
}

func (d *daemon) turn() {
	w, now := d.w, d.w.controllerHost.clock.now()
	for _, next := range d.inbox {
		next.step(now)
	}
	batch, err := d.core.Commit(context.Background())
	w.uncommitted = nil
	if errors.Is(err, errGone) {
		w.controllerHost.kill()
		return
	}
	tasks := d.inbox
	d.inbox = nil
	w.checkController(d.core)
	if err != nil || len(batch.Events)+len(batch.Nodes) > 0 {
		w.checkNodeRecords(d.core)
	}
	for _, finished := range tasks {
		finished.finish(err)
	}
	if err != nil && !d.failing {
		d.failing, d.passDue = true, w.now+time.Second
	}
	if d.core.Adopting() {
		d.post(task{step: func(now time.Time) { d.core.AdoptMore(now, startsPerBatch) }})
	} else {
		d.planIfDue(now)
	}
}

func (d *daemon) planIfDue(now time.Time) {
	w, due := d.w, d.w.now >= d.passDue
	if d.planning || d.failing && !due {
		return
	}
	snapshot, changed := d.core.NextPass(due)
	if !changed {
		return
	}
	made := plan.Make(snapshot, *d.core.Rules, now)
	d.planning, d.failing, d.passDue = true, false, w.now+30*time.Second
	if !made.Wake.IsZero() {
		d.passDue = min(d.passDue, w.now+made.Wake.Sub(now))
	}
	d.after(w.upTo(pick(w, 10*time.Millisecond, time.Second)), func() {
		d.post(task{step: func(now time.Time) {
			d.planning = false
			d.core.BeginAdopting(now, made, startsPerBatch)
		}})
	})
}
