package api

import (
	"context"
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Watch passes on a snapshot of the queue and the cluster, and then their changes, until the connection is lost.
func (c *Client) Watch(ctx context.Context, each func(*link.Changes) error) error {
	stream, err := c.rpc.Watch(ctx, &v1.WatchRequest{})
	return plain(receive(stream, err, func(response *v1.WatchResponse) error { return each(wire.ToChanges(response)) }))
}

// RecentHolds gives who held each GPU since a time.
func (c *Client) RecentHolds(ctx context.Context, since time.Time) ([]link.Hold, error) {
	response, err := c.rpc.ListHolds(ctx, wire.FromHoldsSince(since))
	return wire.Each(response.GetHolds(), wire.ToHold), plain(err)
}
