package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// MaxDuration bounds every duration that a user gives.
const MaxDuration = 3650 * Day

var (
	clockPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$`) })
	pairPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+):(\d+)$`) })
	unitsPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:h|ms|m|s))*)$`)
	})
)

// ParseDuration reads 90s, 1h30m, 2d, H:MM:SS or D-HH:MM:SS. It refuses what schedulers read in
// different ways, and gives the readings.
func ParseDuration(text string) (time.Duration, error) {
	form := strings.ToLower(strings.TrimSpace(text))
	if form == "0" {
		return 0, nil
	}
	if strings.Trim(form, "0123456789.") == "" && form != "" {
		return 0, fmt.Errorf("%q has no unit; write %[2]ss for seconds, %[2]sm for minutes or %[2]sh for hours", text, form)
	}
	if pair := pairPattern().FindStringSubmatch(form); pair != nil {
		return 0, fmt.Errorf("%q can be read in two ways; write %[2]sh%[3]sm or %[2]sm%[3]ss", text, pair[1], pair[2])
	}
	var days, rest string
	if clock := clockPattern().FindStringSubmatch(form); clock != nil {
		days, rest = clock[1], clock[2]+"h"+clock[3]+"m"+clock[4]+"s"
	} else if units := unitsPattern().FindStringSubmatch(form); units != nil && form != "" {
		days, rest = units[1], units[2]
	} else {
		return 0, fmt.Errorf("%q is not a duration; write it like 90s, 1h30m, 2d or 1:30:00", text)
	}
	dayCount, _ := strconv.ParseFloat("0"+days, 64)
	part, err := time.ParseDuration("0s" + rest)
	if err != nil || dayCount*float64(Day)+float64(part) > float64(MaxDuration) {
		return 0, fmt.Errorf("%q is too long; the most is %s", text, FormatDuration(MaxDuration))
	}
	return time.Duration(dayCount*float64(Day)) + part, nil
}

// FormatDuration gives the two largest units, rounded down, in a form that ParseDuration reads.
func FormatDuration(d time.Duration) string {
	units := []time.Duration{Day, time.Hour, time.Minute, time.Second}
	for i, unit := range units {
		if d < unit {
			continue
		}
		text := strconv.Itoa(int(d/unit)) + "dhms"[i:i+1]
		if i+1 < len(units) && d%unit >= units[i+1] {
			text += strconv.Itoa(int(d%unit/units[i+1])) + "dhms"[i+1:i+2]
		}
		return text
	}
	return "0s"
}

// FormatForecast rounds to about as much as a forecast can tell, as in "40 min" or "2.5 h".
func FormatForecast(d time.Duration) string {
	inUnits := func(unit, step time.Duration, name string) string {
		return fmt.Sprintf("%g %s", float64(max(d.Round(step), step))/float64(unit), name)
	}
	switch {
	case d < 90*time.Second:
		return inUnits(time.Second, time.Second, "s")
	case d < 20*time.Minute:
		return inUnits(time.Minute, time.Minute, "min")
	case d < 90*time.Minute:
		return inUnits(time.Minute, 5*time.Minute, "min")
	case d < 10*time.Hour:
		return inUnits(time.Hour, 30*time.Minute, "h")
	case d < 2*Day:
		return inUnits(time.Hour, time.Hour, "h")
	default:
		return inUnits(Day, Day/2, "days")
	}
}

// FormatTimeLeft gives a phrase such as "about 40 min left", for a job that started at some time and has a forecast.
func FormatTimeLeft(forecast time.Duration, startedAt, now time.Time) string {
	return "about " + FormatForecast(forecast-now.Sub(startedAt)) + " left"
}

// FormatAround gives a phrase such as "around 14:10", in the zone of now. It names the day unless that is today.
func FormatAround(at, now time.Time) string {
	layout := "15:04"
	if at.Sub(now) > 30*time.Minute {
		at = at.Round(5 * time.Minute)
	}
	at = at.In(now.Location())
	if at.Sub(now) > 6*Day {
		layout = "Jan 2"
	} else if at.YearDay() != now.YearDay() {
		layout = "Mon 15:04"
	}
	return "around " + at.Format(layout)
}

// FormatRoughly is FormatDuration to the minute, or to the second for two minutes or less.
func FormatRoughly(d time.Duration) string {
	if d > 2*time.Minute {
		return FormatDuration(d.Round(time.Minute))
	}
	return FormatDuration(d.Round(time.Second))
}

// FormatStart says how soon a job is expected to start, such as "in 40m". The zero time is unknown.
func FormatStart(now, start time.Time) string {
	switch {
	case start.IsZero():
		return "unknown"
	case !start.After(now):
		return "now"
	}
	return "in " + FormatRoughly(start.Sub(now))
}
