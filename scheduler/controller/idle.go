package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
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

// idleness is what an attempt's GPUs have lately done. It is kept in memory, so a restart begins the count again.
type idleness struct {
	gpus     map[inventory.UUID]idleRun
	warnedAt time.Time
}

// idleRun is an unbroken run of readings that show no use. Its end is by the node's clock, and heard by the controller's.
type idleRun struct {
	length     time.Duration
	end, heard time.Time
}

func (c *Core) idleAfter(j *job.Job) time.Duration {
	return time.Duration(c.rules.Queue(j.Request.Queue).IdleAfter)
}

func (c *Core) noteIdleness(now time.Time, name inventory.NodeName, readings []link.Reading) {
	for i := range readings {
		r := &readings[i]
		j := c.owner(name, r.Attempt)
		if j == nil || r.GPU == "" || c.idleAfter(j) == 0 {
			continue
		}
		if c.idle[r.Attempt] == nil {
			c.idle[r.Attempt] = &idleness{gpus: map[inventory.UUID]idleRun{}}
		}
		run := c.idle[r.Attempt].gpus[r.GPU]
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
		c.idle[r.Attempt].gpus[r.GPU] = run
	}
}

// idleFor is how long all of a job's GPUs have been seen to do nothing.
func (i *idleness) idleFor(j *job.Job, now time.Time) time.Duration {
	least := job.MaxDuration
	for _, part := range j.Last().Holding() {
		for _, device := range part.Devices {
			run := i.gpus[device.GPU]
			if least = min(least, run.length); now.Sub(run.heard) > longestGap {
				return 0
			}
		}
	}
	return least
}

// reclaim warns, and then stops, a running job that keeps another from GPUs that it does not use.
func (c *Core) reclaim(now time.Time, j *job.Job) {
	seen, limit := c.idle[j.AttemptID()], c.idleAfter(j)
	var idle time.Duration
	if seen != nil && limit > 0 {
		idle = seen.idleFor(j, now)
	}
	ahead := min(limit/4, longestWarning)
	var waiter job.ID
	if idle > 0 && idle >= limit-ahead {
		if id, found := c.plan.Waiter(j); found && c.current(id) != nil {
			waiter = id
		}
	}
	notice := job.Notice{At: now, Kind: job.EventIdle, Job: j.ID, Node: j.Last().Blamed()}
	reason := job.Reason{Code: job.ReasonIdle, BlockedBy: []job.ID{waiter}}
	switch {
	case waiter == job.ID{} && j.Reason.Code == job.ReasonIdle:
		if notice.Kind, notice.Text = job.EventActive, "it is no longer about to be stopped"; seen != nil {
			seen.warnedAt = time.Time{}
		}
		c.apply(&job.Event{Notice: notice})
	case waiter == job.ID{}:
	case seen.warnedAt.IsZero() || j.Reason.Code != job.ReasonIdle:
		reason.Text = fmt.Sprintf("idle for %s while job %s waits; it is stopped in %s unless it uses its GPUs",
			job.FormatDuration(idle), waiter, job.FormatDuration(max(ahead, time.Second)))
		seen.warnedAt, notice.Text = now, reason.Text
		c.apply(&job.Event{Notice: notice, Reason: reason})
	case idle >= limit && now.Sub(seen.warnedAt) >= ahead:
		reason.Text = fmt.Sprintf("its GPUs were idle for %s while job %s waited", job.FormatDuration(idle), waiter)
		c.stop(notice, reason)
	}
}
