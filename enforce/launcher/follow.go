package launcher

import (
	"context"
	"fmt"
	"reflect"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	pingEvery = 2 * time.Second
	// missedPings is how many pings a supervisor may miss before the shim itself stops a job that is overdue to stop.
	missedPings = 5
)

// follow passes on an attempt's progress, and gives its last state, which has an Exit.
func (l *Launcher) follow(a *attempt, spec *supervisor.Spec) supervisor.State {
	// A supervisor that answers slowly may be alive. Only its released lock shows that it has exited.
	for delay := time.Millisecond; a.record.Supervised(); delay = min(2*delay, time.Second) {
		if state := l.watchSupervisor(a, spec); state.Exit != nil {
			return state
		}
		time.Sleep(delay)
	}
	state, err := a.record.State()
	switch {
	case state.Exit != nil:
		return state
	case spec.Incarnation != l.incarnation:
		state.Exit = exitNow(job.ReasonNodeLost, fmt.Sprintf("node %s was restarted while it ran", l.Name))
	case err == nil && !state.Claimed:
		state.Exit = exitNow(job.ReasonDeclined, "its supervisor died before starting it")
		l.takeOutOfService("a supervisor died as it started", 0)
	default:
		l.Log.Warn("a supervisor died", zap.Stringer("attempt", a.id))
		state.Exit = exitNow(job.ReasonSupervisorLost, "its supervisor died, so it was killed and its exit code is unknown")
	}
	_ = a.record.WriteState(state) // Without it, the next shim comes to the same result, only later.
	return state
}

// watchSupervisor returns at the attempt's end, or when the connection to its supervisor does.
func (l *Launcher) watchSupervisor(a *attempt, spec *supervisor.Spec) supervisor.State {
	handle, err := a.record.Connect()
	if err != nil {
		return supervisor.State{}
	}
	defer handle.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go a.commands.Drain(ctx, handle.Send) //nolint:errcheck // A lost stop is ordered again after the next report.
	l.withAttempt(a.id, func(a *attempt) {
		a.needsLinkNews = spec.NeedsLinkNews()
		l.sendLinkNews(a)
	})
	var lastReported link.Progress
	states, pings := statesOf(ctx, handle), time.Tick(pingEvery)
	// Ticks are counted instead of elapsed time, since this process may itself have been paused.
	for silentTicks := 0; ; {
		select {
		case state, open := <-states:
			if !open || state.Exit != nil {
				return state
			}
			silentTicks = 0
			if begun := !state.StartedAt.IsZero() || state.Stopping.Code != "" || state.ReadyPort != 0; begun {
				l.withAttempt(a.id, func(*attempt) { l.consecutiveProblems = 0 })
			} else if state.Delay == "" {
				continue
			}
			if !reflect.DeepEqual(state.Progress, lastReported) {
				lastReported = state.Progress
				l.reportProgress(a, lastReported)
			}
		case <-pings:
			if !spec.AnswersPings {
				continue
			}
			silentTicks++
			if state := l.checkSilence(a, spec, silentTicks); state.Exit != nil {
				return state
			}
		}
	}
}

// statesOf closes its channel when the connection ends.
func statesOf(ctx context.Context, handle *supervisor.Handle) <-chan supervisor.State {
	states := make(chan supervisor.State)
	go func() {
		defer close(states)
		for state, err := handle.Next(); err == nil; state, err = handle.Next() {
			select {
			case states <- state:
			case <-ctx.Done():
				return
			}
		}
	}()
	return states
}

// checkSilence pings a supervisor, then wakes it in case it was paused, and at last ends its job if that is due.
func (l *Launcher) checkSilence(a *attempt, spec *supervisor.Spec, ticks int) supervisor.State {
	if ticks == 1 {
		a.commands.Put(supervisor.Command{Ping: true})
		return supervisor.State{}
	}
	if ticks == 2 {
		l.Log.Warn("a supervisor does not answer", zap.Stringer("attempt", a.id))
	}
	process.Signal(l.Folder.helpers, syscall.SIGCONT)
	state, err := a.record.State()
	if err != nil || ticks <= missedPings {
		return supervisor.State{}
	}
	if reason := l.overdueStopReason(a, spec, &state); state.Exit == nil && reason.Code != "" {
		process.Signal(spec.Members, syscall.SIGTERM)
		for killAt := time.Now().Add(spec.Request.Grace); len(spec.Members()) > 0 && time.Now().Before(killAt); {
			time.Sleep(100 * time.Millisecond)
		}
		reason.Text += "; its supervisor did not answer, so its exit code is unknown"
		state.Exit = &job.Exit{At: time.Now(), Reason: reason}
		_ = a.record.WriteState(state) // Without it, the next shim comes to the same result, only later.
	}
	return state
}

// overdueStopReason gives the reason for which a supervisor should have ended its job by now, or none.
func (l *Launcher) overdueStopReason(a *attempt, spec *supervisor.Spec, state *supervisor.State) job.Reason {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch now, leaseUntil := l.Uptime(), max(spec.LeaseUntil, a.leaseUntil); {
	case state.Stopping.Code != "":
		return state.Stopping
	case a.stopping.Code != "":
		return a.stopping
	case state.LimitAt != 0 && now > state.LimitAt:
		return job.TimedOut(state.Limit)
	case leaseUntil != 0 && now > leaseUntil:
		return job.Reason{Code: job.ReasonNodeLost, Text: "its lease ran out"}
	case !state.Claimed:
		return job.Reason{Code: job.ReasonDeclined, Text: fmt.Sprintf("node %s gave it back", l.Name)}
	default:
		return job.Reason{}
	}
}
