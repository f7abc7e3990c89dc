package job

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// ParsePast reads one edge of a period. As its end, a day is taken to be included.
func ParsePast(text string, now time.Time, end bool) (time.Time, error) {
	form := strings.ToLower(strings.TrimSpace(text))
	day := func(of time.Time, shift int) (time.Time, error) {
		if end {
			shift++
		}
		return time.Date(of.Year(), of.Month(), of.Day()+shift, 0, 0, 0, 0, now.Location()), nil
	}
	month := func(shift time.Month) (time.Time, error) {
		if end {
			shift++
		}
		return time.Date(now.Year(), now.Month()+shift, 1, 0, 0, 0, 0, now.Location()), nil
	}
	switch form {
	case "now":
		return now, nil
	case "today":
		return day(now, 0)
	case "yesterday":
		return day(now, -1)
	case "this-month":
		return month(0)
	case "last-month":
		return month(-1)
	}
	if moment, ok := ParseDate(form, now.Location()); ok && len(form) == len(time.DateOnly) {
		return day(moment, 0)
	} else if ok {
		return moment, nil
	}
	if ago, err := ParseDuration(form); err == nil && !strings.Contains(form, ":") {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{"2006/1/2", "2006-1-2", "2 Jan 2006", "Jan 2 2006", "2 January 2006", "January 2 2006"} {
		if date, err := time.Parse(layout, strings.ReplaceAll(form, ",", "")); err == nil {
			return day(date, 0)
		}
	}
	if date, err := time.Parse("2006-01", form); err == nil {
		return month(date.Month() - now.Month() + time.Month(12*(date.Year()-now.Year())))
	}
	slashed := strings.NewReplacer(".", "/", "-", "/").Replace(form)
	dayFirst, dayErr := time.Parse("2/1/2006", slashed)
	monthFirst, monthErr := time.Parse("1/2/2006", slashed)
	switch {
	case dayErr == nil && (monthErr != nil || dayFirst.Equal(monthFirst)):
		return day(dayFirst, 0)
	case monthErr == nil && dayErr != nil:
		return day(monthFirst, 0)
	case dayErr == nil || regexp.MustCompile(`^\d\d?/\d\d?(/\d\d)?$`).MatchString(slashed):
		return time.Time{}, errors.New("that date is ambiguous, since either the day or the month could come first; write it like 2027-01-31")
	}
	return time.Time{}, errors.New("write it like 30d, yesterday, last-month, 2027-01-31 or 2027-01-31T18:00")
}
