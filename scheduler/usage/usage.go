// Package usage holds what nodes measure, and what is reported of it.
package usage

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Joules is energy.
type Joules float64

// GPUSeconds is time on one whole GPU, or more time on part of one.
type GPUSeconds float64

// Hours is for output.
func (s GPUSeconds) Hours() float64 { return float64(s) / 3600 }

// Mean adds up a ratio over the time for which it was known.
type Mean struct {
	Busy  time.Duration `json:"busy"`
	Known time.Duration `json:"known"`
}

// Add takes a ratio that may be unknown.
func (m *Mean) Add(ratio *float64, length time.Duration) {
	if ratio != nil {
		m.Busy += time.Duration(*ratio * float64(length))
		m.Known += length
	}
}

// Percent is nil if the ratio was never known.
func (m Mean) Percent() *float64 {
	if m.Known <= 0 {
		return nil
	}
	return new(100 * float64(m.Busy) / float64(m.Known))
}

// Measured is what was seen of one device. What is nil was never known, which is not zero.
type Measured struct {
	SM     Mean             `json:"sm"`
	Memory Mean             `json:"memory"`
	Peak   *inventory.Bytes `json:"peak,omitempty"`
	Energy *Joules          `json:"energy,omitempty"`
	// Estimated marks the energy as a split of the card's, or as worked out from its power.
	Estimated bool `json:"estimated,omitempty"`
	// Missing says why there is no utilisation, and what would give it.
	Missing string `json:"missing,omitempty"`
	// CPU is set for the host, where Peak is its memory. It is the total so far, not an increase.
	CPU *time.Duration `json:"cpu,omitempty"`
}

// Record is one attempt's use of a GPU, or with no GPU of its host.
type Record struct {
	Attempt int32
	GPU     inventory.UUID
	Measured
	// History is the utilisation in percent over equal parts of the attempt, with -1 where it is unknown.
	History []int32
	// MemoryHistory is the peak memory in the same parts, also with -1.
	MemoryHistory []inventory.Bytes
	// Now is the latest reading of a GPU that the attempt still has, or nil.
	Now *Current
}

// Current is one reading. What is nil is unknown.
type Current struct {
	SMPercent *int32
	Memory    *inventory.Bytes
	Watts     *float64
}
