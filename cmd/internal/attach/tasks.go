package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/pmi"
	"github.com/tessel-scheduler/tessel/scheduler/step"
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

// Tasks run side by side, on pipes. They outlast the controller and the shims, and lose no output meanwhile.
type Tasks struct {
	Target
	List []Task
	// Step is what they run in, or nil. Run ends it.
	Step *Step
	// KillOnFailure ends the others when one fails. Their statuses then do not count.
	KillOnFailure bool
	// Unless they are 0, Limit is how long the tasks may run, and Wait how long the others may once one has ended.
	Limit, Wait time.Duration
	// PMI names the step to an MPI program. It is empty if the tasks get no such service.
	PMI string
	// Failed is told of each task that fails, by its place in List, with its status or why there is none.
	Failed func(task int, code job.ExitCode, err error)
	// Stopping is told why the tasks are being ended.
	Stopping func(why string)

	streams []*stream
	pmi     *pmi.Server
	aborts  chan abort
	// reads is closed once a task has begun to read its input.
	reads  chan struct{}
	result job.StepResult
	// kill fires when tasks that were told to end have had their time. It is nil until they are told.
	kill <-chan time.Time
}

// abort is a rank's wish to end the whole step.
type abort struct {
	why  string
	code job.ExitCode
}

const (
	// statusLost is the exit code of a task that could not be started, or was lost.
	statusLost job.ExitCode = 125
	// killAfter is how long the others have between SIGTERM and SIGKILL, when one has failed.
	killAfter = 10 * time.Second
)

// Run gives the highest status.
func (t *Tasks) Run(ctx context.Context) (job.ExitCode, error) {
	if t.Inside {
		process.BecomeRelay()
	}
	signals, release := catchSignals()
	defer release()
	l, ended := newLocalStdio(false, nil), make(chan int, len(t.List))
	t.result.Code = new(job.ExitCode(0))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.open(ctx, l, ended); err != nil {
		return 0, err
	}
	go t.forwardInput(l.input)
	if err := t.attend(l, signals, ended); err != nil {
		return 0, err // The step's keeper sees this process go, and waits for its tasks.
	}
	if t.Step != nil {
		t.Step.End(t.result)
	}
	return *t.result.Code, l.outputError()
}

// attend lasts until all tasks have ended.
func (t *Tasks) attend(l *localStdio, signals <-chan os.Signal, ended <-chan int) error {
	var limit, waited <-chan time.Time
	var controls <-chan step.Control
	var interrupted time.Time
	grace := killAfter
	if t.Step != nil {
		controls, grace = t.Step.controls, t.Step.Grace
	}
	if t.Limit > 0 {
		limit = time.After(t.Limit)
	}
	for left := len(t.List); left > 0; {
		select {
		case i := <-ended:
			left--
			t.noteEnd(i)
			if t.Wait > 0 && waited == nil {
				waited = time.After(t.Wait)
			}
		case <-waited:
			t.stop(fmt.Sprintf("the first task ended %s ago", job.FormatDuration(t.Wait)), killAfter)
		case <-limit:
			t.result.Stopped = job.ReasonTimeout
			t.stop("it has reached its time limit", grace)
		case control, open := <-controls:
			switch {
			case !open:
				controls = nil
			case control.Signal != 0:
				t.signal(syscall.Signal(control.Signal))
			default:
				t.result.Stopped = job.ReasonCancelled
				t.stop("it was cancelled", grace)
			}
		case wish := <-t.aborts:
			if t.kill == nil {
				t.result.Code, t.KillOnFailure = new(max(*t.result.Code, wish.code)), true
			}
			t.stop(wish.why, killAfter)
		case <-t.kill:
			t.signal(syscall.SIGKILL)
		case caught := <-signals:
			switch sig, _ := caught.(syscall.Signal); {
			case sig == syscall.SIGWINCH || sig == syscall.SIGCONT:
			case sig == syscall.SIGHUP, sig == syscall.SIGINT && time.Since(interrupted) < time.Second,
				(sig == syscall.SIGINT || sig == syscall.SIGTERM) && !t.reachable():
				return Interrupted(sig)
			default:
				t.signal(sig)
				if sig == syscall.SIGINT {
					interrupted = time.Now()
				}
			}
		case err := <-l.writeErrors:
			return err
		}
	}
	return nil
}

