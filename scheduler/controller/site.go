package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// operations changes the cluster itself: its nodes, set-asides, priorities and configuration.
type operations struct {
	*recorder
	attempts *attemptTracker
}

func (r *recorder) setSite(site state.Site) {
	r.storeSite(site)
	r.applyOverrides()
}

// storeSite is for a change that has no bearing on the plan.
func (r *recorder) storeSite(site state.Site) { r.Site, r.batch.Site = site, &site }

// notePrices adds the configuration's prices to their history, if they are new.
func (o *operations) notePrices(now time.Time) {
	if prices, changed := o.Site.Prices.With(o.Configured.Prices, now); changed {
		site := o.Site
		site.Prices = prices
		o.storeSite(site)
	}
}

// applyOverrides passes over any that names what the configuration no longer has.
func (r *recorder) applyOverrides() {
	r.state.Rules, _ = r.Configured.With(r.Site.Overrides)
	r.passes.invalidate()
}

// charge adds an attempt that has ended to its payer's use.
func (r *recorder) charge(j *job.Job) {
	attempt, halfLife := j.Last(), r.Rules.Priority.HalfLife
	if rank.Held(attempt.Parts) == 0 {
		return
	}
	for _, spent := range budget.SpentBy(j, attempt.Exit.At) {
		if _, known := r.Rules.Account(spent.Account); !known { // It is only a label, and there can be any number of those.
			spent.Account = ""
		}
		r.batch.Spent = append(r.batch.Spent, spent)
	}
	if len(r.batch.Uses) == 0 { // Snapshots share the old one.
		r.Uses = maps.Clone(r.Uses)
	}
	payer := rank.PayerOf(j)
	r.Uses[payer] = r.Uses[payer].Plus(attempt, attempt.Exit.At, halfLife, r.Rules.ModelWeights.Weigher())
	r.batch.Uses[payer] = r.Uses[payer]
	for other, use := range r.Uses {
		// Accounts can be made up, so those that have faded must go.
		if len(r.batch.Uses) == 1 && other != payer && use.Left(attempt.Exit.At, halfLife) < rank.Faded {
			delete(r.Uses, other)
			r.batch.Uses[other] = rank.Use{}
		}
	}
}

// learn adds an attempt that has ended to the history of run times.
func (r *recorder) learn(j *job.Job) {
	var changed []forecast.Record
	r.Runs, changed = r.Runs.Learn(j)
	r.batch.Runs = append(r.batch.Runs, changed...)
}

// Reloaded is a configuration that has been read and checked, and is yet to be used.
type Reloaded struct {
	Policy policy.Policy
	// Use applies all but the policy, and says what it cannot apply live.
	Use func() (notes []string)
}

// Reload takes a new policy, and has each node read its own configuration again.
func (o *operations) Reload(now time.Time, caller Caller, configured policy.Policy) (notes []string, err error) {
	for j := range o.AllJobs() {
		if queue := j.Request.Queue; !configured.HasQueue(queue) && o.Rules.HasQueue(queue) {
			return nil, Invalid(fmt.Errorf("the configuration has no queue %s, but job %s is in it; keep the queue until `tessel queue -q %[1]s` is empty", queue, j.ID))
		}
	}
	o.state.Configured = &configured
	o.applyOverrides()
	o.notePrices(now)
	notes = o.unknownModels(o.Rules)
	values := configured.Values()
	for _, key := range slices.Sorted(maps.Keys(o.Site.Overrides)) {
		if value := o.Site.Overrides[key]; values[key] != "" && values[key] != value {
			notes = append(notes, fmt.Sprintf("%s stays at %s, as `tessel policy set` left it; `tessel policy unset %[1]s` takes the file's %[3]s.", key, value, values[key]))
		}
	}
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventReloaded, By: caller.User}})
	for _, name := range o.NodeNames() {
		o.outbox.add(name, link.Order{Reload: true})
		if !o.Connected(name) {
			notes = append(notes, fmt.Sprintf("Node %s is not connected, so it was not told.", name))
		}
	}
	return notes, nil
}

// unknownModels points out what the configuration says of models that the cluster lacks.
func (c *reader) unknownModels(rules *policy.Policy) []string {
	var gpus []inventory.GPU
	for n := range c.AllNodes() {
		for _, gpu := range n.Hardware.GPUs {
			if !slices.ContainsFunc(gpus, func(other inventory.GPU) bool { return other.Model == gpu.Model }) {
				gpus = append(gpus, gpu)
			}
		}
	}
	return rules.UnknownModels(gpus)
}

// Reload reads the configuration again, and keeps the old one if the new one is wrong.
func (c *Controller) Reload(caller Caller) ([]string, error) {
	if !caller.Operator {
		return nil, onlyOperators("reload the configuration")
	}
	c.reloading.Lock()
	defer c.reloading.Unlock()
	reloaded, err := c.core.Load()
	var notes []string
	if err == nil {
		notes, err = commit(c, func(now time.Time) ([]string, error) { return c.core.Reload(now, caller, reloaded.Policy) })
	} else {
		err = Invalid(err)
	}
	if errors.Is(err, ErrInvalid) {
		return nil, Invalid(fmt.Errorf("%w\nThe old configuration stays in use", err))
	} else if err != nil {
		return nil, err
	}
	return append(notes, reloaded.Use()...), nil
}
