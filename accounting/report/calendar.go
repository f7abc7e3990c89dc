package report

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// settleDelay is how long after a period ends its sums may be cached. Until then, late records are likely.
	settleDelay = Millis(10 * time.Minute / time.Millisecond)
	hour        = Millis(time.Hour / time.Millisecond)
	// Recent is how long history is stored by the minute. Those rows are slow to read, so their sums are also cached by the hour.
	Recent = 30 * job.Day
)

// segment is a part of a report's period.
type segment struct {
	Period
	// cached is the day or hour whose cached sums it is read from. It is zero for one that is summed from the records.
	cached Period
}

// splitPeriod divides a period at some cuts, and into the largest segments that are likely to have cached sums.
func splitPeriod(period Period, cuts []Millis, now time.Time) (segments []segment) {
	for at := period.From; at < period.To; {
		for len(cuts) > 0 && cuts[0] <= at {
			cuts = cuts[1:]
		}
		day := dayOf(at.in(time.Local))
		part := Period{at, min(day.To, period.To)}
		if len(cuts) > 0 {
			part.To = min(part.To, cuts[0])
		}
		if !isRecent(day, now) || part == day && hasSettled(day, now) {
			segments = append(segments, segment{part, day})
		} else {
			segments = append(segments, splitByHour(part, day, period, now)...)
		}
		at = part.To
	}
	return segments
}

// splitByHour splits part of a day at UTC's hour boundaries. The hours at the edges of the whole period are read from the
// records, which have each minute.
func splitByHour(part, day, whole Period, now time.Time) (segments []segment) {
	for at := part.From; at < part.To; {
		start := at - at%hour
		next := segment{Period{at, min(start+hour, part.To)}, Period{max(start, day.From), min(start+hour, day.To)}}
		if !hasSettled(next.cached, now) || next.cached.From < whole.From || next.cached.To > whole.To {
			next.cached = Period{}
		}
		segments, at = append(segments, next), next.To
	}
	return segments
}

func hasSettled(period Period, now time.Time) bool {
	return period.To < Millis(now.UnixMilli())-settleDelay
}

func isRecent(day Period, now time.Time) bool { return day.To > Millis(now.Add(-Recent).UnixMilli()) }

// dayOf gives a local day, which can be 23 or 25 hours long. If the clocks skip midnight, the day begins at the jump.
func dayOf(moment time.Time) Period {
	start := func(day int) Millis {
		noon := time.Date(moment.Year(), moment.Month(), day, 12, 0, 0, 0, moment.Location())
		midnight := time.Date(noon.Year(), noon.Month(), noon.Day(), 0, 0, 0, 0, moment.Location())
		if midnight.Day() != noon.Day() {
			_, midnight = midnight.ZoneBounds()
		}
		return Millis(midnight.UnixMilli())
	}
	return Period{start(moment.Day()), max(start(moment.Day()+1), Millis(moment.UnixMilli())+1)}
}
