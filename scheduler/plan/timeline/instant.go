package timeline

import (
	"math"
	"time"
)

// Instant counts milliseconds from now, which is the time of the planning pass. It also serves as a length.
type Instant int64

const (
	// Horizon is the length of a job with no time limit. Such a job ends after every job that has one.
	Horizon Instant = 1 << 42
	// Forever is after every booking.
	Forever Instant = math.MaxInt64
)

// Length converts a duration, and rounds it up.
func Length(duration time.Duration) Instant {
	return Instant((duration + time.Millisecond - 1) / time.Millisecond)
}

// After gives the end of a job that starts at t. A job with no time limit ends at the next multiple of Horizon.
func (t Instant) After(length Instant) Instant {
	if length == Horizon {
		return (t/Horizon + 1) * Horizon
	}
	return t + length
}

// Duration is the time from now until t.
func (t Instant) Duration() time.Duration { return time.Duration(t) * time.Millisecond }
