package launcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// followSteps passes on the starts and ends of steps. They travel with the readings, so each is stored before its job's end is.
// A new shim passes them all on again, which changes nothing.
func (l *Launcher) followSteps(ctx context.Context) {
	const every = 500 * time.Millisecond
	for ticks := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		l.mutex.Lock()
		attempts := slices.Collect(maps.Values(l.attempts))
		l.mutex.Unlock()
		for _, a := range attempts {
			l.reportSteps(a)
		}
	}
}

func (l *Launcher) reportSteps(a *attempt) {
	a.readingSteps.Lock()
	defer a.readingSteps.Unlock()
	var steps []job.Step
	steps, a.stepsOffset = a.record.StepsFrom(a.stepsOffset)
	ended := map[job.StepID]bool{}
	var readings []link.UsageSample
	for _, step := range slices.Backward(steps) {
		if !ended[step.ID] { // Its end says all that its start did.
			ended[step.ID], readings = true, append(readings, link.UsageSample{Attempt: a.id, End: time.Now(), Step: &step})
		}
	}
	if len(readings) > 0 {
		l.observe(shim.Observation{Readings: readings, Urgent: true})
	}
}
