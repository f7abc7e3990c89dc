package launcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

const meterHostEvery = 3 * time.Second

func (l *Launcher) reportReadings(readings []link.UsageSample) {
	readings = slices.DeleteFunc(readings, func(reading link.UsageSample) bool {
		if isSelfTest(reading.Attempt) {
			l.withAttempt(reading.Attempt, func(a *attempt) { a.outcome.Readings = append(a.outcome.Readings, reading) })
		}
		return isSelfTest(reading.Attempt)
	})
	l.observe(shim.Observation{Readings: readings})
}

// meterHost samples each job's CPU time and memory. Its supervisor gives the exact CPU time at its end.
func (l *Launcher) meterHost(ctx context.Context) {
	for ticks := time.Tick(meterHostEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		l.confineUnpinned()
		l.findRuntime()
		l.mutex.Lock()
		attempts := slices.Collect(maps.Values(l.attempts))
		members := make([]func() []inventory.PID, len(attempts))
		for i, a := range attempts {
			members[i] = a.members
		}
		l.mutex.Unlock()
		var readings []link.UsageSample
		for i, a := range attempts {
			if pids := members[i](); len(pids) > 0 {
				cpu, memory := process.Use(pids)
				readings = append(readings, link.UsageSample{Attempt: a.id, End: time.Now(), Measured: usage.Measured{CPU: &cpu, Peak: &memory}})
			}
		}
		if len(readings) > 0 {
			l.reportReadings(readings)
		}
	}
}
