package api

import (
	"context"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Tune makes a change to the order, or with dryRun says what it would do.
func (c *Client) Tune(ctx context.Context, tuning *rank.Tuning, dryRun bool) (rank.Tuned, error) {
	response, err := c.rpc.Tune(ctx, wire.FromTuning(tuning, dryRun))
	return wire.ToTuned(response), plain(err)
}

// Priority explains a job's, term by term.
func (c *Client) Priority(ctx context.Context, id job.ID) (rank.Priority, error) {
	response, err := c.rpc.GetPriority(ctx, &v1.GetPriorityRequest{Id: id.String()})
	return wire.ToPriority(response), plain(err)
}

// Shares gives everyone's standing in fair share.
func (c *Client) Shares(ctx context.Context) (rank.Shares, error) {
	response, err := c.rpc.ListShares(ctx, &v1.ListSharesRequest{})
	return wire.ToShares(response), plain(err)
}

// Changes gives the latest changes to the order, oldest first.
func (c *Client) Changes(ctx context.Context) ([]rank.Change, error) {
	response, err := c.rpc.ListChanges(ctx, &v1.ListChangesRequest{})
	return wire.Each(response.GetChanges(), wire.ToChange), plain(err)
}

// Settings lists what can be changed live.
func (c *Client) Settings(ctx context.Context) ([]rank.Setting, error) {
	response, err := c.rpc.ListSettings(ctx, &v1.ListSettingsRequest{})
	return wire.Each(response.GetSettings(), wire.ToSetting), plain(err)
}

// Queues lists them, the default one first, with the settings that everyone may see.
func (c *Client) Queues(ctx context.Context) ([]policy.Queue, error) {
	response, err := c.rpc.ListQueues(ctx, &v1.ListQueuesRequest{})
	return wire.Each(response.GetQueues(), wire.ToQueue), plain(err)
}

// Outline gives what the caller may know of the site's other settings.
func (c *Client) Outline(ctx context.Context) (policy.Outline, error) {
	response, err := c.rpc.GetOutline(ctx, &v1.GetOutlineRequest{})
	return wire.ToOutline(response), plain(err)
}

// Reload has the daemons read their configuration again, and gives what an operator should know of that.
func (c *Client) Reload(ctx context.Context) ([]string, error) {
	response, err := c.rpc.Reload(ctx, &v1.ReloadRequest{})
	return response.GetNotes(), plain(err)
}

// SetAside reserves GPUs, and gives the jobs that may still be running there when that begins.
func (c *Client) SetAside(ctx context.Context, request *job.SetAsideRequest) (job.SetAside, []job.ID, error) {
	response, err := c.rpc.AddSetAside(ctx, wire.FromSetAsideRequest(request))
	return wire.ToSetAside(response.GetSetAside()), wire.Each(response.GetInTheWay(), wire.ToID), plain(err)
}

// SetAsides lists those that are not over.
func (c *Client) SetAsides(ctx context.Context) ([]job.SetAside, error) {
	response, err := c.rpc.ListSetAsides(ctx, &v1.ListSetAsidesRequest{})
	return wire.Each(response.GetSetAsides(), wire.ToSetAside), plain(err)
}

// RemoveSetAside gives its GPUs back to everyone.
func (c *Client) RemoveSetAside(ctx context.Context, id job.SetAsideID) error {
	_, err := c.rpc.RemoveSetAside(ctx, &v1.RemoveSetAsideRequest{Id: int64(id)})
	return plain(err)
}

// Limits gives each limit and budget with its use.
func (c *Client) Limits(ctx context.Context) ([]policy.LimitUse, []*budget.Standing, error) {
	response, err := c.rpc.ListLimits(ctx, &v1.ListLimitsRequest{})
	return wire.Each(response.GetLimits(), wire.ToLimit), wire.Each(response.GetBudgets(), wire.ToBudget), plain(err)
}

// Licenses gives each license's use now, and over a period.
func (c *Client) Licenses(ctx context.Context, period job.Period) ([]policy.LicenseUse, error) {
	response, err := c.rpc.ListLicenses(ctx, wire.FromPeriod(period))
	return wire.Each(response.GetLicenses(), wire.ToLicenseUse), plain(err)
}
