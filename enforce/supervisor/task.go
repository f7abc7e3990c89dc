package supervisor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// hangUpGrace is how long a task has to go once its client has.
	hangUpGrace = 2 * time.Second
	// stopTimeout is how long a task server waits to learn whether a client left because the whole job is stopping.
	stopTimeout = time.Second
)

// task is one process that a task server has started.
type task struct {
	*taskServer
	*client
	pid int
	// program is the name that it started with.
	program string
	// askedToEnd means that its process group has had SIGTERM.
	askedToEnd atomic.Bool
}

func (s *taskServer) runTask(c *client, early job.Signal) {
	// The task is told to die with the thread that forked it, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	select {
	case s.tasks <- struct{}{}:
		defer func() { <-s.tasks }()
	default:
		c.refuseTask(console.ErrFull)
		return
	}
	t := &task{taskServer: s, client: c}
	defer t.closePMI()
	err := t.start()
	c.Begin()
	if err != nil {
		c.refuseTask(err)
		return
	}
	t.mind(syscall.Signal(early))
}

func (c *client) refuseTask(cause error) {
	c.Send(console.Frame{Kind: console.KindErrors, Data: fmt.Appendf(nil, "tessel: %.1000s\n", job.Printable(cause.Error()))})
	c.End()
}

func (t *task) start() error {
	wanted := t.Setup.Task
	if wanted == nil || len(wanted.Args) == 0 && wanted.Connect == nil {
		return errors.New("the client named no command")
	}
	if terminal := t.Setup.Terminal; terminal != nil && terminal.Name != "" {
		wanted.Set = wanted.Set.With("TERM=" + terminal.Name)
	}
	state, err := t.record.State()
	if err == nil && state.Stopping.Code != "" {
		err = errors.New("the job is stopping, so no task can start in it")
	}
	if err := cmp.Or(err, wanted.Container.Check(), t.OpenStdio(t.spec.Owner)); err != nil {
		return err
	}
	var pmi *os.File
	if wanted.PMI {
		if pmi, err = t.openPMI(); err != nil {
			return err
		}
		defer pmi.Close()
	}
	at := state.facts()
	at.Step = t.portOfStep(wanted.Peers)
	pid, report, err := t.helper.start(t.spec.Group, t.Session, pmi, func() *launch.Order { return t.spec.taskOrder(at, wanted) })
	if err != nil {
		return err
	}
	if len(wanted.Args) > 0 {
		t.program = filepath.Base(string(wanted.Args[0]))
	}
	// The rest of the setup can be large, and is not needed again.
	t.pid, t.Setup.Task = pid, &console.Task{Lasting: wanted.Lasting, EndsLeftovers: wanted.EndsLeftovers}
	return report.Close()
}

