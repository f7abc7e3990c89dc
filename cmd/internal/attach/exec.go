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
	l := newLocal(shell, &task.Task)
	signals, release := catchSignals()
	defer release()
	defer l.setRaw(false)
	n, err := l.openLine(func() (io.ReadWriteCloser, error) { return client.Exec(ctx, newTask(attempt), task.Node, false) }, false)
	if err != nil {
		return 0, err
	}
	defer n.Close()
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-ticks:
			// Until the node has answered, Ctrl-C must still end this process.
			if n.Answered() {
				l.setRaw(true)
				n.feed(l)
				ticks = nil
			}
		case caught := <-signals:
			which, _ := caught.(syscall.Signal)
			l.notice(which)
			if !n.pass(which) || which == syscall.SIGINT && !n.Answered() {
				return 0, Interrupted(which)
			}
		case err := <-l.unwritable:
			return 0, err
		case <-n.done:
			if err := l.lostOutput(); err != nil {
				return 0, err
			}
			return n.status()
		}
	}
}
