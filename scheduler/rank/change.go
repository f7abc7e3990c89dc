package rank

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// ChangeID counts changes to the order from 1.
type ChangeID int64

// Tuning asks for a change to the order. One of its fields is set.
type Tuning struct {
	Move   *Move
	Adjust *Adjustment
	// Set has "" for a key that goes back to the configuration's value.
	Set policy.Overrides
	// Undo is 0 for the caller's latest change that still stands.
	Undo *ChangeID
}

// Adjustment sets that term of a job's priority.
type Adjustment struct {
	Job    job.ID
	Points job.Points
}

// Change is a tuning that was made, with what it takes to undo it.
type Change struct {
	ID   ChangeID  `json:"id"`
	At   time.Time `json:"at"`
	By   job.User  `json:"by"`
	Text string    `json:"text"`

	Shifts []Shift `json:"shifts,omitempty"`
	// From and To have the same keys, and "" where there is no override.
	From policy.Overrides `json:"from,omitempty"`
	To   policy.Overrides `json:"to,omitempty"`
	// Undoes and UndoneBy link a change with its undoing.
	Undoes   ChangeID `json:"undoes,omitempty"`
	UndoneBy ChangeID `json:"undone_by,omitempty"`
}

// Empty reports whether it changes nothing.
func (c *Change) Empty() bool { return len(c.Shifts)+len(c.To) == 0 }

// Prospect is where a waiting job stands. Start is zero if it is unknown.
type Prospect struct {
	Position int
	Priority job.Points
	Start    time.Time
}

// Effect is what a change does to one job.
type Effect struct {
	Job           job.ID
	Name, User    string
	Before, After Prospect
}

// Preview is what a change does to the queue.
type Preview struct {
	At time.Time
	// Effects are the first of the jobs that are moved, in their new order.
	Effects   []Effect
	Moved     int
	Preempted []job.ID
}

// Tuned is the answer to a Tuning. Change is 0 for a dry run, and if there was nothing to change.
type Tuned struct {
	Change ChangeID
	Text   string
	Empty  bool
	// Note says why a move cannot help, in whole sentences.
	Note    string
	Preview Preview
}

// Setting is a value that can be changed live.
type Setting struct {
	Key   policy.Key
	Value string
	// Configured is the configuration's own value, and is set only if that is overridden.
	Configured string
}
