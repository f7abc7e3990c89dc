package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// expectedEndOf is when a placed job is forecast to end, or else when it must have. It goes by a trusted forecast, or by any.
func (c clock) expectedEndOf(j *job.Job, runs *forecast.History, anyForecast bool) timeline.Instant {
	end := max(c.latestEndOf(j), overrun)
	if j.State == job.Stopping {
		return end
	}
	match, ran := runs.Match(j), max(j.Ran(c.now), time.Millisecond)
	expected := match.Trusted(ran)
	if anyForecast {
		expected = match.Best(ran)
	}
	if expected.Known() && expected.Length != j.Request.Time {
		return min(max(timeline.Length(expected.Length-ran), overrun), end)
	}
	return end
}

// bookForecasts brings the ends of the placed jobs forward to their forecasts. Ends matter only to reservations, so a
// pass in which every job starts never pays for it.
func (s *schedule) bookForecasts(runs *forecast.History, anyForecast bool) {
	if runs == nil || s.nodes.hasForecasts {
		return
	}
	s.nodes.hasForecasts = true
	s.nodes.licenses.invalidate()
	for i := range s.nodes.all {
		n := &s.nodes.all[i]
		for k := range n.bookings {
			b := &n.bookings[k]
			end := b.expectedEnd
			if b.stopping || end == 0 && !b.job.State.Placed() {
				continue
			}
			if end == 0 {
				end = s.expectedEndOf(b.job, runs, anyForecast)
			}
			if end < b.To {
				b.To, n.full = end, nil
				n.invalidate()
			}
		}
	}
}
