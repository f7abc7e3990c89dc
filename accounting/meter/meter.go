// Package meter turns samples of one GPU into usage readings. It is pure, and checks the range of every figure it is given.
package meter

import (
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Look is one sample of a card and of the jobs on it.
type Look struct {
	// At is wall-clock time, which can jump. Since is the monotonic time since the previous sample.
	At    time.Time
	Since time.Duration
	inventory.Counters
	// Held is the GPU memory of all the processes on the card.
	Held    *inventory.Bytes
	Tenants []Tenant
}

// Tenant is a job on the card.
type Tenant struct {
	Attempt job.AttemptID
	Device  job.Device
	// Activity is that of the job's GPU or MIG instance. Missing says why there is no figure for it.
	inventory.Activity
	Missing string
	Held    *inventory.Bytes
}

const (
	// maxSampleGap is the longest interval that is credited from a single sample.
	maxSampleGap = 5 * time.Second
	maxWatts     = 5000
	// Figures past these are a driver's marks for "unknown".
	maxCounter inventory.Millijoules = 1 << 62
	maxHeld    inventory.Bytes       = 1 << 50
)

// Meter adds up samples until Empty is called. Its zero value is ready.
type Meter struct {
	counter *inventory.Millijoules
	// present has the tenants of the previous sample.
	present map[job.AttemptID]bool
	totals  map[job.AttemptID]*link.UsageSample
}

// Add credits the time since the previous sample to the tenants that appear in both samples.
func (m *Meter) Add(gpu inventory.UUID, look *Look) {
	before, length := m.present, look.Since
	energy, estimated := m.energy(look)
	m.present = map[job.AttemptID]bool{}
	for _, tenant := range look.Tenants {
		m.present[tenant.Attempt] = true
	}
	if before == nil || length <= 0 || length > maxSampleGap {
		return
	}
	record := func(id job.AttemptID, activity inventory.Activity, part float64) *link.UsageSample {
		if m.totals == nil {
			m.totals = map[job.AttemptID]*link.UsageSample{}
		}
		r := m.totals[id]
		if r == nil {
			r = &link.UsageSample{Attempt: id, GPU: gpu}
			m.totals[id] = r
		}
		r.Length, r.End = r.Length+length, look.At
		r.SM.Add(validRatio(activity.SM), length)
		r.Memory.Add(validRatio(activity.Memory), length)
		if energy != nil {
			r.Energy, r.Estimated = new(valueOf(r.Energy)+*energy*usage.Joules(part)), r.Estimated || estimated || part < 1
		}
		return r
	}
	updatePeak(record(job.AttemptID{}, look.Card, 1), look.Held)
	// Shards are sampled separately, so their utilisation can add up to more than the card. Their shares are clamped too.
	shards, shares := 0.0, 0.0
	for _, tenant := range look.Tenants {
		shares += tenant.Device.Share.Float()
		if tenant.Device.Kind == job.KindShard {
			shards += valueOf(validRatio(tenant.SM))
		}
	}
	for _, tenant := range look.Tenants {
		if !before[tenant.Attempt] {
			continue
		}
		share := tenant.Device.Share.Float()
		scale := share
		if tenant.Device.Kind == job.KindShard {
			scale = 1
			if validRatio(tenant.SM) != nil && shards > 1 {
				tenant.SM = new(*tenant.SM / shards)
			}
		}
		r := record(tenant.Attempt, tenant.Activity, share/max(shares, 1))
		r.Estimated, r.Missing = r.Estimated || r.Energy != nil && tenant.Device.Kind != job.KindGPU, tenant.Missing
		if validRatio(tenant.SM) != nil {
			r.Busy += usage.GPUSeconds(*tenant.SM * scale * length.Seconds())
			r.Sampled += usage.GPUSeconds(share * length.Seconds())
		} else if tenant.SM != nil {
			r.Missing = "the driver's figure for utilisation was out of range"
		}
		updatePeak(r, tenant.Held)
	}
}

func updatePeak(r *link.UsageSample, held *inventory.Bytes) {
	if held != nil && *held >= valueOf(r.Peak) && *held < maxHeld {
		r.Peak = held
	}
}

// energy estimates from the power draw if the card has no energy counter, or the counter has restarted or jumped.
func (m *Meter) energy(look *Look) (drawn *usage.Joules, estimated bool) {
	last, seconds := m.counter, look.Since.Seconds()
	// A counter that stays at zero, or at a sentinel, does not mean that nothing was drawn.
	m.counter = look.Energy
	if last != nil && valueOf(look.Energy) >= max(*last, 1) && *look.Energy < maxCounter {
		// The counter rises in steps, so an interval under a second can contain a whole step.
		if joules := usage.Joules(*look.Energy-*last) / 1000; float64(joules) <= maxWatts*max(seconds, 1) {
			return &joules, false
		}
	}
	if look.Watts != nil && *look.Watts > 0 && *look.Watts <= maxWatts {
		return new(usage.Joules(*look.Watts * seconds)), true
	}
	return nil, false
}

func validRatio(ratio *float64) *float64 {
	if ratio != nil && *ratio >= 0 && *ratio <= 1 {
		return ratio
	}
	return nil
}

func valueOf[T any](known *T) (value T) {
	if known != nil {
		value = *known
	}
	return value
}

// Empty returns the readings so far and resets them. The card's own reading comes first, then its tenants'.
func (m *Meter) Empty() (readings []link.UsageSample) {
	for _, id := range slices.SortedFunc(maps.Keys(m.totals), job.AttemptID.Compare) {
		readings = append(readings, *m.totals[id])
	}
	clear(m.totals)
	return readings
}
