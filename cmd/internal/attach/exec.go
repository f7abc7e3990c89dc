package attach

import (
	"cmp"
	"context"
	"io"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// Exec runs one task on this terminal, or these pipes, and gives its status. It ends the step, which may be nil.
func (t Target) Exec(ctx context.Context, within *Step, task *Task, shell bool) (job.ExitCode, error) {
	l := newLocalStdio(shell, &task.Task)
	signals, release := catchSignals()
	defer release()
	defer l.setRaw(false)
	s, err := l.openStream(func() (io.ReadWriteCloser, error) { return t.dial(ctx, newTaskID(), task.Node, false) }, false)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	var controls <-chan step.Control
	if within != nil {
		controls = within.controls
	}
	var stopped job.ReasonCode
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
		case control, open := <-controls:
			if !open {
				controls = nil
				continue
			}
			if control.Signal == 0 { // A shell ends only on this.
				control.Signal, stopped = job.Signal(syscall.SIGHUP), job.ReasonCancelled
			}
			s.Send(console.Frame{Kind: console.KindSignal, Data: []byte{byte(control.Signal)}})
		case err := <-l.writeErrors:
			return 0, err
		case <-s.done:
			if err := l.outputError(); err != nil {
				return 0, err
			}
			if within != nil {
				s.use.Stopped = cmp.Or(stopped, s.use.Stopped)
				within.End(s.use)
			}
			return s.status()
		}
	}
}
