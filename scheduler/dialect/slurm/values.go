package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

var patternField = script.Regexp(`%\d*.?`)

func outputPattern(path string) job.Raw {
	return job.Raw(patternField().ReplaceAllStringFunc(path, func(field string) string {
		switch last := len(field) - 1; field[last] {
		case 'j':
			return field[:last] + "J"
		case 't', 'n':
			return "0"
		case 's':
			return "batch"
		}
		return field
	}))
}

// ParseTime rounds up to a minute. 0 is no limit.
func ParseTime(text string) (time.Duration, error) {
	if slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(text)) {
		return 0, nil
	}
	length, err := ParseLength(text)
	return (length + time.Minute - 1).Truncate(time.Minute), err
}

// ParseLength reads a length of time, to the second.
func ParseLength(text string) (time.Duration, error) {
	days, rest, dashed := strings.Cut(script.PlainDashes(text), "-")
	fields := strings.Count(text, ":") + 1
	units := []time.Duration{job.Day, time.Hour, time.Minute, time.Second}
	switch {
	case dashed:
		days, units = days+":"+rest, units[:min(fields+1, len(units))]
	case fields < 3:
		units = units[2 : 2+fields]
	default:
		units = units[1:]
	}
	total, ok := script.ParseClock(days, units...)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a time; write minutes, H:M:S or D-H:M:S%s", text, script.VariableHint(text))
	}
	return total, nil
}

var offsetFromNow = script.Regexp(`^now(?:([+-])(\d{1,9}) ?(second|minute|hour|day|week|)s?)?$`)

// ParseFuture reads a time to begin. A time of day is the next such.
func ParseFuture(text string, now time.Time) (time.Time, error) {
	at, isTimeOfDay, err := parseMoment(text, now)
	if isTimeOfDay {
		return script.ParseTouchDate(at.Format("1504.05"), now)
	}
	return at, err
}

// ParsePast reads an end of a period to report on. A time of day is today's.
func ParsePast(text string, now time.Time) (time.Time, error) {
	at, _, err := parseMoment(text, now)
	return at, err
}

func parseMoment(text string, now time.Time) (at time.Time, isTimeOfDay bool, err error) {
	lower := strings.ToLower(text)
	onDay := func(offset int, clock time.Time) time.Time {
		return job.WhenClockShows(time.Date(now.Year(), now.Month(), now.Day()+offset, clock.Hour(), clock.Minute(), clock.Second(), 0, time.UTC), now.Location())
	}
	if match := offsetFromNow().FindStringSubmatch(lower); match != nil {
		unit := map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": job.Day, "week": 7 * job.Day}[match[3]]
		if offset, ok := script.ParseClock(cmp.Or(match[2], "0"), cmp.Or(unit, time.Second)); ok && match[1] == "-" {
			return now.Add(-offset), false, nil
		} else if ok {
			return now.Add(offset), false, nil
		}
	}
	if offset, isDay := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[lower]; isDay {
		return onDay(offset, time.Time{}), false, nil
	}
	if at, isDate := parseDate(text, now); isDate {
		return at, false, nil
	}
	lower = cmp.Or(map[string]string{"midnight": "0:00", "noon": "12:00", "elevenses": "11:00", "fika": "15:00", "teatime": "16:00"}[lower], lower)
	for _, layout := range []string{"15:04:05", "15:04", "3:04pm", "3pm"} {
		if clock, err := time.Parse(layout, lower); err == nil {
			return onDay(0, clock), true, nil
		}
	}
	return time.Time{}, false, fmt.Errorf("%.40q is not a time; write it like now+2hours, now-7days, 18:00 or 2027-01-31T18:00", text)
}

// parseDate takes a date with no year to be in this one.
func parseDate(text string, now time.Time) (time.Time, bool) {
	for _, date := range []string{"2006-1-2", "1/2/06", "1/2", "1.2.06", "1.2", "010206", "0102"} {
		for _, clock := range []string{"", "T15:04:05", "T15:04", "-15:04:05", "-15:04", " 15:04:05", " 15:04"} {
			at, err := time.Parse(date+clock, text)
			if err != nil {
				continue
			}
			if at.Year() == 0 {
				at = at.AddDate(now.Year(), 0, 0)
			}
			return job.WhenClockShows(at, now.Location()), true
		}
	}
	return time.Time{}, false
}
