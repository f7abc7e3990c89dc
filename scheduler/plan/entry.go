package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// queueEntry is a waiting job, with copies of the fields that the pass reads most. Keep it small, since a queue can
// be long.
type queueEntry struct {
	job *job.Job
	shape
	// limits is nil if no limit applies.
	limits *limitSet
	// membersPlaced counts those of an array's members that have had their turns.
	membersPlaced int32
	// line numbers the jobs of one user and shape, where their forecasts may differ. It is 0 elsewhere.
	line      int32
	immediate bool
	array     bool
	claims    bool
	turn      turn
	// size is the position among a flexible job's sizes. holdsOut means that the job passes over smaller ones to wait for it.
	flexible, holdsOut bool
	size               uint8
}

// turn is when a job is placed.
type turn uint8

const (
	turnInOrder turn = iota
	// A job that has preempted others goes before the rest of the queue. After that it either holds its claim or has
	// taken its turn.
	turnHoldsClaim
	turnTaken
)

// entryMaker turns jobs into entries of the queue, also at each size of a flexible job.
type entryMaker struct {
	*schedule
	lines lines
	// awaitedSizes has the size that each flexible job which had its turn waits for.
	awaitedSizes map[job.ID]job.Size
}

// entryOf gives a flexible job at the size that it waits for.
func (m *entryMaker) entryOf(j *job.Job) queueEntry { return m.atAwaitedSize(m.queueEntryOf(j)) }

func (m *entryMaker) queueEntryOf(j *job.Job) queueEntry {
	e, _ := m.entryAndForecastOf(j, new(m.runs.Match(j)))
	return e
}

// entryAndForecastOf also gives the forecast that the job is ranked by, or 0.
func (m *entryMaker) entryAndForecastOf(j *job.Job, match *forecast.Match) (queueEntry, time.Duration) {
	class := m.classes.classOf(j)
	e := queueEntry{
		job: j, shape: m.demands.shapeOf(m.requestOf(j, class), class, 0), limits: m.limits.limitSetOf(j), array: j.Members != nil, claims: j.Claims,
		immediate: j.Request.Now && (j.Last() == nil || j.Last().StartedAt.IsZero()),
	}
	if e.flexible = j.Request.Flexible(); e.flexible {
		e.resourceDemand = m.demands.resized(e.resourceDemand, j.Request.SmallestSize())
	}
	if m.runs == nil {
		return e, 0
	}
	ofShape := match.OfShape()
	own := ofShape
	if id := match.ShapeID(); id != (forecast.ShapeID{}) {
		own, e.line = match.Trusted(0), m.lines.numberOf(id)
	}
	e.length = bookedLength(own, e.limit)
	return e, ofShape.Length
}
