package attach

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Task is a process to start inside a running job's fence.
type Task struct {
	console.Task
	// Node is empty for the job's first node.
	Node inventory.NodeName

	// The remaining fields are used only by Tasks. Label begins each line of output.
	Label          string
	Output, Errors *os.File
	TakesInput     bool
}

func newTask(attempt job.AttemptID) link.Task {
	return link.Task{Attempt: attempt, ID: link.TaskID(rand.Text())}
}

// Tasks run side by side, on pipes. They outlast the controller and the shims, and lose no output meanwhile.
type Tasks struct {
	Client  *api.Client
	Attempt job.AttemptID
	List    []Task
	// Inside means that this process is itself part of the job.
	Inside bool
	// KillOnFailure ends the others when one fails. Their statuses then do not count.
	KillOnFailure bool
	// Failed is told of each task that fails, by its place in List, with its status or why there is none.
	Failed func(task int, code job.ExitCode, err error)

	streams []*stream
}

const (
	// statusLost is the exit code of a task that could not be started, or was lost.
	statusLost job.ExitCode = 125
	// killAfter is how long the others have between SIGTERM and SIGKILL.
	killAfter = 10 * time.Second
)

// Run gives the highest status.
func (t *Tasks) Run(ctx context.Context) (highest job.ExitCode, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if t.Inside {
		process.BecomeRelay()
	}
	signals, release := catchSignals()
	defer release()
	l, ended := newLocalStdio(false, nil), make(chan int, len(t.List))
	if err := t.open(ctx, l, ended); err != nil {
		return 0, err
	}
	go t.forwardInput(l.input)
	var kill <-chan time.Time
	var interrupted time.Time
	for left := len(t.List); left > 0; {
		select {
		case i := <-ended:
			left--
			code, err := t.streams[i].status()
			if err != nil {
				code = statusLost
			}
			if code == 0 || kill != nil {
				continue
			}
			t.Failed(i, code, err)
			highest = max(highest, code)
			if t.KillOnFailure {
				t.signal(syscall.SIGTERM)
				kill = time.After(killAfter)
			}
		case <-kill:
			t.signal(syscall.SIGKILL)
		case caught := <-signals:
			switch sig, _ := caught.(syscall.Signal); {
			case sig == syscall.SIGWINCH || sig == syscall.SIGCONT:
			case sig == syscall.SIGHUP, sig == syscall.SIGINT && time.Since(interrupted) < time.Second,
				(sig == syscall.SIGINT || sig == syscall.SIGTERM) && !t.reachable():
				return 0, Interrupted(sig)
			default:
				t.signal(sig)
				if sig == syscall.SIGINT {
					interrupted = time.Now()
				}
			}
		case err := <-l.writeErrors:
			return 0, err
		}
	}
	return highest, l.outputError()
}

func (t *Tasks) open(ctx context.Context, l *localStdio, ended chan<- int) error {
	var writing sync.Mutex
	for i := range t.List {
		task, id := &t.List[i], newTask(t.Attempt)
		task.Lasting = true
		output := &LineWriter{To: task.Output, Label: task.Label, Writing: &writing}
		errs := &LineWriter{To: task.Errors, Label: task.Label, Writing: &writing}
		dial := func(s *stream) (io.ReadWriteCloser, error) { return t.Client.Exec(ctx, id, task.Node, s.Answered()) }
		to := route{console.Setup{Task: &task.Task}, dial, t.worthRetrying, task.Output, task.Errors}
		if task.Label != "" || t.sharesAFile(i) {
			to.output, to.errors = output, errs
		}
		s, err := l.connect(to)
		if err != nil {
			return err
		}
		t.streams = append(t.streams, s)
		go func() {
			<-s.done
			l.recordWriteError(errors.Join(output.Flush(), errs.Flush()))
			ended <- i
		}()
	}
	return nil
}

func (t *Tasks) sharesAFile(task int) bool {
	own := &t.List[task]
	for i := range t.List {
		if i != task && (t.List[i].Output == own.Output || t.List[i].Errors == own.Errors) {
			return true
		}
	}
	return false
}

// worthRetrying makes a client inside the job wait for the daemons to return. A client outside fails at once if its
// task has not started.
func (t *Tasks) worthRetrying(s *stream, err error) bool {
	unreachable := errors.Is(err, api.ErrUnreachable) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return unreachable && (t.Inside || s.Answered())
}

func (t *Tasks) reachable() bool {
	for _, s := range t.streams {
		select {
		case <-s.done:
		default:
			if !s.Connected() || !s.Answered() {
				return false
			}
		}
	}
	return true
}

func (t *Tasks) signal(sig syscall.Signal) {
	for _, s := range t.streams {
		s.Send(console.Frame{Kind: console.KindSignal, Data: []byte{byte(sig)}})
	}
}

// forwardInput copies all of the input to each task that takes input, at the pace of the slowest task.
func (t *Tasks) forwardInput(input func() <-chan []byte) {
	var receivers []*stream
	for i, s := range t.streams {
		<-s.setupSent
		if t.List[i].TakesInput {
			receivers = append(receivers, s)
		} else {
			s.Send(console.Frame{Kind: console.KindInputEnd})
		}
	}
	if len(receivers) == 0 {
		return
	}
	for data := range input() {
		for _, s := range receivers {
			s.Send(console.Frame{Kind: console.KindInput, Data: data})
		}
	}
	for _, s := range receivers {
		go s.Send(console.Frame{Kind: console.KindInputEnd})
	}
}
