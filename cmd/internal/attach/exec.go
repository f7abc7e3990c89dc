package attach

import (
	"context"
	"io"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Exec runs one task on this terminal, or these pipes, and gives its status.
func Exec(ctx context.Context, client *api.Client, attempt job.AttemptID, task *Task, shell bool) (job.ExitCode, error) {
	l := newLocalStdio(shell, &task.Task)
	signals, release := catchSignals()
	defer release()
	defer l.setRaw(false)
	s, err := l.openStream(func() (io.ReadWriteCloser, error) { return client.Exec(ctx, newTask(attempt), task.Node, false) }, false)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-ticks:
			// Until the node has answered, Ctrl-C must still end this process.
			if s.Answered() {
				l.setRaw(true)
				s.forwardInput(l)
				ticks = nil
			}
		case caught := <-signals:
			sig, _ := caught.(syscall.Signal)
			l.restoreRawMode(sig)
			if !s.forwardSignal(sig) || sig == syscall.SIGINT && !s.Answered() {
				return 0, Interrupted(sig)
			}
		case err := <-l.writeErrors:
			return 0, err
		case <-s.done:
			if err := l.outputError(); err != nil {
				return 0, err
			}
			return s.status()
		}
	}
}
