package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

const (
	// A submission waits for the batch under way, so these bound its wait.
	maxBatch, maxStartsPerBatch = 64, 32
	// replanEvery keeps expected starts true while nothing happens.
	replanEvery = 30 * time.Second
	// retryAfter keeps a failing disk from becoming a busy loop.
	retryAfter = time.Second
	// After a pass that started nothing, mere submissions wait so many times its length for the next. A flood of
	// them would otherwise keep a core planning.
	restFactor = 4
)

// pass is a plan, and how long it took to make.
type pass struct {
	*plan.Plan
	took time.Duration
}

// loop is the state of Run.
type loop struct {
	*Controller
	passes chan pass
	// wake makes a pass due, and rested ends the rest after one.
	wake, rested                    *time.Timer
	planning, failing, due, resting bool
}

// Run serves until ctx ends, or it is deposed.
func (c *Controller) Run(ctx context.Context) error {
	stopCourier := c.courier.Start(ctx)
	defer func() { stopCourier(c.deliveryGrace()) }()
	defer close(c.stopped)
	go c.runMaintenance(ctx)
	go c.cancelAbandoned(ctx)
	go c.expireLeases(ctx)
	go c.watchSilentNodes(ctx)
	l := &loop{Controller: c, passes: make(chan pass, 1), wake: time.NewTimer(0), rested: time.NewTimer(0)}
	for {
		tasks := l.gather(ctx)
		if ctx.Err() != nil {
			c.core.Log.Info("controller is stopping")
			return nil
		}
		if err := l.turn(context.WithoutCancel(ctx), tasks); err != nil {
			return err
		}
	}
}

// deliveryGrace is how long a stop waits for a message that is under way. A controller that no longer leads makes way at once.
func (c *Controller) deliveryGrace() time.Duration {
	if c.core.Leads != nil && !c.core.Leads() {
		return 0
	}
	return 5 * time.Second
}

// gather waits until there is something to do.
func (l *loop) gather(ctx context.Context) (tasks []task) {
	if l.core.Adopting() {
		tasks = append(tasks, task{step: func(now time.Time) { l.core.AdoptMore(now, maxStartsPerBatch) }})
	} else if !l.core.Cascading() || l.failing || len(l.passes) > 0 { // A cascade goes on with each commit, even one of no steps.
		select {
		case <-ctx.Done():
		case first := <-l.inbox:
			tasks = append(tasks, first)
		case made := <-l.passes:
			tasks = append(tasks, task{step: func(now time.Time) { l.core.BeginAdopting(now, made.Plan, maxStartsPerBatch) }})
			l.planning, l.resting = false, len(made.Starts) == 0
			l.wake.Reset(untilNextPass(made.Plan))
			l.rested.Reset(restFactor * made.took)
		case <-l.wake.C:
			l.due = true
		case <-l.rested.C:
			l.resting = false
		}
	}
	for len(l.inbox) > 0 && len(tasks) < maxBatch {
		tasks = append(tasks, <-l.inbox)
	}
	return tasks
}

func untilNextPass(made *plan.Plan) time.Duration {
	if made.Wake.IsZero() {
		return replanEvery
	}
	return min(time.Until(made.Wake), replanEvery)
}

// turn runs some steps and their one commit. It fails only if this controller is deposed.
func (l *loop) turn(ctx context.Context, tasks []task) error {
	now := time.Now().Round(0)
	for _, next := range tasks {
		next.step(now)
	}
	began := time.Now()
	batch, err := l.core.Commit(ctx)
	if errors.Is(err, ErrDeposed) {
		return err
	}
	l.stats.count(&batch, l.core.Rules, time.Since(began))
	if len(batch.Alerts) > 0 {
		l.courier.Wake()
	}
	l.note(&batch, err)
	l.planIfDue()
	l.watchers.announce(batch)
	l.audience.announce(&batch, l.read().View)
	for _, finished := range tasks {
		if finished.done != nil {
			finished.done <- err
		}
	}
	logEvents(l.core.Log, &batch)
	return nil
}

func (l *loop) note(batch *Batch, err error) {
	if err != nil {
		if !l.failing {
			l.core.Log.Error("cannot commit", zap.Error(err))
		}
		l.failing = true
		l.wake.Reset(retryAfter)
	} else if len(batch.Events) > 0 {
		l.failing = false
	}
	if slices.ContainsFunc(batch.Events, func(event *job.Event) bool { return event.Kind != job.EventSubmitted }) {
		l.resting = false
	}
}

func (l *loop) planIfDue() {
	if l.planning || l.core.Adopting() || (l.failing || l.resting) && !l.due {
		return
	}
	if snapshot, changed := l.core.NextPass(l.due); changed {
		l.planning, l.due, l.failing = true, false, false
		go func(rules policy.Policy, began time.Time) {
			made := plan.Make(snapshot, rules, began)
			l.stats.PassTimes.Observe(time.Since(began).Seconds())
			l.passes <- pass{made, time.Since(began)}
		}(*l.core.Rules, time.Now())
	}
}
