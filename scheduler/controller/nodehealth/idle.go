package nodehealth

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// idleBelow is the utilisation, in percent, under which a GPU does nothing.
	idleBelow = 1
	// longestGap is the most that may go unmeasured between two readings, or since the last.
	longestGap = 2 * link.ReportEvery
	// longestWarning is the most that a warning comes ahead. Otherwise it is a quarter of idle_after.
	longestWarning = 5 * time.Minute
)

// IdleDetector finds the jobs that keep others from GPUs that they do not use. A restart begins its count again.
type IdleDetector struct {
	state    *state.State
	runs     state.Map[attemptGPU, idleRun]
	warnedAt state.Map[job.AttemptID, time.Time]
	// due caches the jobs that have been idle for long enough to be warned, as of listedAt.
	due      []job.ID
	listedAt time.Time
}

type attemptGPU struct {
	attempt job.AttemptID
	gpu     inventory.UUID
}

// idleRun is an unbroken run of readings that show no use. Its end is by the node's clock, and heard by the controller's.
type idleRun struct {
	length     time.Duration
	end, heard time.Time
}

// NewIdleDetector has seen no reading.
func NewIdleDetector(of *state.State) *IdleDetector {
	return &IdleDetector{state: of, runs: state.NewMap[attemptGPU, idleRun](of), warnedAt: state.NewMap[job.AttemptID, time.Time](of)}
}

func (d *IdleDetector) limitOf(j *job.Job) time.Duration {
	return time.Duration(d.state.Rules.Queue(j.Request.Queue).IdleAfter)
}

// Record takes a node's readings.
func (d *IdleDetector) Record(now time.Time, name inventory.NodeName, readings []link.UsageSample) {
	for i := range readings {
		r := &readings[i]
		j := d.state.JobOfAttempt(name, r.Attempt)
		if j == nil || r.GPU == "" || d.limitOf(j) == 0 {
			continue
		}
		key := attemptGPU{r.Attempt, r.GPU}
		run := d.runs.Get(key)
		if !r.End.After(run.end) {
			continue // It was sent again.
		}
		if r.End.Sub(run.end) > r.Length+longestGap {
			run.length = 0
		}
		if percent := r.SM.Percent(); percent == nil || *percent >= idleBelow {
			run.length = 0
		} else {
			run.length += r.SM.Known
		}
		run.end, run.heard = r.End, now
		d.runs.Set(key, run)
	}
}

// Forget takes a job whose attempt has ended.
func (d *IdleDetector) Forget(j *job.Job) {
	d.warnedAt.Delete(j.AttemptID())
	for _, part := range j.Last().Parts {
		for _, device := range part.Devices {
			d.runs.Delete(attemptGPU{j.AttemptID(), device.GPU})
		}
	}
}

// idleFor is how long all of a job's GPUs have been seen to do nothing. It is 0 for a job that has none.
func (d *IdleDetector) idleFor(j *job.Job, now time.Time) time.Duration {
	var lengths []time.Duration
	for _, part := range j.Last().Holding() {
		for _, device := range part.Devices {
			run := d.runs.Get(attemptGPU{j.AttemptID(), device.GPU})
			if now.Sub(run.heard) > longestGap {
				return 0
			}
			lengths = append(lengths, run.length)
		}
	}
	if len(lengths) == 0 {
		return 0
	}
	return slices.Min(lengths)
}

// isDue reports whether a job has been idle for long enough to be warned.
func (d *IdleDetector) isDue(j *job.Job, now time.Time) bool {
	limit := d.limitOf(j)
	if limit == 0 || j.State != job.Running {
		return false
	}
	idle := d.idleFor(j, now)
	return idle > 0 && idle >= limit-warningAhead(limit)
}

func warningAhead(limit time.Duration) time.Duration { return min(limit/4, longestWarning) }

// waiterFor gives a job that would start sooner if an idle one were stopped, and false if there is none.
func (d *IdleDetector) waiterFor(j *job.Job, now time.Time) (job.ID, bool) {
	// Every node's report comes here, so the list of all idle jobs is made at most once a second.
	if _, listed := slices.BinarySearchFunc(d.due, j.ID, job.ID.Compare); !listed || now.Sub(d.listedAt).Abs() > time.Second {
		d.due, d.listedAt = nil, now
		for other := range d.state.Placed() {
			if d.isDue(other, now) {
				d.due = append(d.due, other.ID)
			}
		}
	}
	id, found := d.state.Plan.Waiter(j.ID, d.due)
	return id, found && d.state.Unfinished(id)
}

// Evaluate gives the event that is due for a running job: a warning, the end of one, or its stop. It is nil if none is.
func (d *IdleDetector) Evaluate(now time.Time, j *job.Job) *job.Event {
	limit, warned := d.limitOf(j), j.Reason.Code == job.ReasonIdle
	if limit == 0 && !warned {
		return nil
	}
	idle, ahead := d.idleFor(j, now), warningAhead(limit)
	waiter, wanted := job.ID{}, false
	if d.isDue(j, now) {
		waiter, wanted = d.waiterFor(j, now)
	}
	event := &job.Event{Notice: job.Notice{At: now, Job: j.ID, Node: j.Last().Blamed()}}
	switch attempt := j.AttemptID(); {
	case !wanted && warned:
		d.warnedAt.Delete(attempt)
		event.Kind, event.Text = job.EventActive, "it is no longer about to be stopped"
		return event
	case !wanted:
		return nil
	case !warned || !d.warnedAt.Has(attempt):
		d.warnedAt.Set(attempt, now)
		event.Kind = job.EventIdle
		event.Text = fmt.Sprintf("idle for %s while job %s waits; it is stopped in %s unless it uses its GPUs",
			job.FormatDuration(idle), waiter, job.FormatDuration(max(ahead, time.Second)))
	case idle >= limit && now.Sub(d.warnedAt.Get(attempt)) >= ahead:
		event.Kind = job.EventStopping
		event.Text = fmt.Sprintf("its GPUs were idle for %s while job %s waited", job.FormatDuration(idle), waiter)
	default:
		return nil
	}
	event.Reason = job.Reason{Code: job.ReasonIdle, Text: event.Text, BlockedBy: []job.ID{waiter}}
	return event
}
