// Package failover runs one of several controllers that share a database. The one with the lease leads, and
// the others pass their machines' requests on to it.
//
// Nothing here keeps two from writing: the database does, by checking the lease in each transaction.
package failover

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
)

const (
	leaseLength = 3 * time.Second
	renewEvery  = 500 * time.Millisecond
	claimEvery  = 200 * time.Millisecond
)

// Database holds the lease.
type Database interface {
	// Claim takes the lease if it is free or has run out.
	Claim(ctx context.Context, length time.Duration) (won bool, err error)
	Renew(ctx context.Context, length time.Duration) error
	Resign(ctx context.Context) error
	Site(ctx context.Context) (state.Site, error)
}

// Term is one period in which this controller is the leader.
type Term struct {
	// Listen takes the local socket over from the standby.
	Listen func() (*net.UnixListener, error)
	// HoldsLease reports whether the lease is surely still held, which it may not be after this process was frozen.
	HoldsLease func() bool
}

// Options are what a controller that can stand by is made of.
type Options struct {
	Database Database
	// Listen replaces the local socket.
	Listen func() (*net.UnixListener, error)
	// Controllers gives the TCP addresses of all the controllers.
	Controllers func() []string
	// Lead serves until ctx ends, or a write fails with controller.ErrDeposed.
	Lead func(ctx context.Context, term Term) error
	Log  *zap.Logger
}

// Run stands by and leads in turn, until ctx ends.
func Run(ctx context.Context, options Options) error {
	s := &standby{Options: options}
	defer s.stop()
	for first := true; ctx.Err() == nil; first = false {
		requestedAt := time.Now()
		won, err := s.claim(ctx)
		if won {
			options.Log.Info("this controller leads")
			// At start-up, an error such as an address in use ends the process, so that the operator sees it.
			err = s.lead(ctx, requestedAt)
			if first && err != nil && !errors.Is(err, controller.ErrDeposed) {
				return err
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		if err := s.serve(err); err != nil {
			return err
		}
		pause := claimEvery
		if won && err != nil && !errors.Is(err, controller.ErrDeposed) {
			pause = leaseLength // Give another controller the chance to take the lease.
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return nil
}

func (s *standby) claim(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseLength)
	defer cancel()
	won, err := s.Database.Claim(ctx, leaseLength)
	if err == nil && !won {
		err = s.findLeader(ctx)
	}
	return won, err
}

// lead times the lease from when it was requested, so that it expires here no later than in the database.
func (s *standby) lead(ctx context.Context, requestedAt time.Time) error {
	term, cancel := context.WithCancelCause(ctx)
	var renewed atomic.Pointer[time.Time]
	renewed.Store(&requestedAt)
	holdsLease := func() bool { return time.Since(*renewed.Load()) < leaseLength }
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cancel(s.keepLease(term, &renewed))
	}()
	err := s.Lead(term, Term{HoldsLease: holdsLease, Listen: func() (*net.UnixListener, error) {
		defer s.stop()
		return s.Listen()
	}})
	if err == nil && ctx.Err() == nil {
		err = context.Cause(term)
	}
	cancel(nil)
	if errors.Is(err, controller.ErrDeposed) {
		_ = s.serve(err) // At once, so that no command finds the socket dead. Run tries again if it fails.
	}
	<-stopped
	resignCtx, done := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer done()
	_ = s.Database.Resign(resignCtx) // If it fails, the lease runs out.
	return err
}

func (s *standby) keepLease(ctx context.Context, renewed *atomic.Pointer[time.Time]) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(renewEvery):
		}
		requestedAt, ends := time.Now(), renewed.Load().Add(leaseLength)
		renewCtx, cancel := context.WithDeadline(ctx, ends)
		err := s.Database.Renew(renewCtx, leaseLength)
		cancel()
		if err == nil {
			renewed.Store(&requestedAt)
		} else if errors.Is(err, controller.ErrDeposed) || time.Now().After(ends) {
			return errors.Join(controller.ErrDeposed, err)
		}
	}
}
