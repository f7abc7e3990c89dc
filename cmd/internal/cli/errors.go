package cli

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Exit statuses.
const (
	StatusDone = iota
	StatusFailed
	StatusRefused
)

// UsageError is the caller's mistake.
type UsageError struct{ Cause error }

func (e UsageError) Error() string { return e.Cause.Error() }
func (e UsageError) Unwrap() error { return e.Cause }

// Usagef makes a UsageError.
func Usagef(format string, values ...any) error {
	return UsageError{Cause: fmt.Errorf(format, values...)}
}

// QuietExit ends a command that has said all that it has to.
type QuietExit int

func (e QuietExit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// The statuses of run and exec that are not the job's own, as timeout and the shells have them.
const (
	statusTimeout    = 124
	statusOwnFailure = 125
	statusCannotRun  = 126
	statusNoCommand  = 127
	StatusSignal     = 128
)

// StatusError has a message, and an exit status of its own.
type StatusError struct {
	Cause  error
	Status int
}

func (e StatusError) Error() string { return e.Cause.Error() }
func (e StatusError) Unwrap() error { return e.Cause }

// OwnFailure keeps Tessel's failures apart from the job's status.
func OwnFailure(err error) error {
	if signal, interrupted := errors.AsType[attach.Interrupted](err); interrupted {
		return QuietExit(StatusSignal + int(signal))
	}
	if err == nil || errors.Is(err, api.ErrRefused) || errors.As(err, new(UsageError)) {
		return err
	}
	return StatusError{Cause: err, Status: statusOwnFailure}
}

// StatusOf gives the exit status that stands for how a job ended.
func StatusOf(j *job.View) int {
	switch last := j.Last(); {
	case j.State == job.Succeeded:
		return StatusDone
	case j.Members != nil:
		return StatusFailed
	case j.Reason.Code == job.ReasonTimeout:
		return statusTimeout
	case last != nil && last.Exit.Code != nil && *last.Exit.Code != 0:
		return int(*last.Exit.Code)
	case j.Reason.Code == job.ReasonLaunchFailed && strings.HasPrefix(strings.TrimPrefix(j.Reason.Text, fmt.Sprintf("on node %s: ", j.Reason.Node)), "cannot run "):
		if strings.HasSuffix(j.Reason.Text, syscall.EACCES.Error()) {
			return statusCannotRun
		}
		return statusNoCommand
	}
	return statusOwnFailure
}
