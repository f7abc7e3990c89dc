// Package hook runs an operator's commands. Job data reaches them in variables and on standard input,
// and no shell is involved.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Hook is a program with its arguments. One with none does nothing.
type Hook struct {
	Command []string
	Timeout time.Duration
}

// Failure says how a hook failed. Output is for the operator's log alone.
type Failure struct {
	Cause, Output string
}

func (f *Failure) Error() string { return f.Cause }

// Run gives the hook only the variables given and a PATH. At its time-out its whole process group is killed.
func (h Hook) Run(ctx context.Context, variables []string, input []byte) *Failure {
	if len(h.Command) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	var output tail
	command := exec.CommandContext(ctx, h.Command[0], h.Command[1:]...)
	command.Env = append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, variables...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = "/", bytes.NewReader(input), &output, &output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = 100 * time.Millisecond // A daemon that it started may keep its output open.
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &Failure{"it did not end within " + job.FormatDuration(max(h.Timeout, time.Second)), string(output)}
	default:
		return &Failure{err.Error(), strings.TrimSpace(string(output))}
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 2048
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(data), nil
}

// Variables describe a job to any hook.
func Variables(id job.ID, owner job.User, request *job.Request) []string {
	return []string{
		"TESSEL_JOB_ID=" + id.String(), "TESSEL_JOB_NAME=" + request.Name, "TESSEL_USER=" + owner.Name,
		fmt.Sprint("TESSEL_UID=", owner.UID), fmt.Sprint("TESSEL_GID=", owner.GID),
		"TESSEL_QUEUE=" + string(request.Queue), "TESSEL_ACCOUNT=" + request.Account,
	}
}

// Outcome gives the variables that say how a job ended. TESSEL_EXIT_CODE is empty if the code is unknown.
func Outcome(reason job.Reason, code *job.ExitCode) []string {
	status := ""
	if code != nil {
		status = fmt.Sprint(*code)
	}
	return []string{"TESSEL_REASON=" + string(reason.Code), "TESSEL_EXIT_CODE=" + status}
}
