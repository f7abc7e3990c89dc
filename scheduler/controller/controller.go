package controller

import (
	"context"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Controller runs a Core on the real clock. Steps that arrive together share one commit, and
// planning runs beside them. It is safe for concurrent use.
type Controller struct {
	core    *Core
	inbox   chan task
	stopped chan struct{}
	shares  sharesCache

	watchers watchers
	audience audience
	stats    *Stats
	courier  *alert.Courier
	// explaining and reporting each admit only so many costly queries at a time.
	explaining, reporting chan struct{}
	reloading             sync.Mutex
	followers             followers
}

type task struct {
	step func(now time.Time)
	// done, if set, is given the commit's result.
	done chan error
}

// reportsAtOnce lets a quick report pass a slow one, and leaves some of the store's connections for other work.
const reportsAtOnce = 3

// New takes over the store. Nothing happens until Run.
func New(ctx context.Context, options Options) (*Controller, error) {
	core, err := NewCore(ctx, options, time.Now())
	if err != nil {
		return nil, err
	}
	stats := NewStats()
	return &Controller{
		stats: stats, courier: &alert.Courier{Outbox: options.Store, Settings: core.alerts.current, Log: options.Log, Failed: stats.AlertFailures.Inc},
		core: core, inbox: make(chan task, 4*maxBatch), stopped: make(chan struct{}),
		watchers: watchers{channels: map[job.ID]chan struct{}{}}, explaining: make(chan struct{}, 1), reporting: make(chan struct{}, reportsAtOnce),
	}, nil
}

// Epoch is this controller's.
func (c *Controller) Epoch() link.Epoch { return c.core.epoch }

func (c *Controller) post(next task) error {
	select {
	case c.inbox <- next:
		return nil
	case <-c.stopped:
		return ErrStopped
	}
}

// commit runs a step, and returns when what it did is durable.
func commit[T any](c *Controller, step func(now time.Time) (T, error)) (T, error) {
	return enqueue(c, step)()
}

// commitStep is commit for a step that has no result.
func commitStep(c *Controller, step func(now time.Time) error) error {
	_, err := commit(c, func(now time.Time) (struct{}, error) { return struct{}{}, step(now) })
	return err
}

// enqueue is commit in two halves, so that one caller's steps can share a commit.
func enqueue[T any](c *Controller, step func(now time.Time) (T, error)) (wait func() (T, error)) {
	var result, none T
	var stepErr error
	next := task{func(now time.Time) { result, stepErr = step(now) }, make(chan error, 1)}
	if err := c.post(next); err != nil {
		return func() (T, error) { return none, err }
	}
	return func() (T, error) {
		select {
		case err := <-next.done:
			if stepErr == nil && err != nil {
				return none, err
			}
			return result, stepErr
		case <-c.stopped:
			return none, ErrStopped
		}
	}
}

// read gives the state as of the last commit. It waits for no step.
func (c *Controller) read() *reader {
	return &reader{View: c.core.state.Published(), store: c.core.Store}
}

// sendNow is for an order that changes no state, and so need not wait for a commit. It reports false if the node is not connected.
func (c *Controller) sendNow(name inventory.NodeName, order link.Order) bool {
	published := c.read()
	if !published.Connected(name) {
		return false
	}
	order.Epoch = c.core.epoch
	c.core.Transport.Send(published.Connection(name), order)
	return true
}

func (c *Controller) await(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.stopped:
		return ErrStopped
	}
}

// Submit returns once the job is durable. One that must start at once is refused if it cannot.
func (c *Controller) Submit(ctx context.Context, candidate *Candidate) (job.ID, error) {
	if candidate.submission.Request.Now {
		return c.submitNow(ctx, candidate)
	}
	return c.BeginSubmit(ctx, candidate)()
}

// BeginSubmit gives a job its place after those begun before. It does not serve one that must start at once.
func (c *Controller) BeginSubmit(ctx context.Context, candidate *Candidate) (wait func() (job.ID, error)) {
	return enqueue(c, func(now time.Time) (job.ID, error) { return c.core.Submit(context.WithoutCancel(ctx), now, candidate) })
}

// Receive takes a node's message, without waiting for its commit.
func (c *Controller) Receive(name inventory.NodeName, from link.Connection, message link.Message) error {
	return c.post(task{step: func(now time.Time) { c.core.Receive(now, name, from, message) }})
}

// Disconnected notes the end of a node's link.
func (c *Controller) Disconnected(name inventory.NodeName, from link.Connection) {
	// A controller that has stopped has no need to know.
	_ = c.post(task{step: func(now time.Time) { c.core.Disconnected(now, name, from) }})
}
