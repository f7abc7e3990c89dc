package link

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Place orders the jobs that wait. Those in a QueueOrder have the odd places, and one that came later has an even place between two of them.
type Place int32

// PlaceAt gives that of the job at a position in a QueueOrder.
func PlaceAt(position int) Place { return Place(2*position + 1) }

// Row is a job or an array in the queue. Its line is never changed once made.
type Row struct {
	*job.Line
	Priority job.Points
	Place    Place
}

// QueueOrder has the jobs that wait, first to last, with the priority of each.
type QueueOrder struct {
	Numbers    []job.Number
	Priorities []job.Points
}

// Changes are one message of a watch. The API's WatchResponse describes the fields.
type Changes struct {
	BeginsSnapshot, EndsSnapshot bool
	Rows                         []Row
	Order                        *QueueOrder
	Overview                     *Overview
	Events                       []job.Notice
	Running, Waiting             int
}

// Hold is a job's past time on a GPU. A member has its array's name.
type Hold struct {
	Job        job.ID
	Name, User string
	GPU        inventory.UUID
	Share      inventory.Share
	From, To   time.Time
}
