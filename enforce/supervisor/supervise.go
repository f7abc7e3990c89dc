package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/terminal"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// A launch that takes longer than slowLaunch says what it waits for, and after launchTimeout it fails.
	slowLaunch, launchTimeout = 2 * time.Second, 2 * time.Minute
	pollEvery                 = 20 * time.Millisecond
	// killTimeout is how long a killed job may take to go. After it, the shim takes its GPUs out of service.
	killTimeout = 30 * time.Second
	killEvery   = 50 * time.Millisecond
	memoryEvery = 200 * time.Millisecond
)

type supervisor struct {
	record Record
	spec   *Spec
	state  State
	helper Helper
	*publisher
	job *child
	// told has the signals that ask the supervisor itself to stop.
	told <-chan os.Signal
	// session is set for an interactive job.
	session    *terminal.Session
	clientSeen time.Time
	// status is how the job's own process ended, once it has.
	status *syscall.WaitStatus
	// kill fires when the grace time is over, and from then on until all processes are gone.
	kill   *time.Timer
	killAt time.Time
	// terminating is closed when killAt is first set.
	terminating chan struct{}
	// limit and warning fire at the time limit and ahead of it, and notice when an interrupted job's warning has run out.
	limit, warning, notice    <-chan time.Time
	began, warnedAt, exitedAt time.Time
	// warned are the processes that got the warning.
	warned []inventory.PID
	// pollTicks is nil until the job is stopping, or has left processes behind.
	pollTicks <-chan time.Time
	wrappers  map[inventory.PID]*wrapper
	stall     stallWatch
	// leftovers names the processes that were killed since they outlived the job's own.
	leftovers []string
}

func newSupervisor(given assignment, helper Helper, told <-chan os.Signal) (*supervisor, error) {
	spec, err := given.record.Spec()
	if err != nil {
		return nil, err
	}
	s := &supervisor{record: given.record, spec: spec, helper: helper, told: told, kill: time.NewTimer(time.Hour), terminating: make(chan struct{})}
	s.kill.Stop()
	if s.state, err = s.record.State(); err != nil {
		return nil, err
	}
	s.state.Claimed = true
	s.publisher, err = newPublisher(given.listener, &lease{until: spec.LeaseUntil})
	return s, err
}

// supervise returns once the attempt's result is in its record. It fails only before the job can run.
func (s *supervisor) supervise() error {
	if s.spec.LeaseUntil != 0 {
		go s.lease.enforce(s.spec.Request.Grace, s.commands)
	}
	if err := s.record.WriteState(s.state); err != nil {
		return err
	}
	exit := s.run()
	exit.At = time.Now()
	s.state.Exit = &exit
	s.noteUse()
	if s.session != nil {
		s.awaitReturn()
	}
	s.finish()
	return nil
}

// leftNothing reports true after a plain job that ended by itself. Any other job may have left a process, a console or a timer.
func (s *supervisor) leftNothing() bool {
	return s.job != nil && closed(s.job.allGone) && s.state.Stopping.Code == "" && !closed(s.terminating) &&
		!s.spec.Request.Interactive && !s.spec.MultiNode() && s.spec.LeaseUntil == 0
}

func (s *supervisor) spawn(session *terminal.Session, order func() *launch.Order) (*child, error) {
	if session != nil {
		defer session.Begin()
	}
	pid, report, err := s.helper.start(s.spec.Group, session, nil, order)
	if err != nil {
		return nil, err
	}
	c := newChild(pid)
	go c.watch(report)
	return c, nil
}

var shutDown = job.Reason{Code: job.ReasonNodeLost, Text: "its supervisor was told to stop, as at a shutdown"}

