package shim

import (
	"context"
	"time"
)

// Watchdog tells a watchdog that the shim is alive. The zero Pulse tells none.
type Watchdog struct {
	Every time.Duration
	Beat  func()
}

// Run beats each time that check returns, until ctx ends.
func (p Watchdog) Run(ctx context.Context, check func()) {
	for ticks := time.Tick(p.Every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			check()
			p.Beat()
		}
	}
}

// checkResponsive waits wherever an order or an observation would have to. It does not wait for the controller
// or for a GPU, since restarting the shim mends neither.
func (s *shim) checkResponsive() {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.withLock(s.Machine.Ping)
}

func (s *shim) reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	return s.Reload()
}
