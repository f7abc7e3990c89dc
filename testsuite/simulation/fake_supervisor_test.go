package simulation

import (
	"time"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// attempt is a supervisor with its record and its job, on one node.
type attempt struct {
	host *host
	*link.Start
	link.Progress
	leaseUntil link.Uptime
	// limit counts from beganAt.
	limit, beganAt time.Duration
	// recorded means that it has a supervisor, and so outlasts the shim.
	recorded bool
	// early are the commands that came before that.
	early   []func(*attempt)
	endTold bool
}

func (a *attempt) attemptOnNode() attemptOnNode { return attemptOnNode{a.Attempt, a.host.node.Name} }

func (a *attempt) running() bool { return !a.StartedAt.IsZero() && a.Exit == nil }

func (a *attempt) supervise() {
	a.recorded = true
	a.enforceLease()
	if !a.MultiNode() {
		a.begin()
	} else if a.Exit == nil {
		a.ReadyPort = 1
		a.host.w.ready[a.attemptOnNode()] = true
		a.tell()
	}
	for _, obey := range a.early {
		a.host.command(a.Attempt, obey)
	}
}

func (a *attempt) enforceLease() {
	switch left := time.Duration(a.leaseUntil - a.host.Uptime()); {
	case a.leaseUntil == 0 || a.Exit != nil:
	case left > 0:
		a.host.w.after(left, a.enforceLease)
	default:
		a.host.w.seen["lease lapsed"]++
		a.stop(job.Reason{Code: job.ReasonNodeLost})
	}
}

func (a *attempt) begin() {
	w := a.host.w
	if !a.StartedAt.IsZero() || a.Exit != nil {
		return
	}
	w.note("%s begins", a.attemptOnNode())
	w.checkBeginning(a)
	a.StartedAt = a.host.clock.now()
	a.beganAt = w.now
	a.tell()
	a.setLimit(a.limit)
	if !a.Runs() {
		return
	}
	if a.host.node.Name == w.blackHole {
		w.after(w.upTo(time.Second), func() { a.end(job.Reason{Code: job.ReasonExit}, new(job.ExitCode(1))) })
		return
	}
	w.after(w.upTo(pick(w, time.Second, 20*time.Second, 90*time.Second)), func() {
		if a.Stopping.Code == "" {
			a.end(job.Reason{Code: job.ReasonExit}, new(pick[job.ExitCode](w, 0, 0, 0, 0, 1)))
		}
	})
}

func (a *attempt) setLimit(limit time.Duration) {
	a.limit = limit
	if w := a.host.w; limit > 0 && a.running() {
		w.after(max(a.beganAt+limit-w.now, 0), func() {
			if a.limit == limit {
				a.stop(job.TimedOut(limit))
			}
		})
	}
}

func (a *attempt) stop(reason job.Reason) {
	switch w := a.host.w; {
	case a.Exit != nil || a.Stopping.Code != "":
	case a.StartedAt.IsZero() || !a.Runs():
		a.end(reason, nil)
	default:
		a.Stopping = reason
		a.tell()
		w.after(pick(w, a.Request.Grace, w.upTo(a.Request.Grace)), func() { a.end(reason, new(job.ExitCode(143))) })
	}
}

func (a *attempt) end(reason job.Reason, code *job.ExitCode) {
	if w := a.host.w; a.Exit == nil {
		w.note("%s ends: %s", a.attemptOnNode(), reason.Code)
		a.Exit = &job.Exit{At: a.host.clock.now(), Code: code, Reason: reason}
		w.succeeded[a.attemptOnNode()] = a.Exit.Succeeded()
		a.host.changed()
		a.tell()
	}
}

// tell has the shim learn how far it has come, a little later.
func (a *attempt) tell() {
	if a.host.shim == nil {
		return
	}
	a.host.shim.after(a.host.w.upTo(100*time.Millisecond), func() {
		if a.endTold {
			return
		}
		a.endTold = a.Exit != nil
		if a.endTold && !a.StartedAt.IsZero() {
			a.meter()
		}
		a.observe(a.Progress)
	})
}

func (a *attempt) observe(progress link.Progress) {
	a.host.shim.core.Observe(shim.Observation{Attempt: &shim.Attempt{ID: a.Attempt, Devices: a.Part().Devices, Progress: progress}})
}

func (a *attempt) meter() {
	var readings []link.UsageSample
	for _, device := range a.Part().Devices {
		reading := link.UsageSample{Attempt: a.Attempt, GPU: device.GPU, End: a.host.clock.now(), Length: meterEvery}
		reading.SM = usage.Mean{Known: meterEvery}
		a.host.w.measured[attemptOnGPUOf(&reading)] += meterEvery
		readings = append(readings, reading)
	}
	a.host.shim.core.Observe(shim.Observation{Readings: readings})
}
