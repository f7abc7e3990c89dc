package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/terminal"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A task runner is the parent of one task, and holds its console. It is a process of its own, outside the job's
// fence, so that a job's tasks outlast the controller and the shim as its script does.

const (
	// taskListenerFD is the socket that a task runner inherits, beside helperFD.
	taskListenerFD = 3
	// hangUpGrace is how long a task has to go once its client has.
	hangUpGrace = 2 * time.Second
	// stopTimeout is how long a task runner waits to learn whether its client left because the whole job is stopping.
	stopTimeout = time.Second
)

func (r Record) taskSocket(id link.TaskID) string { return r.file("task-" + string(id)) }

func (r Record) hasTasks() bool {
	entries, _ := os.ReadDir(string(r))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), "task-") })
}

// DialTask connects to the runner of a task.
func (r Record) DialTask(id link.TaskID) (*net.UnixConn, error) { return socket.Dial(r.taskSocket(id)) }

// StartTaskRunner starts a task runner, which waits for its client to say what to run.
func (r Record) StartTaskRunner(id link.TaskID, helper Helper) error {
	listening, err := listenAt(r.taskSocket(id))
	if err != nil {
		return err
	}
	defer listening.Close()
	command := process.Self(process.RunTask, string(r), string(id))
	command.ExtraFiles, command.SysProcAttr = []*os.File{listening, helper.file}, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // Only to reap it: its client learns how it went.
	return nil
}

type taskRunner struct {
	record  Record
	helper  Helper
	session *terminal.Session
	// dropped fires when a connection ends, and jobEnded is closed when the supervisor has.
	dropped, jobEnded chan struct{}
	// early is a signal that overtook the setup.
	early job.Signal
}

// RunTask is the main function of a task runner process.
func RunTask(record Record, id link.TaskID) error {
	// The task is told to die with the thread that forked it, so that thread must last.
	runtime.LockOSThread()
	defer os.Remove(record.taskSocket(id))
	inherited := os.NewFile(taskListenerFD, "socket")
	listener, listenErr := net.FileListener(inherited)
	spec, err := record.Spec()
	if err := errors.Join(err, listenErr, inherited.Close()); err != nil {
		return err
	}
	if err := spec.Group.Unit.Enter(); err != nil {
		return err
	}
	k := &taskRunner{record: record, helper: Helper{os.NewFile(helperFD, "helper")}, session: terminal.New(), dropped: make(chan struct{}, 1), jobEnded: make(chan struct{})}
	go k.serve(listener)
	go k.watchJob()
	pid, err := k.start(spec)
	if errors.Is(err, terminal.ErrNoClient) {
		return nil
	}
	k.session.Begin()
	if err != nil {
		k.session.Send(console.Frame{Kind: console.KindErrors, Data: fmt.Appendf(nil, "tessel: %.1000s\n", job.Printable(err.Error()))})
		k.session.End()
		return nil
	}
	k.mind(pid, spec.Request.Grace)
	return nil
}

func (k *taskRunner) serve(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			_ = k.session.Serve(conn) // The client connects again, if it is to.
			select {
			case k.dropped <- struct{}{}:
			default:
			}
		}()
	}
}

func (k *taskRunner) watchJob() {
	if lock, err := k.record.lock(0); err == nil {
		_, _ = unix.Flock(int(lock.Fd()), unix.LOCK_UN), lock.Close()
	}
	close(k.jobEnded)
}

// start waits for the client's setup. A client whose first connection broke has some time to come back.
func (k *taskRunner) start(spec *Spec) (pid int, err error) {
	opened := make(chan error, 1)
	go func() { opened <- k.session.Open(spec.Owner) }()
	for patience := time.After(clientTimeout); ; {
		select {
		case err := <-opened:
			if err != nil {
				return 0, err
			}
			return k.startTask(spec)
		case which := <-k.session.Signals:
			if syscall.Signal(which) == syscall.SIGHUP {
				return 0, terminal.ErrNoClient
			}
			k.early = which
		case <-k.jobEnded:
			return 0, terminal.ErrNoClient
		case <-patience:
			return 0, terminal.ErrNoClient
		}
	}
}

// mind lasts until the task has ended, and its client has its status or will never come for it.
func (k *taskRunner) mind(pid int, grace time.Duration) {
	exited, delivered := make(chan struct{}), make(chan struct{})
	go func() {
		task := reap(pid, 0)
		k.record.addTaskTime(task.cpu)
		close(exited)
		k.awaitVerdict()
		k.session.Finish(byte(codeOf(task.status)))
		close(delivered)
	}()
	signal := func(which syscall.Signal) {
		if !closed(exited) {
			_ = syscall.Kill(-pid, which)
		}
	}
	if k.early != 0 {
		signal(syscall.Signal(k.early))
	}
	var terminate, kill <-chan time.Time
	hangUp := sync.OnceFunc(func() {
		if slices.ContainsFunc(process.Family(ownPID(), ""), isSaver) {
			k.session.Close()
			terminate = time.After(stopTimeout)
			return
		}
		k.session.HangUp()
		signal(syscall.SIGHUP)
		kill = time.After(hangUpGrace)
	})
	go k.dropOutputIfStuck(grace, delivered)
	for jobEnded := k.jobEnded; ; {
		select {
		case which := <-k.session.Signals:
			if syscall.Signal(which) == syscall.SIGHUP {
				hangUp()
			} else {
				signal(syscall.Signal(which))
			}
		case <-k.dropped:
		case <-jobEnded: // With no cgroup, the job's end misses a process that has cleared its environment.
			jobEnded = nil
			signal(syscall.SIGKILL)
		case <-terminate:
			if !k.jobIsStopping() { // Otherwise the supervisor sends it.
				signal(syscall.SIGTERM)
				kill = time.After(grace)
			}
		case <-kill:
			signal(syscall.SIGKILL)
		case <-delivered:
			return
		}
		if !k.session.Connected() && (!k.session.Setup.Task.Lasting || jobEnded == nil) {
			hangUp()
		}
	}
}

func (k *taskRunner) jobIsStopping() bool {
	state, err := k.record.State()
	return err == nil && state.Stopping.Code != ""
}

// dropOutputIfStuck gives up a stopping task's output when half its grace time has passed with no client to take
// that. The task could otherwise be blocked in a print until it is killed, with its work unsaved.
func (k *taskRunner) dropOutputIfStuck(grace time.Duration, done <-chan struct{}) {
	const every = 250 * time.Millisecond
	for fine := time.Now(); !closed(done); time.Sleep(every) {
		if k.session.Connected() || !k.jobIsStopping() {
			fine = time.Now()
		} else if time.Since(fine) > grace/2 {
			k.session.Close()
			return
		}
	}
}

// awaitVerdict delays the status of a task that was killed by its job's end, until the client can learn why the job
// ended. The record is deleted once the controller has stored that reason.
func (k *taskRunner) awaitVerdict() {
	for deadline := time.Now().Add(time.Second); closed(k.jobEnded) && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(string(k.record)); errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
