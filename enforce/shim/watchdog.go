package shim

import (
	"context"
	"time"
)

// Watchdog tells systemd's watchdog that the shim is alive. The zero Watchdog does nothing.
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

// checkResponsive takes each lock that an order or an observation needs, so it blocks if the shim is deadlocked. It
// does not wait for the controller or for a GPU, since restarting the shim would fix neither.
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
