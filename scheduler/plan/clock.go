package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// clock converts between times and the instants of one pass.
type clock struct{ now time.Time }

func (c clock) instantOf(when time.Time) timeline.Instant {
	return timeline.Instant(when.UnixMilli() - c.now.UnixMilli())
}

// timeOf is zero for what is at or past the horizon.
func (c clock) timeOf(at timeline.Instant) time.Time {
	if at >= timeline.Horizon {
		return time.Time{}
	}
	return c.now.Add(at.Duration())
}
