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

// segment is a part of a report's period, within one day.
type segment struct {
	Period
	// cacheable is set for a whole day or hour that has settled, which other reports will ask for too.
	cacheable bool
}

// splitPeriod divides a period into the largest segments that are likely to have cached sums.
func splitPeriod(period Period, zone *time.Location, now time.Time) (segments []segment) {
	for at := period.From; at < period.To; {
		day := dayOf(at.in(zone))
		part := Period{at, min(day.To, period.To)}
		cacheable := part == day && hasSettled(day, now)
		if isRecent(day, now) && (!cacheable || day != dayOf(at.in(time.Local))) {
			segments = append(segments, splitByHour(part, day, now)...)
		} else {
			segments = append(segments, segment{part, cacheable})
		}
		at = part.To
	}
	return segments
}

// splitByHour splits part of a day at UTC's hour boundaries, which most time zones share.
func splitByHour(part, day Period, now time.Time) (segments []segment) {
	for at := part.From; at < part.To; {
		start := at - at%hour
		full, own := Period{max(start, day.From), min(start+hour, day.To)}, Period{at, min(start+hour, part.To)}
		segments, at = append(segments, segment{own, own == full && hasSettled(own, now)}), own.To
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
