package api

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

const (
	dialTimeout = 5 * time.Second
	// headStart is how long one address is tried alone. A frozen controller neither answers nor refuses.
	headStart = 200 * time.Millisecond
)

// Uplink reaches a controller over the network, as an enrolled machine. It is safe for concurrent use.
type Uplink struct {
	membership atomic.Pointer[trust.Membership]
	// answered is the address that last did, and is tried first.
	answered atomic.Pointer[string]

	mutex sync.Mutex
	open  map[*leaderConn]bool
}

// leaderConn is a connection to the controller of one epoch.
type leaderConn struct {
	net.Conn
	raw    net.Conn
	epoch  link.Epoch
	uplink *Uplink
}

func (c *leaderConn) Close() error {
	c.uplink.mutex.Lock()
	delete(c.uplink.open, c)
	c.uplink.mutex.Unlock()
	return c.Conn.Close()
}

// keep cuts the connections to earlier leaders, which may be frozen and so never close them.
func (u *Uplink) keep(conn *leaderConn) *leaderConn {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for other := range u.open {
		if other.epoch < conn.epoch {
			_ = other.raw.Close()
		}
	}
	conn.uplink, u.open[conn] = u, true
	return conn
}

// MayFailOver reports whether it knows of more than one address.
func (u *Uplink) MayFailOver() bool { return len(u.Membership().Controllers) > 1 }

// NewUplink connects when used.
func NewUplink(membership *trust.Membership) *Uplink {
	u := &Uplink{open: map[*leaderConn]bool{}}
	u.membership.Store(membership)
	return u
}

// Membership is the one in use.
func (u *Uplink) Membership() *trust.Membership { return u.membership.Load() }

// Use takes another for the connections to come.
func (u *Uplink) Use(membership *trust.Membership) { u.membership.Store(membership) }

// Dial gives a connection to the first controller that admits this machine.
func (u *Uplink) Dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	membership := u.Membership()
	addresses := slices.Clone(membership.Controllers)
	if last := u.answered.Load(); last != nil && slices.Contains(addresses, *last) {
		addresses = append([]string{*last}, slices.DeleteFunc(addresses, func(address string) bool { return address == *last })...)
	}
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes, config := make(chan outcome), membership.ClientConfig()
	try := func(address string) {
		conn, err := u.dialTLS(ctx, address, config)
		select {
		case outcomes <- outcome{conn, err}:
			if err == nil {
				u.answered.Store(&address)
			}
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}
	var faults []string
	for begun := 0; len(faults) < len(addresses); {
		if begun < len(addresses) {
			go try(addresses[begun])
			begun++
		}
		select {
		case tried := <-outcomes:
			if tried.err == nil || errors.Is(tried.err, ErrRefused) {
				return tried.conn, tried.err
			}
			faults = append(faults, tried.err.Error())
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, fault{strings.Join(append(faults, "no answer came from "+strings.Join(addresses, " or ")), "; "), ErrNoLink}
		}
	}
	return nil, fault{strings.Join(faults, "; "), ErrNoLink}
}

// dialTLS waits for the eight bytes of its epoch that a controller sends after a handshake that it accepts. In
// TLS 1.3 a client would otherwise learn of a refusal only in the middle of its first request.
func (u *Uplink) dialTLS(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	raw, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	socket.DropWhenSilent(raw)
	conn, keep := tls.Client(raw, config), context.AfterFunc(ctx, func() { _ = raw.Close() })
	var epoch link.Epoch
	unproved := conn.Handshake()
	if err = unproved; err == nil {
		err = binary.Read(conn, binary.BigEndian, &epoch)
	}
	if keep() && err == nil {
		return u.keep(&leaderConn{Conn: conn, raw: raw, epoch: epoch}), nil
	}
	_ = raw.Close()
	// Only a refusal from a proved controller may stop the search for one.
	if alert, is := errors.AsType[*net.OpError](err); is && unproved == nil && alert.Op == "remote error" {
		return nil, fault{fmt.Sprintf("the controller at %s refuses this machine: its certificate or token was revoked, or has expired; "+
			"run `tessel token` there, and join again", address), ErrRefused}
	}
	return nil, fmt.Errorf("%s: %w", address, errors.Join(err, ctx.Err()))
}
