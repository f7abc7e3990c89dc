package cache

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Event is one event, or several in a row that say the same of the members of one array.
type Event struct {
	job.Notice
	// More counts the events that came after the first.
	More int
}

// addEvents folds those that are alike, so that cancelling thousands of members does not push all else out of the list.
func (q *Queue) addEvents(notices []job.Notice) {
	if len(notices) == 0 {
		return
	}
	events := slices.Clone(q.Events)
	for _, notice := range notices {
		if last := len(events) - 1; last >= 0 && isAlike(&events[last].Notice, &notice) {
			events[last].More++
		} else {
			events = append(events, Event{Notice: notice})
		}
	}
	q.Events = events[max(len(events)-keptEvents, 0):]
}

// isAlike holds for what one command did to two members of an array.
func isAlike(a, b *job.Notice) bool {
	return a.Job.Member && b.Job.Member && a.Job.Number == b.Job.Number && a.Kind == b.Kind && a.Text == b.Text &&
		a.By == b.By && a.By != job.User{}
}
