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
	stopping       bool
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
	return min(b.To, max(timeline.Length(b.job.Request.Notice()), overrun))
}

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

func (p *pass) bookPlaced(j *job.Job) {
	attempt, end := j.Last(), timeline.Horizon
	if j.Request.Time > 0 {
		began := attempt.StartedAt
		if began.IsZero() {
			began = p.now
		}
		end = p.instantOf(began.Add(j.Request.Time + extraGrace(&j.Request)))
	}
	class, protected := p.classes.classOf(j), timeline.Instant(0)
	switch {
	case j.State == job.Stopping && j.Reason.Code == job.ReasonPreempted:
		end = p.instantOf(attempt.StoppingAt.Add(j.Request.Notice()))
	case j.State == job.Stopping:
		end = p.instantOf(attempt.StoppingAt.Add(j.Request.Grace))
	case class.preemptible && class.minRun() > 0:
		protected = class.minRun()
		if !attempt.StartedAt.IsZero() {
			protected += p.instantOf(attempt.StartedAt)
		}
		if protected > 0 {
			p.wakeAt(p.timeOf(protected))
		}
	}
	settled := j.State == job.Running && !attempt.StartedAt.IsZero() && end > 0 && (!class.preemptible || class.minRun() == 0)
	if end <= 0 {
		end = overrun
	}
	holding := attempt.Holding()
	for i := range holding {
		if n := p.nodes.byName[holding[i].Node]; n != nil && !n.carriedOver {
			b := n.bookingOf(&holding[i])
			b.job = j
			b.To = end
			b.class = class
			b.protectedUntil = protected
			b.stopping = j.State == job.Stopping
			n.hasTimeLimit = n.hasTimeLimit || end < timeline.Horizon
			n.needsRebooking = n.needsRebooking || !settled
			class.placed++
			n.hasPreemptible = n.hasPreemptible || class.preemptible
			n.hasStopping = n.hasStopping || b.stopping
			n.book(b)
		}
	}
}
