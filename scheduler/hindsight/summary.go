// Package hindsight says what can be learnt from jobs that have run: what they used, what would have been enough, and why they failed.
// It does no I/O.
package hindsight

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Amount is what a Spread is of.
type Amount interface{ ~int | ~int64 | ~float64 }

// Spread has two figures of some runs.
type Spread[T Amount] struct{ Median, Highest T }

// spreadOf gives nil for no values.
func spreadOf[T Amount](values []T) *Spread[T] {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	return &Spread[T]{(values[(len(values)-1)/2] + values[len(values)/2]) / 2, values[len(values)-1]}
}

// Summary is of a job, or of an array's members. Its spreads are over the runs that succeeded, and are nil where nothing was measured.
type Summary struct {
	// GPUTime is of all attempts, also those that failed or still run.
	GPUTime usage.GPUSeconds
	// Cost is that of the GPU time. It is nil unless all of that has a price.
	Cost *float64
	// ForecastEnd is zero unless some members run, and there is a forecast of their time.
	ForecastEnd time.Time
	// FrameSeconds is a run's time over the number of indices that it covered.
	RunSeconds, FrameSeconds *Spread[float64]
	// GPUMemory is the peak on a run's fullest GPU, and SMPercent the mean on its busiest.
	GPUMemory, HostMemory *Spread[inventory.Bytes]
	SMPercent             *Spread[float64]
	// CPUs is the mean that was busy, and GPUsUsed how many had any work. Both are for a node.
	CPUs     *Spread[float64]
	GPUsUsed *Spread[int]
	// Measured counts those of Succeeded that were read often enough to go by.
	Succeeded, Measured int
	// LeastDevice is the least memory of any device that they had.
	LeastDevice inventory.Bytes
}

// leastReading is how long a run must have been watched. Cards are read once a second.
const leastReading = 3 * time.Second

// Tally makes a Summary.
type Tally struct {
	now                             time.Time
	summary                         Summary
	seconds, frameSeconds, sm, cpus []float64
	gpuMemory, hostMemory           []inventory.Bytes
	gpusUsed                        []int
	costOf                          Costs
	// ran has how long each job that runs has done so.
	ran []time.Duration
}

// Costs gives the price of a GPU over a period, and false if it has none.
type Costs func(model inventory.Model, from, to time.Time) (float64, bool)

// NewTally takes nil for a site with no prices.
func NewTally(now time.Time, costOf Costs) *Tally {
	t := &Tally{now: now, costOf: costOf}
	if costOf != nil {
		t.summary.Cost = new(0.0)
	}
	return t
}

func (t *Tally) addCost(device job.Device, from time.Time, held time.Duration) {
	if t.summary.Cost == nil {
		return
	}
	cost, known := t.costOf(device.Model, from, from.Add(held))
	if *t.summary.Cost += cost * device.Share.Float(); !known {
		t.summary.Cost = nil
	}
}

// Add takes a job with its totals.
func (t *Tally) Add(j *job.Job, totals []usage.Record) {
	for _, attempt := range j.Attempts {
		for _, part := range attempt.Parts {
			held := cmp.Or(attempt.EndOn(part.Node), &job.Exit{At: t.now}).At.Sub(attempt.AssignedAt)
			for _, device := range part.Devices {
				t.summary.GPUTime += usage.GPUSeconds(max(held, 0).Seconds() * device.Share.Float())
				t.addCost(device, attempt.AssignedAt, held)
			}
		}
	}
	if j.State.Placed() {
		t.ran = append(t.ran, j.Ran(t.now))
	} else if j.State == job.Succeeded && j.Last() != nil {
		t.addSuccess(j.Last(), totals)
		if j.ID.Member {
			t.frameSeconds = append(t.frameSeconds, t.seconds[len(t.seconds)-1]/float64(j.Frames().Count()))
		}
	}
}

func (t *Tally) addSuccess(run *job.Attempt, totals []usage.Record) {
	recordOf := func(gpu inventory.UUID) usage.Record {
		for _, r := range totals {
			if r.Attempt == int32(run.Number) && r.GPU == gpu {
				return r
			}
		}
		return usage.Record{}
	}
	took := run.Exit.At.Sub(run.StartedAt)
	t.summary.Succeeded++
	t.seconds = append(t.seconds, took.Seconds())
	host := recordOf("")
	if host.Peak != nil {
		t.hostMemory = append(t.hostMemory, *host.Peak)
	}
	if host.CPU != nil && took > 0 {
		t.cpus = append(t.cpus, host.CPU.Seconds()/took.Seconds()/float64(len(run.Parts)))
	}
	measured, mostUsed := took >= leastReading, 0
	var peaks []inventory.Bytes
	var percents []float64
	for _, part := range run.Parts {
		used := 0
		for _, device := range part.Devices {
			r := recordOf(device.GPU)
			t.summary.LeastDevice = min(cmp.Or(t.summary.LeastDevice, device.Memory), device.Memory)
			if r.Peak == nil || r.SM.Known < max(took/2, leastReading/2) {
				measured = false
				continue
			}
			peaks, percents = append(peaks, *r.Peak), append(percents, *r.SM.Percent())
			if *r.Peak > 0 || r.SM.Busy > 0 {
				used++
			}
		}
		mostUsed = max(mostUsed, used)
	}
	if len(peaks) > 0 {
		t.gpuMemory, t.sm, t.gpusUsed = append(t.gpuMemory, slices.Max(peaks)), append(t.sm, slices.Max(percents)), append(t.gpusUsed, mostUsed)
	}
	if measured {
		t.summary.Measured++
	}
}

// Summary takes how many members wait, and the forecast for one, which is 0 if there is none. Its end assumes that as
// many run at once as do now.
func (t *Tally) Summary(waiting int, forecast time.Duration) *Summary {
	s := t.summary
	s.RunSeconds, s.SMPercent, s.CPUs = spreadOf(t.seconds), spreadOf(t.sm), spreadOf(t.cpus)
	s.FrameSeconds = spreadOf(t.frameSeconds)
	s.GPUMemory, s.HostMemory, s.GPUsUsed = spreadOf(t.gpuMemory), spreadOf(t.hostMemory), spreadOf(t.gpusUsed)
	if slots := len(t.ran); slots > 0 && forecast > 0 {
		// Those that wait take the slots in turn, as each comes free.
		slices.Sort(t.ran)
		rounds, last := (waiting+slots-1)/slots, (waiting+slots-1)%slots
		seconds := max(forecast-t.ran[slots-1-last], 0).Seconds() + float64(rounds)*forecast.Seconds()
		s.ForecastEnd = t.now.Add(time.Duration(min(seconds, job.MaxDuration.Seconds()) * float64(time.Second)))
	}
	return &s
}
