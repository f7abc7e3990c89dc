package job

import "time"

// Points are what priorities are counted in.
type Points int64

// MaxPoints bounds each priority and weight that a person sets.
const MaxPoints Points = 1_000_000_000

// Place is the part of a job's priority that people can change. The zero Place is the one that it got
// by being submitted. A move hands places from job to job, ages included.
type Place struct {
	// Since is when its age counts from. Ticket, and then Behind, order jobs of the same priority.
	Since  time.Time `json:"since,omitzero"`
	Ticket Number    `json:"ticket,omitempty"`
	Behind int32     `json:"behind,omitempty"`
	// Moved means that a move gave it this place, which forecasts of run times must not undo.
	Moved bool `json:"moved,omitempty"`
	// Own is the owner's adjustment, which is never above zero, and Given is an operator's.
	Own   Points `json:"own,omitempty"`
	Given Points `json:"given,omitempty"`
	// Traded comes with the age that an owner's move hands over, and cannot be taken back without it.
	Traded Points `json:"traded,omitempty"`
}

// Equal reports whether two places are the same.
func (p Place) Equal(other Place) bool {
	since := p.Since
	p.Since = other.Since
	return p == other && since.Equal(other.Since)
}

// QueuePosition is the job's place with nothing left out. A job that waited for its --begin joins the
// queue then, or it would break others' reservations.
func (j *Job) QueuePosition() Place {
	place := j.Place
	if place.Since.IsZero() {
		place.Since, place.Ticket = j.SubmittedAt, j.ID.Number
		if j.Request.Begin.After(place.Since) {
			place.Since = j.Request.Begin
		}
	}
	return place
}

// placeOnRelease counts only the first hour of an owner's hold as age, or jobs could be stored up to jump the queue with.
func (j *Job) placeOnRelease(now time.Time) Place {
	const counted = time.Hour
	place := j.QueuePosition()
	uncounted := min(now.Sub(j.HeldAt), now.Sub(place.Since)) - counted
	if j.HeldBy != j.Owner.UID || uncounted <= 0 {
		return j.Place
	}
	place.Since = place.Since.Add(uncounted)
	return place
}