func (s *supervisor) run() job.Exit {
	request := &s.spec.Request
	var client <-chan time.Time
	var passedOn <-chan job.Signal
	if request.Interactive && s.spec.Runs() {
		if reason := s.awaitClient(); reason != nil {
			return job.Exit{Reason: *reason}
		}
		client, passedOn = time.Tick(clientEvery), s.session.Signals
	}
	port, release, err := claimPort()
	if err != nil {
		return job.Exit{Reason: cannotStart(err)}
	}
	defer release()
	s.state.Port = port
	if s.spec.MultiNode() {
		if reason := s.awaitGo(); reason != nil {
			return job.Exit{Reason: *reason}
		}
		s.clientSeen = time.Now()
	}
	if s.lease.overdue() > 0 {
		return job.Exit{Reason: leaseLapsed}
	}
	at := s.state.facts()
	s.began = time.Now()
	if request.Time > 0 {
		at.End = s.began.Add(request.Time)
	}
	if !s.spec.Runs() {
		s.job = s.hold()
	} else if s.job, err = s.spawn(s.session, func() *launch.Order { return s.spec.jobOrder(at) }); err != nil {
		return job.Exit{Reason: cannotStart(err)}
	}
	s.setLimit(request.Time)
	var memory <-chan time.Time
	if s.spec.Limits.Memory > 0 || s.spec.Group.Has(cgroup.Memory) {
		memory = time.Tick(memoryEvery)
	}
	slow, stuck := time.After(slowLaunch), time.After(launchTimeout)
	var stall <-chan time.Time
	for allGone := s.job.allGone; ; {
		select {
		case report := <-s.job.launched:
			if report.Failure != nil {
				return job.Exit{Reason: s.failed(report.Failure)}
			}
			slow, stuck, stall = nil, nil, s.stallTicks()
			if s.state.Stopping.Code != job.ReasonLaunchFailed {
				s.state.StartedAt, s.state.Delay, s.state.LogStart = s.began, "", inventory.Bytes(report.LogStart)
				s.save()
			}
		case <-slow:
			s.noteSlowLaunch()
		case <-stuck:
			s.stop(stuckLaunch(), 0)
		case status := <-s.job.exited:
			s.status, s.exitedAt = &status, time.Now()
		case <-s.job.leftovers:
			s.startPolling()
		case <-allGone:
			if !s.tasksNeedTime() {
				return s.result()
			}
			allGone = nil
			s.startPolling()
		case <-s.pollTicks:
			if allGone == nil && !s.tasksNeedTime() {
				return s.result()
			}
			s.pollProcesses()
		case command := <-s.commands:
			s.obey(command)
		case <-s.told:
			s.shutDown()
		case <-client:
			s.mindClient()
		case which := <-passedOn:
			s.passOn(syscall.Signal(which))
		case <-s.warning:
			s.warn()
		case <-s.notice:
			s.terminate(request.Grace)
		case <-s.limit:
			s.stop(job.TimedOut(request.Time), request.Grace)
		case <-stall:
			s.checkForStall()
		case <-memory:
			if s.spec.Group.OutOfMemory() || !s.spec.Group.Has(cgroup.Memory) && process.Exceed(s.members(), s.spec.Limits.Memory) {
				s.stop(s.outOfMemory(), 0)
			}
		case <-s.kill.C:
			if time.Since(s.killAt) > killTimeout {
				return s.result()
			}
			s.killAll()
			s.kill.Reset(killEvery)
		}
	}
}

func (s *supervisor) noteSlowLaunch() {
	s.state.Delay = "it waits to enter its folder and open its output; a file system may be slow, or a named pipe have no reader"
	s.save()
}

func stuckLaunch() job.Reason {
	return cannotStart(fmt.Errorf("its user, folder and output were not reached within %s; see whether a file system or the directory of users hangs",
		job.FormatDuration(launchTimeout)))
}

func cannotStart(err error) job.Reason {
	return job.Reason{Code: job.ReasonLaunchFailed, Text: "cannot start the job: " + err.Error()}
}

func (s *supervisor) failed(failure *launch.Failure) job.Reason {
	s.state.FenceFailed = failure.Fence
	return job.Reason{Code: job.ReasonLaunchFailed, Text: job.Printable(string(failure.Text))}
}

func (s *supervisor) setLimit(limit time.Duration) {
	request := &s.spec.Request
	if limit != request.Time && s.notice == nil {
		s.warnedAt = time.Time{} // The new limit has a warning of its own.
	}
	s.state.Limit, s.state.LimitAt = limit, 0
	request.Time, s.limit, s.warning = limit, nil, nil
	if limit > 0 {
		s.state.LimitAt = Uptime().Add(time.Until(s.began.Add(limit)))
		s.warning = time.After(time.Until(s.began.Add(limit - request.Warning.Before)))
		if !s.spec.Runs() {
			limit += holderMargin
		}
		s.limit = time.After(time.Until(s.began.Add(limit)))
	}
}

