package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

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

func (c *Core) begin() {
	c.transaction = transaction{
		batch: Batch{Epoch: c.epoch, Nodes: map[inventory.NodeName]*link.Node{}, Uses: rank.Uses{}},
		keys:  map[userKey]job.ID{}, blobBytes: map[job.UID]inventory.Bytes{},
	}
	c.uncommitted, c.outbox = map[job.ID]*job.Job{}, outbox{}
}

// apply records an event, and gives the job that it leaves.
func (c *Core) apply(event *job.Event) *job.Job { return c.applyTo(c.Current(event.Job), event) }

// applyTo also takes a job that has ended. A member's array must be live.
func (c *Core) applyTo(before *job.Job, event *job.Event) *job.Job {
	event.Text = job.Printable(event.Text)
	c.batch.Events = append(c.batch.Events, event)
	c.passes.stale = true
	if event.Job == (job.ID{}) {
		if event.Node != "" {
			c.gpuStates.touch(event.At, event.Node)
		}
		return nil
	}
	after, err := job.Apply(before, event)
	if err != nil {
		// Steps check first, so this is a bug. Stop before it reaches the disk; jobs run on.
		panic(err)
	}
	if c.Notify != nil {
		c.notices = append(c.notices, notice{event.Notice, after})
	}
	c.putJob(after)
	c.batch.Alerts = append(c.batch.Alerts, c.alerts.aboutJob(event, after, c.Live(after.ID.Array()))...)
	if after.ID.Member {
		c.putJob(c.Live(after.ID.Array()).Count(before, after))
	}
	if before != nil && before.State.Placed() && !after.State.Placed() {
		c.charge(after)
		c.learn(after)
		c.idle.Forget(after)
		c.telemetry.forget(after)
		delete(c.barrier.ready, after.AttemptID())
	}
	return after
}

func (c *Core) putJob(j *job.Job) {
	c.uncommitted[j.ID] = j
	c.state.PutJob(j)
}

// Commit ends the steps since the last one, and gives what it stored. If it cannot store them, it undoes them.
func (c *Core) Commit(ctx context.Context) (Batch, error) {
	defer c.begin()
	if err := c.storeBatch(ctx); err != nil {
		c.state.Rollback()
		c.passes.invalidate()
		return Batch{}, err
	}
	c.state.Commit()
	c.gpuStates.markStored()
	for _, readings := range c.batch.Readings {
		c.lastStored[readings.Node] = spoolPlace{readings.Spool, readings.List[len(readings.List)-1].Number}
	}
	c.deliverOrders(ctx)
	for _, one := range c.notices {
		c.Notify(one.Notice, one.job)
	}
	return c.batch, nil
}

func (c *Core) storeBatch(ctx context.Context) error {
	err := c.settle(ctx)
	c.Spending = c.Spending.Plus(c.batch.Spent)
	c.batch.GPUStates = c.gpuStates.changes()
	c.batch.Jobs = slices.SortedFunc(maps.Values(c.uncommitted), func(a, b *job.Job) int { return a.ID.Compare(b.ID) })
	if err == nil && (c.batch.Site != nil || len(c.batch.Events)+len(c.batch.Nodes)+len(c.batch.GPUStates)+len(c.batch.Readings) > 0) {
		err = c.Store.Commit(ctx, &c.batch)
	}
	if err == nil || errors.Is(err, ErrDeposed) { // A deposed controller cannot know that nothing was stored.
		return err
	}
	return fmt.Errorf("the controller could not store it, so nothing was changed: %w", err)
}
