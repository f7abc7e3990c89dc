package daemon

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/server"
)

// nodeAddress gives the best guess at where other nodes reach this one. It never blocks, and follows a change in a few seconds.
func nodeAddress(ctx context.Context, uplink *api.Uplink, config *liveConfig) func() string {
	const refreshEvery = 10 * time.Second
	var toward atomic.Pointer[string]
	if uplink != nil {
		toward.Store(new(addressToward(uplink)))
		go func() {
			for ticks := time.Tick(refreshEvery); ctx.Err() == nil; <-ticks {
				toward.Store(new(addressToward(uplink)))
			}
		}()
	}
	return func() string {
		host, _, err := net.SplitHostPort(string(config.Load().Cluster.Listen))
		switch {
		case uplink != nil:
			return *toward.Load()
		case err != nil: // All nodes are on this machine.
			return "127.0.0.1"
		case host != "" && !net.ParseIP(host).IsUnspecified():
			return host
		}
		return server.OwnAddress()
	}
}

// addressToward gives the local address from which this machine reaches its controller.
func addressToward(uplink *api.Uplink) string {
	for _, address := range uplink.Membership().Controllers {
		// For UDP this only chooses a route, and sends nothing.
		if conn, err := net.DialTimeout("udp", address, time.Second); err == nil {
			host, _, _ := net.SplitHostPort(conn.LocalAddr().String())
			_ = conn.Close()
			return host
		}
	}
	return string(uplink.Membership().Name)
}
