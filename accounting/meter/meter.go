// Package meter turns looks at one GPU into readings. It is pure, and trusts no figure that it is given.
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

// Look is what was seen of a card at one moment.
type Look struct {
	// At is on the wall clock, which can step. Since is the time from the look before, which cannot.
	At    time.Time
	Since time.Duration
	inventory.Counters
	// Held is the memory of all its processes.
	Held    *inventory.Bytes
	Tenants []Tenant
}

// Tenant is a job on the card.
type Tenant struct {
	Attempt job.AttemptID
	Device  job.Device
	// Activity is of the GPU, or for an instance of that. Missing says why it has none.
	inventory.Activity
	Missing string
	Held    *inventory.Bytes
}

const (
	// maxSampleGap is the most time that one look may speak for.
	maxSampleGap = 5 * time.Second
	maxWatts     = 5000
	// Figures past these are a driver's marks for "unknown".
	maxCounter inventory.Millijoules = 1 << 62
	maxHeld    inventory.Bytes       = 1 << 50
)

// Meter adds up looks until it is emptied. Its zero value is ready.
type Meter struct {
	counter *inventory.Millijoules
	// present are the tenants of the last look.
	present map[job.AttemptID]bool
	totals  map[job.AttemptID]*link.UsageSample
}

// Add credits the time since the last look to the tenants that were there at both.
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
	// Samples of shards are taken apart, and can add up to more than the card has. Nor are shares trusted not to.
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

// energy falls back on the power where there is no counter, or it has restarted or jumped.
func (m *Meter) energy(look *Look) (drawn *usage.Joules, estimated bool) {
	last, seconds := m.counter, look.Since.Seconds()
	// A counter that stays at zero, or at a sentinel, does not mean that nothing was drawn.
	m.counter = look.Energy
	if last != nil && valueOf(look.Energy) >= max(*last, 1) && *look.Energy < maxCounter {
		// The counter moves in steps, so a short gap can hold a whole one.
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

// Empty gives the readings so far: the card's own first, then its tenants'.
func (m *Meter) Empty() (readings []link.UsageSample) {
	for _, id := range slices.SortedFunc(maps.Keys(m.totals), job.AttemptID.Compare) {
		readings = append(readings, *m.totals[id])
	}
	clear(m.totals)
	return readings
}
