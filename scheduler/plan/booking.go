package plan

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// booking is what one job or set-aside takes of one node.
type booking struct {
	timeline.Booking
	job   *job.Job
	class *preemptionClass
	// setAside is nil for a job's booking.
	setAside *indexedSetAside
	// protectedUntil is when a running job's min_run ends.
	protectedUntil timeline.Instant
	// latestEnd is when its time limit ends it. To is earlier if it is a forecast.
	latestEnd timeline.Instant
	// expectedEnd is what bookForecasts is to make of To, or 0 if it must work that out.
	expectedEnd timeline.Instant
	stopping    bool
	// startsByForecast marks a reservation whose start rests on a forecast, and closed one that is not lent by forecast.
	startsByForecast, closed bool
	// holdsLicenses marks an open reservation that keeps long jobs off its licenses from now on.
	holdsLicenses bool
}

// blocker is another job's booking that stands in the way.
type blocker struct {
	node *node
	booking
}

// stopsAt is when the job will have ended if it is told to stop now.
func (b *booking) stopsAt() timeline.Instant {
	if b.stopping {
		return b.To
	}
	return min(b.latestEnd, max(timeline.Length(b.job.Request.Notice()), overrun))
}

// endsByForecast reports whether To may turn out to be too early.
func (b *booking) endsByForecast() bool { return b.To < b.latestEnd || b.startsByForecast }

func (n *node) bookingOf(part *job.Part) booking {
	var b booking
	b.Resources = timeline.Host(part.CPUs, part.Memory)
	for i := range part.Devices {
		device := &part.Devices[i]
		gpu := device.Index
		if gpu < 0 || gpu >= len(n.GPUs) || n.GPUs[gpu].UUID != device.GPU {
			gpu = n.Find(device.GPU)
		}
		if gpu >= 0 {
			b.GPUs |= timeline.OneGPU(gpu)
			b.Portion = timeline.Portion{Share: device.Share, Positions: device.Positions}
		}
	}
	return b
}

// overrun is how much longer a job that is past its end is taken to hold its devices.
const overrun = timeline.Instant(time.Second / time.Millisecond)

// latestEndOf is when a placed job must have ended. It is not above zero for one that is overdue.
func (c clock) latestEndOf(j *job.Job) timeline.Instant {
	switch attempt := j.Last(); {
	case j.State == job.Stopping && (j.Reason.Code == job.ReasonPreempted || j.Reason.Code == job.ReasonResized):
		return c.instantOf(attempt.StoppingAt.Add(j.Request.Notice()))
	case j.State == job.Stopping:
		return c.instantOf(attempt.StoppingAt.Add(j.Request.Grace))
	case j.Request.Time == 0:
		return timeline.Horizon
	case attempt.StartedAt.IsZero():
		return c.instantOf(c.now.Add(j.Request.Time + extraGrace(&j.Request)))
	default:
		return c.instantOf(attempt.StartedAt.Add(j.Request.Time + extraGrace(&j.Request)))
	}
}

func (s *schedule) bookPlaced(j *job.Job) {
	attempt, end := j.Last(), s.latestEndOf(j)
	class, protected := s.classes.classOf(j), timeline.Instant(0)
	if j.State != job.Stopping && class.preemptible && class.minRun() > 0 {
		protected = class.minRun()
		if !attempt.StartedAt.IsZero() {
			protected += s.instantOf(attempt.StartedAt)
		}
		if protected > 0 {
			s.wakeAt(s.timeOf(protected))
		}
	}
	settled := j.State == job.Running && !attempt.StartedAt.IsZero() && end > 0 && (!class.preemptible || class.minRun() == 0) && !class.onTurn
	if j.Request.Flexible() && MayGrow(j, s.rules) {
		s.growable, settled = append(s.growable, j), false
	}
	settled = settled && len(j.Request.Licenses) == 0
	if end <= 0 {
		end = overrun
	}
	var expectedEnd timeline.Instant
	if s.forecastsAtOnce {
		expectedEnd = s.expectedEndOf(j, s.runs, false)
	}
	holding := attempt.Holding()
	for i := range holding {
		if n := s.nodes.byName[holding[i].Node]; n != nil && !n.carriedOver {
			b := n.bookingOf(&holding[i])
			b.job = j
			b.To, b.latestEnd, b.expectedEnd = end, end, expectedEnd
			b.class = class
			b.protectedUntil = protected
			b.stopping = j.State == job.Stopping
			n.hasTimeLimit = n.hasTimeLimit || end < timeline.Horizon
			n.needsRebooking = n.needsRebooking || !settled
			class.placed++
			n.hasPreemptible = n.hasPreemptible || class.preemptible
			n.hasStopping = n.hasStopping || b.stopping
			n.book(b)
			s.nodes.licenses.noteLatest(n)
		}
	}
}
