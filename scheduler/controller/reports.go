package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// asReport runs a costly query of the ledger, once there is room for another.
func (c *Controller) asReport(ctx context.Context, query func() error) error {
	select {
	case c.reporting <- struct{}{}:
		defer func() { <-c.reporting }()
		return query()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Report adds up usage, at the prices that held when it was used.
func (c *Controller) Report(ctx context.Context, query *usage.Query) (report *usage.Report, err error) {
	if err := query.Check(); err != nil {
		return nil, Invalid(err)
	}
	published := c.read()
	err = c.asReport(ctx, func() error {
		report, err = c.core.Ledger.Report(ctx, query, published.Site.Prices, time.Now())
		return err
	})
	if err == nil && !query.Waste {
		report.Notes = published.unknownModels(published.Rules)
	}
	return report, err
}

// Licenses gives each license's use now, and over a period.
func (c *Controller) Licenses(ctx context.Context, from, to time.Time) (uses []policy.LicenseUse, err error) {
	published := c.read()
	if now := time.Now(); to.IsZero() || to.After(now) {
		to = now
	}
	if uses = published.licensesNow(); !from.Before(to) {
		return uses, nil
	}
	return uses, c.asReport(ctx, func() error {
		histories, err := c.core.Ledger.Licenses(ctx, published.Rules.Licenses, from, to)
		for i := range uses {
			uses[i].LicenseHistory = histories[uses[i].Name]
		}
		return err
	})
}

// LicensesNow is Licenses without the history.
func (c *Controller) LicensesNow() []policy.LicenseUse { return c.read().licensesNow() }

func (c *reader) licensesNow() (uses []policy.LicenseUse) {
	for _, license := range c.Rules.Licenses {
		use := policy.LicenseUse{Name: license.Name, Per: cmp.Or(license.Per, policy.PerJob), Count: *license.Count}
		nodes := map[inventory.NodeName]bool{}
		for j := range c.AllJobs() {
			switch count := j.Request.LicenseCount(license.Name); {
			case count == 0:
			case j.Members != nil:
				use.Waiting += j.Members.Unstarted.Count()
			case j.State.Waiting():
				use.Waiting++
			default:
				use.InUse, use.Jobs = use.InUse+count, append(use.Jobs, j.ID)
				for _, part := range j.Last().Holding() {
					nodes[part.Node] = true
				}
			}
		}
		if license.Per == policy.PerNode {
			use.InUse = len(nodes)
		}
		uses = append(uses, use)
	}
	return uses
}

// Limits gives each limit and budget with its use. Those on each user are given for the caller, and for all who have jobs or a table.
func (c *Controller) Limits(caller Caller) (limits []policy.LimitUse, budgets []*budget.Standing) {
	published := c.read()
	rules, placed, waiting := published.Rules, slices.Collect(published.Placed()), published.CountWaiting()
	scopes := map[policy.Scope][]*job.Job{}
	for _, queue := range rules.QueueNames() {
		scopes[policy.Scope{User: caller.Name, Account: rules.User(caller.Name).Account, Queue: queue}] = nil
	}
	for scope := range rules.Parties() {
		scopes[policy.Scope{User: cmp.Or(scope.User, caller.Name), Account: scope.Account, Queue: job.DefaultQueue}] = nil
	}
	for scope := range waiting {
		scopes[scope] = nil
	}
	for _, j := range placed {
		scope := policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}
		scopes[scope] = append(scopes[scope], j)
	}
	used := map[policy.Limit]policy.Amount{}
	for scope, jobs := range scopes {
		for _, limit := range rules.LimitsOn(scope.User, scope.Account, scope.Queue) {
			if limit.Kind == policy.OnWaiting {
				used[limit] += policy.Amount(waiting[scope])
				continue
			}
			held := used[limit]
			for _, j := range jobs {
				held += limit.HeldIn(j.Last().Parts, limit.Counts)
			}
			used[limit] = held
		}
	}
	for limit, amount := range used {
		limits = append(limits, policy.LimitUse{Limit: limit, Used: amount})
	}
	slices.SortFunc(limits, func(a, b policy.LimitUse) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Model, b.Model))
	})
	return limits, c.Budgets()
}

// Budgets gives how each stands now.
func (c *Controller) Budgets() []*budget.Standing {
	published := c.read()
	return budget.Stand(&published.Rules.Site, published.Spending, slices.Collect(published.Placed()), time.Now()).Sorted()
}

// costs gives the price of a GPU over a period, or nil if the site has never had prices.
func (c *reader) costs() func(inventory.Model, time.Time, time.Time) (float64, bool) {
	if len(c.Site.Prices) == 0 {
		return nil
	}
	architectures := map[inventory.Model]inventory.Arch{}
	for n := range c.AllNodes() {
		for _, gpu := range n.Hardware.GPUs {
			architectures[gpu.Model] = gpu.Arch
		}
	}
	return func(model inventory.Model, from, to time.Time) (float64, bool) {
		return c.Site.Prices.Cost(model, architectures[model], from, to)
	}
}

// RecentHolds gives who held each GPU since a time, for the holds that ended last.
func (c *Controller) RecentHolds(ctx context.Context, since time.Time) ([]link.Hold, error) {
	const most = 5000
	return c.core.Store.RecentHolds(ctx, since, most)
}