// portOfStep gives 0 where the job's own will do. A port is kept for as long as the task server runs.
func (s *taskServer) portOfStep(peers *console.Peers) job.Port {
	if peers == nil || peers.FirstGPU <= 0 || peers.FirstGPU >= len(s.spec.Part().Devices) {
		return 0
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stepPorts[peers.FirstGPU] == 0 {
		s.stepPorts[peers.FirstGPU], _, _ = claimPort()
	}
	return s.stepPorts[peers.FirstGPU]
}

// mind lasts until the task has ended, and its client has its status or will never come for it.
func (t *task) mind(early syscall.Signal) {
	exited, delivered := make(chan struct{}), make(chan struct{})
	go func() {
		t.finish(exited)
		close(delivered)
	}()
	signal := func(which syscall.Signal) {
		if !closed(exited) {
			t.signalGroup(which)
		}
	}
	if early != 0 {
		signal(early)
	}
	var terminate, kill <-chan time.Time
	hangUp := sync.OnceFunc(func() {
		if !closed(exited) && t.hasSaver() {
			t.Close()
			terminate = time.After(stopTimeout)
			return
		}
		t.HangUp()
		signal(syscall.SIGHUP)
		kill = time.After(hangUpGrace)
	})
	go t.dropOutputIfStuck(delivered)
	if t.Setup.Shell && t.Setup.Terminal != nil {
		go t.endIdleShell(exited)
	}
	for jobEnded, gone := t.jobEnded, t.gone; ; {
		select {
		case which := <-t.Signals:
			if syscall.Signal(which) == syscall.SIGHUP {
				hangUp()
			} else {
				signal(syscall.Signal(which))
			}
		case <-gone:
			gone = nil
			hangUp()
		case <-t.dropped:
		case <-jobEnded: // With no cgroup, the job's end misses a process that has cleared its environment.
			jobEnded = nil
			signal(syscall.SIGKILL)
		case <-terminate:
			if !t.jobIsStopping() { // Otherwise the supervisor sends it.
				signal(syscall.SIGTERM)
				kill = time.After(t.spec.Request.Grace)
			}
		case <-kill:
			signal(syscall.SIGKILL)
		case <-delivered:
			return
		}
		if !t.Connected() && (!t.Setup.Task.Lasting || jobEnded == nil) {
			hangUp()
		}
	}
}

func (t *task) signalGroup(which syscall.Signal) {
	if which == syscall.SIGTERM {
		t.askedToEnd.Store(true)
	}
	if which != syscall.SIGKILL && slices.ContainsFunc(t.group(), process.IsRuntime) {
		process.Signal(t.group, which)
	} else {
		_ = syscall.Kill(-t.pid, which)
	}
}

// group gives the job's processes that are in the task's process group.
func (t *task) group() []inventory.PID {
	return slices.DeleteFunc(t.spec.Members(), func(pid inventory.PID) bool {
		group, _ := syscall.Getpgid(int(pid))
		return group != t.pid
	})
}

// session also has the groups that programs such as timeout make for themselves.
func (t *task) session() []inventory.PID {
	return slices.DeleteFunc(t.spec.Members(), func(pid inventory.PID) bool {
		session, _ := unix.Getsid(int(pid))
		return session != t.pid || !process.Alive(pid)
	})
}

// hasSaver looks in the task's session, and among its descendants.
func (t *task) hasSaver() bool {
	return slices.ContainsFunc(process.Family(inventory.PID(t.pid), ""), isSaver) || slices.ContainsFunc(t.session(), isSaver)
}

// finish waits for the task's end, and tells its client. It closes exited once no signal is to be sent any more.
func (t *task) finish(exited chan<- struct{}) {
	ended := reap(t.pid, 0)
	t.record.addTaskTime(ended.cpu)
	if t.Setup.Task.EndsLeftovers {
		t.endLeftovers()
	}
	close(exited)
	t.awaitVerdict()
	use := job.StepResult{Code: new(codeOf(ended.status)), CPUTime: &ended.cpu, Peak: ownPeakOf(ended.peak)}
	if ended.status.Signaled() {
		use.Signal = job.Signal(ended.status.Signal())
	}
	if t.jobIsStopping() {
		use.Stopped = job.ReasonCancelled
	}
	text, _ := json.Marshal(use) // It holds only numbers and a word.
	t.Send(console.Frame{Kind: console.KindUse, Data: text})
	t.Finish(byte(*use.Code))
}

// endLeftovers treats what is left of the task's session as a job's leftovers are treated.
func (t *task) endLeftovers() {
	goneWithin := func(patience time.Duration) bool {
		for deadline := time.Now().Add(patience); len(t.session()) > 0; time.Sleep(pollEvery) {
			if time.Now().After(deadline) {
				return false
			}
		}
		return true
	}
	if goneWithin(leftoverTimeout) || t.jobIsStopping() { // The supervisor then sees to them.
		return
	}
	grace := t.spec.Request.Grace
	if !t.hasSaver() {
		grace = min(grace, leftoverGrace)
	}
	if !t.askedToEnd.Load() {
		process.Signal(t.session, syscall.SIGTERM)
	}
	if !goneWithin(grace) {
		process.Signal(t.session, syscall.SIGKILL)
		goneWithin(killTimeout)
	}
}

func (s *taskServer) jobIsStopping() bool { return s.record.isStopping() }

func (r Record) isStopping() bool {
	state, err := r.State()
	return err == nil && state.Stopping.Code != ""
}

// dropOutputIfStuck gives up a stopping task's output when half its grace time has passed with no client to take
// that. The task could otherwise be blocked in a print until it is killed, with its work unsaved.
func (t *task) dropOutputIfStuck(done <-chan struct{}) {
	const every = 250 * time.Millisecond
	for fine := time.Now(); !closed(done); time.Sleep(every) {
		if t.Connected() || !t.jobIsStopping() {
			fine = time.Now()
		} else if time.Since(fine) > t.spec.Request.Grace/2 {
			t.Close()
			return
		}
	}
}

// endIdleShell sends SIGHUP to an interactive shell once its job is stopping. It ignores SIGTERM, and would hold the GPUs
// for the whole grace time. It passes SIGHUP on, so that waits until no program that it started could be saving.
func (t *task) endIdleShell(exited <-chan struct{}) {
	const every = 250 * time.Millisecond
	for ; !closed(exited); time.Sleep(every) {
		if !t.jobIsStopping() || len(t.session()) != 1 {
			continue
		}
		if _, name := process.Identity(inventory.PID(t.pid)); name == t.program { // Otherwise the shell has become another program.
			t.signalGroup(syscall.SIGHUP)
			return
		}
	}
}

// awaitVerdict delays the status of a task that was killed by its job's end, until the client can learn why the job
// ended. The record is deleted once the controller has stored that reason.
func (t *task) awaitVerdict() {
	for deadline := time.Now().Add(time.Second); closed(t.jobEnded) && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(string(t.record)); errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

// addTaskTime may fail, as on a full disk. The samples that the shim took then stand.
func (r Record) addTaskTime(used time.Duration) {
	if file, err := os.OpenFile(r.file("times"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = fmt.Fprintln(file, used.Nanoseconds())
		_ = file.Close()
	}
}

// TaskTime is the CPU time of the tasks that have ended, which are not the supervisor's children.
func (r Record) TaskTime() (total time.Duration) {
	text, _ := os.ReadFile(r.file("times")) // Most jobs have none.
	for line := range strings.FieldsSeq(string(text)) {
		used, _ := strconv.ParseInt(line, 10, 64)
		total += time.Duration(used)
	}
	return total
}
