package job

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// ParseTime reads a moment as people type it. A time of day is the next such time, in the local zone.
func ParseTime(text string, now time.Time) (time.Time, error) {
	form := strings.ToLower(strings.TrimSpace(text))
	if form == "now" {
		return now, nil
	}
	if delay, relative := strings.CutPrefix(strings.TrimPrefix(form, "now"), "+"); relative {
		length, err := ParseDuration(delay)
		return now.Add(length), err
	}
	if length, err := ParseDuration(form); err == nil && !strings.Contains(form, ":") {
		return now.Add(length), nil
	}
	if err := CheckZone(); err != nil {
		return time.Time{}, err
	}
	if moment, ok := ParseDate(form, now.Location()); ok {
		return moment, nil
	}
	clock, tomorrow := strings.CutPrefix(form, "tomorrow")
	clock = strings.TrimSpace(clock)
	if clock == "" && tomorrow {
		clock = "0:00"
	}
	for _, layout := range []string{"15:04:05", "15:04", "3:04pm", "3pm"} {
		if at, err := time.Parse(layout, clock); err == nil {
			on := func(day int) time.Time {
				return WhenClockShows(time.Date(now.Year(), now.Month(), day, at.Hour(), at.Minute(), at.Second(), 0, time.UTC), now.Location())
			}
			if today := on(now.Day()); !tomorrow && today.After(now) {
				return today, nil
			}
			return on(now.Day() + 1), nil
		}
	}
	return time.Time{}, errors.New(`write it like +2h, 18:00, "tomorrow 8:00" or 2027-01-31T18:00`)
}

// ParseDate reads an ISO date, with or without a time. The zone is for one that names none.
func ParseDate(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		moment, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1))
		if err == nil && !strings.Contains(layout, "Z") {
			moment = WhenClockShows(moment, zone)
		}
		if err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}

// ParseFuture is ParseTime from the present.
func ParseFuture(text string) (time.Time, error) { return ParseTime(text, time.Now()) }

// CheckZone refuses a time of day while TZ names no zone, since that would be read as UTC.
func CheckZone() error {
	if rule := strings.TrimPrefix(os.Getenv("TZ"), ":"); rule != "" && rule != "UTC" && time.Local.String() == "UTC" {
		return fmt.Errorf("TZ is %.60q, which is no time zone that this machine knows; correct or unset TZ, so that the time is not read as UTC", rule)
	}
	return nil
}
