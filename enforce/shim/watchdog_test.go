package shim

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type stuckMachine struct {
	Machine
	answers chan struct{}
}

func (m stuckMachine) Ping() { <-m.answers }

func TestWatchdogStopsWhileTheMachineIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats atomic.Int32
		machine := stuckMachine{answers: make(chan struct{})}
		s := &shim{Options: Options{Machine: machine}}
		go Watchdog{Every: time.Second, Beat: func() { beats.Add(1) }}.Run(t.Context(), s.checkResponsive)
		time.Sleep(time.Minute)
		if beats.Load() != 0 {
			t.Error("it beat while the machine was stuck")
		}
		close(machine.answers)
		time.Sleep(time.Minute)
		if beats.Load() < 59 {
			t.Errorf("it beat %d times in a minute", beats.Load())
		}
	})
}
