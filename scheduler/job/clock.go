package job

import "time"

// WhenClockShows gives the moment at which a zone's clocks show a date and time, which is given as if in UTC.
// For one that they skip in spring it gives the end of the gap, so that nothing starts early.
func WhenClockShows(shown time.Time, zone *time.Location) time.Time {
	at := time.Date(shown.Year(), shown.Month(), shown.Day(), shown.Hour(), shown.Minute(), shown.Second(), 0, zone)
	_, offset := at.Zone()
	start, end := at.ZoneBounds()
	switch ahead := at.Unix() + int64(offset) - shown.Unix(); {
	case ahead < 0:
		return end
	case ahead > 0:
		return start
	default:
		return at
	}
}
