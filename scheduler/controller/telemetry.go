package controller

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// recentReadings is about two minutes of a busy card's.
	recentReadings = 40
	// gaugeLife is twice the time between the readings of an idle card.
	gaugeLife = time.Minute
)

// telemetry has the latest measurements, for showing. They are never stored, so they are no part of a transaction.
// It is safe for concurrent use.
type telemetry struct {
	mutex        sync.Mutex
	gauges       map[gaugeKey]gauge
	temperatures map[inventory.NodeName]inventory.Temperatures
}

// gaugeKey has the zero attempt for the GPU as a whole.
type gaugeKey struct {
	gpu     inventory.UUID
	attempt job.AttemptID
}

// gauge is never changed once made.
type gauge struct {
	link.Gauge
	end time.Time
}

func newTelemetry() *telemetry {
	return &telemetry{gauges: map[gaugeKey]gauge{}, temperatures: map[inventory.NodeName]inventory.Temperatures{}}
}

func (t *telemetry) recordReadings(now time.Time, s *state.State, name inventory.NodeName, readings []link.UsageSample) {
	const unknownPercent = -1
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for i := range readings {
		r := &readings[i]
		key := gaugeKey{r.GPU, r.Attempt}
		before := t.gauges[key]
		if r.GPU == "" || r.Length <= 0 || r.End.Equal(before.end) || r.Attempt != (job.AttemptID{}) && s.JobOfAttempt(name, r.Attempt) == nil {
			continue
		}
		after, percent := gauge{link.Gauge{GPU: r.GPU, Job: r.Attempt.Job, At: now, Memory: r.Peak}, r.End}, int32(unknownPercent)
		if known := r.SM.Percent(); known != nil {
			percent = int32(math.Round(*known))
		}
		if r.Energy != nil {
			after.Watts = new(float64(*r.Energy) / r.Length.Seconds())
		}
		after.Recent = append(slices.Clone(before.Recent[max(len(before.Recent)+1-recentReadings, 0):]), percent)
		t.gauges[key] = after
	}
}

func (t *telemetry) recordTemperatures(name inventory.NodeName, temperatures inventory.Temperatures) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.temperatures[name] = temperatures
}

// forget takes a job whose attempt has ended.
func (t *telemetry) forget(ended *job.Job) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, part := range ended.Last().Parts {
		for _, device := range part.Devices {
			delete(t.gauges, gaugeKey{device.GPU, ended.AttemptID()})
		}
	}
}

// gaugeOf reports false where there is no gauge, or it may be stale.
func (t *telemetry) gaugeOf(n *link.NodeView, key gaugeKey, now time.Time) (link.Gauge, bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	i := n.Hardware.Find(key.gpu)
	answers := n.Connected && i >= 0 && !n.Hardware.GPUs[i].Unreachable
	g, known := t.gauges[key]
	return g.Gauge, known && answers && now.Sub(g.At) < gaugeLife
}

// temperaturesOf leaves out the readings that may be stale.
func (t *telemetry) temperaturesOf(n *link.NodeView) inventory.Temperatures {
	if !n.Connected {
		return nil
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	temperatures := inventory.Temperatures{}
	for _, gpu := range n.Hardware.GPUs {
		if degrees, known := t.temperatures[n.Name][gpu.UUID]; known && !gpu.Unreachable {
			temperatures[gpu.UUID] = degrees
		}
	}
	return temperatures
}