func (s *supervisor) outOfMemory() job.Reason {
	if s.spec.Limits.Memory > 0 && s.spec.Group.Has(cgroup.Memory) && !s.spec.Group.ReachedMemoryLimit() {
		return job.Reason{Code: job.ReasonOutOfMemory, Text: fmt.Sprintf(
			"node %s ran out of memory, though this job was within its limit; see `tessel nodes %[1]s`", s.spec.Part().Node)}
	}
	if s.spec.Limits.Memory > 0 {
		return job.Reason{Code: job.ReasonOutOfMemory, Text: fmt.Sprintf("went over its memory limit of %s; ask for more with --mem", s.spec.Limits.Memory)}
	}
	booked := "no memory"
	if s.spec.Booking.Memory > 0 {
		booked = s.spec.Booking.Memory.String()
	}
	return job.Reason{Code: job.ReasonOutOfMemory, Text: fmt.Sprintf(
		"node %s ran out of memory, and this job was furthest over its booking, which was %s; ask for what it needs with --mem", s.spec.Part().Node, booked)}
}

func (s *supervisor) obey(command Command) {
	switch {
	case command.Go != nil: // It was sent again.
	case command.Limit != nil:
		if *command.Limit != s.spec.Request.Time {
			s.setLimit(*command.Limit)
			s.save()
		}
	case command.Stop != nil:
		s.obeyStop(*command.Stop, command.AtOnce)
	default:
		s.signal(syscall.Signal(command.Signal))
	}
}

// codeOf is a process's status as a shell gives it.
func codeOf(status syscall.WaitStatus) job.ExitCode {
	if status.Signaled() {
		return 128 + job.ExitCode(status.Signal())
	}
	return job.ExitCode(status.ExitStatus())
}

func (s *supervisor) result() job.Exit {
	exit := job.Exit{Reason: job.Reason{Code: job.ReasonExit}}
	switch status := s.status; {
	case status == nil || s.state.StartedAt.IsZero():
	case status.Signaled():
		exit.Code, exit.Reason.Text = new(codeOf(*status)), fmt.Sprint("killed by ", job.Signal(status.Signal()))
	default:
		exit.Code, exit.Reason.Text = new(codeOf(*status)), fmt.Sprint("exited with status ", status.ExitStatus())
	}
	if !s.warnedAt.IsZero() && s.state.Stopping.Code == "" && exit.Code != nil {
		exit.Reason = s.endedOnWarning(exit.Reason)
	}
	s.state.KilledLeftovers = len(s.leftovers) > 0
	if s.state.KilledLeftovers {
		exit.Reason.Text += s.tellLeftovers()
	}
	if s.state.Stopping.Code != "" {
		exit.Reason = s.state.Stopping
	}
	// An exit on another node may itself have come of a kill here.
	if exit.Reason.Code == job.ReasonExit && s.spec.Group.OutOfMemory() {
		exit.Reason = s.outOfMemory()
	}
	return exit
}

// endedOnWarning lets the exit status stand, as Slurm does, unless the job has asked to go on.
func (s *supervisor) endedOnWarning(exit job.Reason) job.Reason {
	exit.Text += " on the warning of its time limit of " + job.FormatDuration(s.spec.Request.Time)
	if s.spec.Request.TimeoutRequeues > 0 {
		exit.Code = job.ReasonTimeout
	}
	return exit
}

// noteUse takes the kernel's sums for all the processes that this one has reaped.
func (s *supervisor) noteUse() {
	if s.state.StartedAt.IsZero() {
		return
	}
	cpu, peak := s.job.used()
	s.state.Used.CPU, s.state.Used.Peak = &cpu, ownPeakOf(peak)
}

// ownPeakOf gives nil for a peak that may not be the program's own. The kernel's figure includes the launch helper's memory.
// The helper is forked from this process, so it also includes this process's peak, which an earlier attempt may have raised.
func ownPeakOf(peak inventory.Bytes) *inventory.Bytes {
	const helperPeak = 48 * inventory.MiB
	if peak > helperPeak && peak > process.OwnPeak()*5/4 {
		return &peak
	}
	return nil
}

func (s *supervisor) save() {
	_ = s.record.WriteState(s.state) // Only the last state must reach the disk, and finish sees to that.
	s.publish(s.state)
}

// finish stays, holding the result in memory, for as long as the disk will not take it.
func (s *supervisor) finish() {
	err := s.record.WriteState(s.state)
	s.publish(s.state)
	for err != nil && !errors.Is(err, fs.ErrNotExist) {
		time.Sleep(time.Second)
		err = s.record.WriteState(s.state)
	}
}
