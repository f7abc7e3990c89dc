package job

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// UsageOf gives what an attempt used of one GPU. The empty UUID stands for the host.
func (v *View) UsageOf(attempt *Attempt, gpu inventory.UUID) usage.Record {
	for _, record := range v.Usage {
		if record.Attempt != int32(attempt.Number) || record.GPU != gpu {
			continue
		}
		// Cards are read once a second, so all of a brief job's use may have fallen between two readings.
		brief := attempt.Exit != nil && attempt.Exit.At.Sub(attempt.StartedAt) < 2*time.Second
		if gpu != "" && brief && record.Peak != nil && *record.Peak == 0 {
			return usage.Record{Measured: usage.Measured{Energy: record.Energy, Estimated: record.Estimated}}
		}
		return record
	}
	return usage.Record{}
}
