package supervisor

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// leftoverTimeout lets a process such as the tee of the script's own output end by itself.
	leftoverTimeout = 500 * time.Millisecond
	// leftoverGrace is for processes that outlive the job's own, if none of them handles SIGTERM.
	leftoverGrace = 2 * time.Second
	// shutdownWarning is the most that a job's warning holds up a shutdown.
	shutdownWarning = 2 * time.Minute
)

// warn sends the job's warning once, and reports whether any process handles it.
func (s *supervisor) warn() bool {
	which := syscall.Signal(s.spec.Request.Warning.Signal)
	if which == 0 {
		return false
	}
	handlers := s.handlersOf(which)
	if len(handlers) > 0 && s.warnedAt.IsZero() {
		s.warnedAt, s.warned = time.Now(), handlers
		s.deliverToHandlers(handlers, which)
	}
	return len(handlers) > 0
}

// interrupt gives the job its warning some time before it is told to end.
func (s *supervisor) interrupt(reason job.Reason, ahead time.Duration) {
	switch {
	case s.state.Stopping.Code != "":
	// A job that requeues itself on its warning has saved its work by then.
	case reason.Code == job.ReasonRequeued && !s.warnedAt.IsZero():
		s.stop(reason, s.spec.Request.Grace)
	case s.status == nil && !s.state.StartedAt.IsZero() && s.warn():
		s.state.Stopping, s.notice = reason, time.After(time.Until(s.warnedAt.Add(ahead)))
		s.save()
	default:
		s.stop(reason, s.spec.Request.Grace)
	}
}

// shutDown also cuts short a warning that is under way.
func (s *supervisor) shutDown() {
	s.interrupt(shutDown, min(s.spec.Request.WarningAhead(), shutdownWarning))
	if s.notice != nil {
		s.notice = time.After(min(time.Until(s.warnedAt.Add(s.spec.Request.WarningAhead())), shutdownWarning))
	}
}

func (s *supervisor) obeyStop(reason job.Reason, atOnce bool) {
	request := &s.spec.Request
	switch {
	case atOnce:
		s.stop(reason, 0)
	case slices.Contains([]job.ReasonCode{job.ReasonPreempted, job.ReasonResized, job.ReasonEvicted, job.ReasonRequeued, job.ReasonIdle}, reason.Code):
		s.interrupt(reason, request.WarningAhead())
	case reason.Code == job.ReasonExit && !s.spec.Runs(): // The script has ended, so what runs here is left over.
		s.stop(reason, s.graceOfLeftovers())
	default:
		s.stop(reason, request.Grace)
	}
}

// stop records only the first reason, and ignores a reason that comes after the job's own process has ended.
func (s *supervisor) stop(reason job.Reason, grace time.Duration) {
	if s.state.Stopping.Code == "" && s.status == nil {
		s.state.Stopping = reason
		s.save()
	}
	s.terminate(grace)
}

// terminate sends SIGTERM once, and SIGKILL after the shortest grace that it is given.
func (s *supervisor) terminate(grace time.Duration) {
	if s.killAt.IsZero() {
		close(s.terminating)
		if grace > 0 {
			s.askToEnd()
		}
		s.startPolling()
	}
	if at := time.Now().Add(grace); s.killAt.IsZero() || at.Before(s.killAt) {
		s.killAt = at
		s.kill.Reset(grace)
	}
}

func (s *supervisor) startPolling() {
	if s.pollTicks == nil {
		s.pollTicks = time.Tick(pollEvery)
	}
}

// pollProcesses follows the processes of a job that is stopping, or whose own process has ended.
func (s *supervisor) pollProcesses() {
	s.releaseWrappers()
	switch {
	case s.status == nil || closed(s.terminating):
	case slices.ContainsFunc(s.warned, process.Alive): // It may be saving, under a shell that left on the same warning.
	case s.state.Stopping.Code != "":
		s.terminate(s.spec.Request.Grace)
	case time.Since(s.exitedAt) > leftoverTimeout:
		for _, pid := range process.Family(ownPID(), "") {
			if _, name := process.Identity(pid); name != "" { // One with no name has just ended.
				s.leftovers = append(s.leftovers, job.Printable(name))
			}
		}
		s.terminate(s.graceOfLeftovers())
	}
}

func (s *supervisor) graceOfLeftovers() time.Duration {
	if slices.ContainsFunc(s.members(), isSaver) {
		return s.spec.Request.Grace
	}
	return min(s.spec.Request.Grace, leftoverGrace)
}

// tasksNeedTime reports whether the job must last beyond its own descendants. Its tasks are the children of its task server.
func (s *supervisor) tasksNeedTime() bool {
	if !closed(s.terminating) && !s.record.hasTasks() {
		return false
	}
	members := s.members()
	return len(members) > 0 && (closed(s.terminating) || slices.ContainsFunc(members, isSaver))
}

// tellLeftovers is for the reason of a job that ended by itself.
func (s *supervisor) tellLeftovers() string {
	count := "1 process that it left running was"
	if len(s.leftovers) > 1 {
		count = fmt.Sprint(len(s.leftovers), " processes that it left running were")
	}
	slices.Sort(s.leftovers)
	return fmt.Sprintf("; %s killed: %s", count, job.List(slices.Compact(s.leftovers)))
}
