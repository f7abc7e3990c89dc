package job

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestTimes(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	now := time.Date(2026, 10, 24, 12, 0, 0, 0, berlin) // The clocks go back that night.
	show := func(moment time.Time, err error) string {
		if err != nil {
			return "refused"
		}
		return moment.In(berlin).Format("01-02 15:04")
	}
	for text, want := range map[string]string{
		"+2h": "10-24 14:00", "now+1d": "10-25 11:00", "90m": "10-24 13:30", "18:00": "10-24 18:00", "8:00": "10-25 08:00", "6pm": "10-24 18:00",
		"tomorrow 18:00": "10-25 18:00", "tomorrow": "10-25 00:00", "2026-11-01 09:30": "11-01 09:30", "2026-11-01T09:30:00Z": "11-01 10:30",
		"01/02/2026": "refused", "5": "refused", "25:00": "refused",
	} {
		if got := show(ParseTime(text, now)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"7d": "10-17 12:00 to 10-17 12:00", "yesterday": "10-23 00:00 to 10-24 00:00", "last-month": "09-01 00:00 to 10-01 00:00",
		"2026-10-25": "10-25 00:00 to 10-26 00:00", "10/01/26": "refused to refused",
	} {
		if got := show(ParsePast(text, now, false)) + " to " + show(ParsePast(text, now, true)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestDateIsTakenOnlyIfItHasOneReading(t *testing.T) {
	now := time.Date(2026, 12, 28, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"25/12/2026": "2026-12-25", "12/25/2026": "2026-12-25", "25.12.2026": "2026-12-25", "4/4/2026": "2026-04-04",
		"03/04/2026": "ambiguous", "03-04-2026": "ambiguous", "3/4": "ambiguous", "25/12/26": "ambiguous", "31/31/2026": "write it like 30d",
	} {
		moment, err := ParsePast(text, now, false)
		got := moment.Format(time.DateOnly)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, not %s", text, got, want)
		}
	}
}
