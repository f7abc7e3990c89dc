package link

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A node's figures go into the same commits, sums and plans as every other node's, so an impossible figure must be
// rejected here. The bounds are far beyond any real machine.

const (
	// MaxReadings is the most in one message, which keeps it, and the commit that it causes, small.
	MaxReadings = 1000
	// MaxIDBytes bounds what the store makes a key of.
	MaxIDBytes = 128
	maxSlices  = 64
	// A reading covers seconds, unless its machine slept.
	longestReading = 30 * job.Day
)

func within[T ~int | ~int64 | ~float64](value, most T) bool { return value >= 0 && value <= most }

func knownWithin[T ~int64 | ~float64](value *T, most T) bool {
	return value == nil || within(*value, most)
}

// Sound reports whether a reading could be true.
func (r *UsageSample) Sound(now time.Time) bool {
	return r.hasSoundStep() && len(r.GPU) <= MaxIDBytes && r.End.Unix() > 0 && r.End.Before(now.Add(job.Day)) &&
		!slices.ContainsFunc([]time.Duration{r.Length, r.SM.Busy, r.SM.Known, r.Memory.Busy, r.Memory.Known}, func(d time.Duration) bool { return !within(d, longestReading) }) &&
		within(float64(r.Busy), longestReading.Seconds()) && within(float64(r.Sampled), longestReading.Seconds()) &&
		knownWithin(r.Energy, 1e10) && knownWithin(r.Peak, inventory.PiB) && (r.CPU == nil || *r.CPU >= 0)
}

func (r *UsageSample) hasSoundStep() bool {
	s := r.Step
	return s == nil || r.GPU == "" && r.Attempt.Job.Number > 0 && s.Attempt == r.Attempt.Number && s.ID >= 0 && len(s.Name) <= job.MaxStepNameBytes &&
		len(s.Stopped) <= MaxIDBytes && s.StartedAt.Unix() > 0 && max(s.StartedAt.Year(), s.EndedAt.Year()) <= r.End.Year()+1 && s.EndedAt.Year() > 0 &&
		!slices.ContainsFunc(s.Nodes, func(name inventory.NodeName) bool { return len(name) > 2*MaxIDBytes })
}

// SoundGPU reports whether a card could be as it is described.
func SoundGPU(gpu *inventory.GPU) bool {
	if gpu.UUID == "" || len(gpu.UUID) > MaxIDBytes || len(gpu.Model) > MaxIDBytes || !within(gpu.Memory, inventory.PiB) ||
		len(gpu.Errors) > inventory.MaxErrorCounts {
		return false
	}
	mig := gpu.MIG
	if mig == nil {
		return true
	}
	return within(mig.Slices, maxSlices) && len(mig.Profiles) <= maxSlices && len(mig.Instances) <= maxSlices &&
		!slices.ContainsFunc(mig.Profiles, func(p inventory.Profile) bool {
			return !within(p.Compute, maxSlices) || !within(p.Memory, inventory.PiB) || len(p.Places) > maxSlices || slices.Contains(p.Places, 0)
		}) &&
		!slices.ContainsFunc(mig.Instances, func(i inventory.Instance) bool {
			return !within(i.Compute, maxSlices) || !within(i.Memory, inventory.PiB) || i.Positions == 0 && i.Problem == ""
		})
}

// Between clamps the times, which come from the node's clock, to the range in which they could have happened.
func (p Progress) Between(earliest, latest time.Time) Progress {
	clamp := func(at time.Time) time.Time {
		if at.After(latest) {
			at = latest
		}
		if at.Before(earliest) {
			return earliest
		}
		return at
	}
	if !p.StartedAt.IsZero() {
		p.StartedAt = clamp(p.StartedAt)
	}
	if p.Exit != nil {
		p.Exit = new(*p.Exit)
		p.Exit.At = clamp(p.Exit.At)
	}
	return p
}
