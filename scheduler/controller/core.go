// Package controller is the one writer of cluster state.
//
// Core is the logic, as steps that take the time as an argument and do no I/O but through the Store
// and the Transport. Steps change the state in memory and gather a batch. Commit makes the batch durable,
// and only then sends its orders; if it cannot, it undoes the steps. Controller runs a Core for real.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller/nodehealth"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Transport carries orders to nodes. Send must not block, and may lose what it is given.
type Transport interface {
	Send(to link.Connection, order link.Order)
}

const defaultJobsPerStep = 128

// Allowance caps what one user can store.
type Allowance struct {
	LiveJobs int
	Programs inventory.Bytes
}

// DefaultAllowance is far above any honest use.
func DefaultAllowance() Allowance { return Allowance{LiveJobs: 250_000, Programs: 2 * inventory.GiB} }

// Options are what a controller is made of.
type Options struct {
	Store     Store
	Ledger    Ledger
	Transport Transport
	// Policy is the configuration's own.
	Policy policy.Policy
	// Load reads the configuration again.
	Load func() (Reloaded, error)
	// Notify, if set, is told of each event of a job once that is durable. It must not block.
	Notify func(job.Notice, *job.Job)
	// Alerts, if set, gives the [notify] table.
	Alerts func() *alert.Settings
	// Leads, if set, reports whether this controller is surely still the one in charge. It gives no order otherwise.
	Leads     func() bool
	Allowance Allowance
	// JobsPerStep is how many jobs a bulk action or a cascade of ends takes in one step, so that the steps of others
	// come between. It has a default.
	JobsPerStep int
	// Uptime stands in for the monotonic clock, if it is set.
	Uptime func() link.Uptime
	Log    *zap.Logger
}

// Core is not safe for concurrent use. Other goroutines read the state's published view.
//
// Its steps are those of its parts. Each part calls only parts that are listed before it.
type Core struct {
	*recorder
	*dependencyResolver
	*attemptTracker
	*submitter
	*reconciler
	*jobActions
	*operations
	*adopter
}

func assemble(r *recorder) *Core {
	dependencies := &dependencyResolver{recorder: r, cascade: newCascade(r.state)}
	attempts := &attemptTracker{recorder: r, dependencies: dependencies}
	c := &Core{recorder: r, dependencyResolver: dependencies, attemptTracker: attempts}
	c.submitter = &submitter{recorder: r, dependencies: dependencies}
	c.reconciler = &reconciler{recorder: r, attempts: attempts, lastStored: map[inventory.NodeName]spoolPlace{}}
	c.jobActions = &jobActions{recorder: r, attempts: attempts, dependencies: dependencies, submissions: c.submitter}
	c.operations = &operations{recorder: r, attempts: attempts}
	c.adopter = &adopter{recorder: r, attempts: attempts, nodes: c.reconciler, operations: c.operations}
	return c
}

// NewCore takes over from whichever controller last used the store.
func NewCore(ctx context.Context, options Options, now time.Time) (*Core, error) {
	saved, err := options.Store.TakeOver(ctx, now)
	if err != nil {
		return nil, err
	}
	options.JobsPerStep = cmp.Or(options.JobsPerStep, defaultJobsPerStep)
	s := state.New()
	c := assemble(&recorder{
		Options: options, reader: reader{View: &s.View, store: options.Store}, epoch: saved.Epoch, state: s,
		probation: nodehealth.NewProbation(s), idle: nodehealth.NewIdleDetector(s), barrier: newBarrier(now), leases: newLeases(options.Uptime),
		gpuStates: newGPUStates(s), telemetry: newTelemetry(), sweeps: &sweepCache{store: options.Store},
	})
	s.Site, s.Uses, s.Configured = saved.Site, saved.Uses, &options.Policy
	s.Runs, s.Spending = forecast.Restore(saved.Runs), budget.Ledger{}.Plus(saved.Spent)
	c.alerts.settings = options.Alerts
	s.LastNumber = saved.Site.Backup.SkipLostIDs(saved.LastNumber, now)
	c.applyOverrides()
	for _, j := range saved.Jobs {
		s.PutJob(j)
	}
	c.cascade.resume()
	for _, record := range saved.Nodes {
		s.SetNode(record.Name, &state.Node{Node: record})
		c.gpuStates.touch(now, record.Name)
		s.Absences = append(s.Absences, plan.Absence{Node: record.Name, Until: now.Add(downAfter)})
	}
	s.Plan = plan.Make(plan.Snapshot{Nodes: s.PlanNodes()}, *s.Rules, now)
	s.Commit()
	c.begin()
	c.notePrices(now)
	return c, nil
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
