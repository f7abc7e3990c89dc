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
		case 'J':
			return field[:last] + "j"
		case 't', 'n':
			return "0"
		case 's':
			return "batch"
		}
		return field
	}))
}

// parseTime rounds up to a minute. 0 is no limit.
func parseTime(text string) (time.Duration, error) {
	if slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(text)) {
		return 0, nil
	}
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
	return (total + time.Minute - 1).Truncate(time.Minute), nil
}

var delayFromNow = script.Regexp(`^now(?:\+(\d{1,6}) ?(second|minute|hour|day|week|)s?)?$`)

func parseDate(text string, now time.Time) (time.Time, error) {
	lower := strings.ToLower(text)
	if match := delayFromNow().FindStringSubmatch(lower); match != nil {
		unit := map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": job.Day, "week": 7 * job.Day}[match[2]]
		if delay, ok := script.ParseClock(cmp.Or(match[1], "0"), cmp.Or(unit, time.Second)); ok {
			return now.Add(delay), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "01/02/06"} {
		if at, err := time.Parse(layout, text); err == nil {
			return job.WhenClockShows(at, now.Location()), nil
		}
	}
	if lower == "tomorrow" {
		return job.WhenClockShows(time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC), now.Location()), nil
	}
	lower = cmp.Or(map[string]string{"midnight": "0:00", "noon": "12:00", "elevenses": "11:00", "fika": "15:00", "teatime": "16:00"}[lower], lower)
	for _, layout := range []string{"15:04:05", "15:04", "3:04pm", "3pm"} {
		if at, err := time.Parse(layout, lower); err == nil {
			return script.ParseTouchDate(at.Format("1504.05"), now)
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time to begin; write it like now+2hours, 18:00 or 2027-01-31T18:00", text)
}