// stop does nothing if the tasks have been told to end already. An empty reason is not passed on.
func (t *Tasks) stop(why string, grace time.Duration) {
	if t.kill != nil {
		return
	}
	if why != "" {
		t.Stopping(why)
	}
	t.signal(syscall.SIGTERM)
	t.kill = time.After(grace)
}

// noteEnd adds a task to the result.
func (t *Tasks) noteEnd(task int) {
	code, err := t.streams[task].status()
	if err != nil {
		code = statusLost
	}
	use, result := t.streams[task].use, &t.result
	result.Stopped = cmp.Or(result.Stopped, use.Stopped)
	if use.CPUTime != nil {
		result.CPUTime = new(*use.CPUTime + *cmp.Or(result.CPUTime, new(time.Duration)))
	}
	if use.Peak != nil {
		result.Peak = new(max(*use.Peak, *cmp.Or(result.Peak, use.Peak)))
	}
	if t.pmi != nil {
		t.pmi.Leave(task)
	}
	if code == 0 || t.kill != nil && t.KillOnFailure && *result.Code != 0 {
		return
	}
	t.Failed(task, code, err)
	if code > *result.Code {
		result.Code, result.Signal = &code, use.Signal
	}
	if t.KillOnFailure {
		t.stop("", killAfter)
	}
}

func (t *Tasks) open(ctx context.Context, l *localStdio, ended chan<- int) error {
	var writing sync.Mutex
	t.reads = make(chan struct{})
	tookInput := sync.OnceFunc(func() { close(t.reads) })
	if t.PMI != "" {
		t.startPMI()
	}
	for i := range t.List {
		task, id := &t.List[i], newTaskID()
		task.Lasting, task.PMI = true, t.pmi != nil
		output := &LineWriter{To: task.Output, Label: task.Label, Writing: &writing}
		errs := &LineWriter{To: task.Errors, Label: task.Label, Writing: &writing}
		to := t.routeTo(ctx, id, task.Node, console.Setup{Task: &task.Task})
		to.output, to.errors, to.tookInput = task.Output, task.Errors, tookInput
		if task.Label != "" || t.sharesAFile(i) {
			to.output, to.errors = output, errs
		}
		if task.PMI {
			to.wantsPMI = func() { t.servePMI(ctx, i, id) }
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

func (t *Tasks) startPMI() {
	nodeOf, places := make([]int, len(t.List)), map[inventory.NodeName]int{}
	for rank, task := range t.List {
		if _, seen := places[task.Node]; !seen {
			places[task.Node] = len(places)
		}
		nodeOf[rank] = places[task.Node]
	}
	t.aborts = make(chan abort, 2*len(t.List))
	t.pmi = pmi.NewServer(t.PMI, nodeOf, func(why string, code int) {
		select {
		case t.aborts <- abort{why, job.ExitCode(uint8(code))}:
		default: // Only the first counts.
		}
	})
}

func (t *Tasks) servePMI(ctx context.Context, rank int, id link.TaskID) {
	socket, err := t.converse(ctx, t.List[rank].Node, console.Setup{PMIOf: id}, console.KindInput)
	if err == nil {
		defer socket.stream.Close()
		err = t.pmi.Serve(rank, socket)
	}
	if err != nil && !errors.Is(err, console.ErrClosed) {
		t.aborts <- abort{fmt.Sprintf("rank %d: %v", rank, err), statusLost}
	}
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
	if t.Step != nil {
		t.awaitReader(receivers)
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

// awaitReader leaves the input alone until a task reads it, since it may be that of a loop which starts a step for each line.
func (t *Tasks) awaitReader(receivers []*stream) {
	first := peekInput()
	if len(first) == 0 {
		return
	}
	for _, s := range receivers {
		s.Send(console.Frame{Kind: console.KindInputOffer, Data: first})
	}
	<-t.reads
	_, _ = os.Stdin.Read(make([]byte, len(first))) // The tasks have it already.
}
