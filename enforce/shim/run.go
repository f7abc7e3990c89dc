package shim

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Machine is a Launcher with the rest of what a real node does.
type Machine interface {
	Launcher
	// SetLinked says whether the node has a link to the controller.
	SetLinked(linked bool)
	// Open finds the hardware and the attempts that an earlier shim left. It has observed them all
	// when it returns, and observes each change from then on until ctx ends.
	Open(ctx context.Context, observe func(Observation)) error
	// ReadOutput copies a job's output, as its owner.
	ReadOutput(ctx context.Context, order *link.ReadOutput, to io.Writer, finish <-chan struct{}) error
	// Attach serves a console.
	Attach(ctx context.Context, order *link.Attach, client io.ReadWriteCloser) error
	// AwaitLastOutput gives the consoles of attempts that have ended a few seconds to finish.
	AwaitLastOutput()
	// SelfTest tries the free GPUs, and passes on each finding as it is made.
	SelfTest(ctx context.Context, report func(finding.Finding)) error
	// Ping returns unless the machine could take no order.
	Ping()
}

// Options are what a shim is made of.
type Options struct {
	Machine    Machine
	Spool      Spool
	Controller api.Endpoint
	AllowRoot  func() bool
	// Reload reads the node's own configuration again, and keeps the old one if it fails.
	Reload func() error
	Log    *zap.Logger
	// Ready is called once the machine is open.
	Ready    func()
	Watchdog Watchdog
}

const (
	minRetryDelay     = 5 * time.Millisecond
	maxRetryDelay     = 500 * time.Millisecond
	refusedRetryDelay = 5 * time.Second
)

type shim struct {
	Options
	client *api.NodeClient
	mutex  sync.Mutex
	core   *Core
	// reloading is held apart from mutex, since a reload can lead to observations.
	reloading sync.Mutex
}

func (s *shim) withLock(withLock func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	withLock()
}

// Run serves until ctx ends, and then passes on the last output of jobs that have ended. Other jobs run on after it returns.
func Run(ctx context.Context, options Options) error {
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	unregister := context.AfterFunc(ctx, func() {
		options.Machine.AwaitLastOutput()
		stopServing()
	})
	defer unregister()
	return serve(serving, options)
}

func serve(ctx context.Context, options Options) error {
	s := &shim{Options: options, client: api.NewNodeClient(options.Controller), core: NewCore(options.Machine, options.Spool, options.AllowRoot)}
	if err := s.Machine.Open(ctx, func(observation Observation) { s.withLock(func() { s.core.Observe(observation) }) }); err != nil {
		return err
	}
	s.Log.Info("shim is ready")
	s.Ready()
	go s.Watchdog.Run(ctx, s.checkResponsive)
	var lastError string
	for delay := minRetryDelay; ctx.Err() == nil; delay = min(delay*3/2, maxRetryDelay) {
		began := time.Now()
		err := s.serveLink(ctx)
		if time.Since(began) > maxRetryDelay/10 { // It was a real connection, not a refusal.
			delay = minRetryDelay
		}
		if err != nil && ctx.Err() == nil && err.Error() != lastError {
			lastError = err.Error()
			if errors.Is(err, api.ErrRefused) {
				s.Log.Error("the controller refuses this node", zap.Error(err))
			} else {
				s.Log.Info("waiting for the controller", zap.Error(err))
			}
		}
		if errors.Is(err, api.ErrRefused) {
			delay = refusedRetryDelay
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	return nil
}

// serveLink lasts as long as one connection does.
func (s *shim) serveLink(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connection, err := s.client.Link(ctx)
	if err != nil {
		return err
	}
	outbox := link.NewOutbox[link.Message]()
	s.withLock(func() { s.core.Connect(outbox.Put) })
	defer s.withLock(func() { s.core.Connect(func(link.Message) {}) })
	s.Machine.SetLinked(true)
	defer s.Machine.SetLinked(false)
	go func() {
		// A failed send is explained by what the next receive gives.
		_ = outbox.Drain(ctx, connection.Send)
		_ = connection.Close()
	}()
	go func() {
		for ticks := time.Tick(link.ReportEvery); ; {
			select {
			case <-ticks:
				s.withLock(s.core.Report)
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		order, err := connection.Receive()
		if err != nil {
			return err
		}
		current := false
		s.withLock(func() { current = s.core.Obey(time.Now(), order) })
		if !current {
			return errors.New("the controller is from an earlier epoch")
		}
		if read := order.ReadOutput; read != nil {
			go s.stream(ctx, read.Stream, func(ctx context.Context, user io.ReadWriteCloser, finish <-chan struct{}) error {
				if read.Owner.UID == 0 && !s.AllowRoot() { // Otherwise a controller could read any file on this node.
					return errors.New("this node runs no jobs as root, and so reads no file as root")
				}
				return s.Machine.ReadOutput(ctx, read, user, finish)
			})
		}
		if attach := order.Attach; attach != nil {
			go s.stream(ctx, attach.Stream, func(ctx context.Context, user io.ReadWriteCloser, _ <-chan struct{}) error {
				return s.Machine.Attach(ctx, attach, user)
			})
		}
		if order.SelfTest != "" {
			go s.stream(ctx, order.SelfTest, func(ctx context.Context, user io.ReadWriteCloser, _ <-chan struct{}) error {
				encoder := json.NewEncoder(user)
				return s.Machine.SelfTest(ctx, func(made finding.Finding) { _ = encoder.Encode(made) }) // If the user has gone, ctx ends.
			})
		}
		if order.Reload {
			if err := s.reload(); err != nil {
				s.Log.Error("the old configuration stays in use", zap.Error(err))
			}
		}
	}
}

func (s *shim) stream(ctx context.Context, id link.StreamID, source api.Source) {
	if err := s.client.Stream(ctx, id, source); err != nil {
		s.Log.Debug("a stream ended early", zap.Error(err))
	}
}
