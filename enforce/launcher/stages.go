package launcher

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// stage is one step of a launch, with its own clean-up. Any of its functions may be nil.
//
// A stage whose setUp failed is cleaned up too, so its clean-up must cope with half the work. A new shim cleans up
// after the attempts of the one before, so whatever a clean-up needs must be in the launch's spec or state.
type stage struct {
	// activity is shown to users while setUp is slow.
	activity string
	// setUp gives nil to go on, or the end of the attempt.
	setUp func(*launch) *job.Exit
	// tearDown comes before the attempt's end is reported, and so before its GPUs go to another job.
	tearDown func(*launch)
	// release comes after that report, and is for what may be slow.
	release func(*launch)
}

// stages are set up in this order, and cleaned up in the reverse.
func stages() []stage {
	return []stage{
		{activity: "its GPUs are being prepared", setUp: prepareDevices},
		{activity: "the prolog is running", setUp: runProlog, tearDown: runEpilog},
		{setUp: makeSpec, tearDown: releaseCores},
		// The record comes before all else that a crash could leave behind, so that none of that is unknown.
		{setUp: createRecord, release: deleteRecord},
		{setUp: writeFiles, release: removeFiles},
		{tearDown: explainEnd},
		{activity: "its snapshot is being copied", setUp: joinWorkingCopy, tearDown: leaveWorkingCopy},
		{setUp: buildFence, tearDown: emptyFence},
		{setUp: grantDevices, tearDown: liftMemoryCap},
		{setUp: startSupervisor},
	}
}

// launch is an attempt on its way through the stages. One goroutine has it.
type launch struct {
	node *Launcher
	*attempt
	start *link.Start
	// scriptSize is the room that the attempt needs on the node's disk.
	scriptSize inventory.Bytes
	// gpus are the attempt's devices in PCI order, as CUDA will number them. Only setUp may use them.
	gpus  []cards.Access
	spec  *supervisor.Spec
	state supervisor.State
	// reported means that its end has been passed on.
	reported bool
	// neverRan means that an earlier shim stopped during its launch.
	neverRan bool
}

func (l *launch) run() {
	all := stages()
	for i, next := range all {
		if exit := l.setUp(next); exit != nil {
			l.state.Exit = exit
			l.cleanUp(all[:i+1])
			return
		}
	}
	l.followToEnd()
}

func (l *launch) setUp(next stage) *job.Exit {
	if next.setUp == nil {
		return nil
	}
	if next.activity != "" {
		defer l.reportIfSlow(next.activity)()
	}
	return next.setUp(l)
}

// reportIfSlow says what a launch waits for, unless done is called soon. Nothing is said after done has returned.
func (l *launch) reportIfSlow(activity string) (done func()) {
	const slow = 2 * time.Second
	sent := make(chan struct{})
	timer := time.AfterFunc(slow, func() {
		l.node.reportProgress(l.attempt, link.Progress{Delay: activity})
		close(sent)
	})
	return func() {
		if !timer.Stop() {
			<-sent
		}
	}
}

// followToEnd is for an attempt that has a supervisor, also one that an earlier shim started.
func (l *launch) followToEnd() {
	l.state = l.node.follow(l.attempt, l.spec)
	l.cleanUp(stages())
}

// cleanUp undoes the stages that were begun, in reverse order, and reports the attempt's end between tearDown and release.
func (l *launch) cleanUp(begun []stage) {
	for _, one := range slices.Backward(begun) {
		if one.tearDown != nil {
			one.tearDown(l)
		}
	}
	l.markGone()
	if !l.reported {
		l.report()
	} else if !l.neverRan {
		l.node.updateNode(func() { l.cleanupProblem = "" })
	}
	for _, one := range slices.Backward(begun) {
		if one.release != nil {
			one.release(l)
		}
	}
	<-l.forgotten
	l.node.mutex.Lock()
	defer l.node.mutex.Unlock()
	delete(l.node.attempts, l.id)
}

// markGone says that no process of the attempt is left. It may be called twice.
func (l *launch) markGone() {
	l.node.mutex.Lock()
	defer l.node.mutex.Unlock()
	if !l.gone {
		l.gone = true
		close(l.cleaned)
	}
}

// report passes on the attempt's end, with the last of its usage.
func (l *launch) report() {
	blameBrokenGPU(l)
	l.node.reportSteps(l.attempt)
	if used := &l.state.Used; used.CPU != nil {
		used.CPU = new(*used.CPU + l.record.TaskTime())
		l.node.reportReadings([]link.UsageSample{{Attempt: l.id, End: l.state.Exit.At, Measured: *used}})
	}
	l.node.reportProgress(l.attempt, l.state.Progress)
	close(l.endReported)
	l.reported = true
}
