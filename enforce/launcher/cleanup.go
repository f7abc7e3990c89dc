package launcher

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// cleanPatience is how long a job's end is held back for its GPUs to come clean. After it the job
// ends, and the GPUs stay out of service until they do.
const cleanPatience = 5 * time.Second

// settle cleans up after an attempt, reports its end, and deletes its record once that is stored.
func (l *Launcher) settle(a *attempt, spec *supervisor.Spec, state supervisor.State) {
	if state.FenceFailed {
		if err := l.proveFence(); err != nil {
			l.takeOutOfService("it cannot fence jobs: "+err.Error(), 0)
		}
	}
	if state.Grant.Limit == job.LimitCapped {
		_ = l.Driver.CapMemory(a.devices[0].GPU, spec.Group.UnifiedPath(), 0) // At worst the driver keeps a stale entry.
	}
	reported := false
	report := func() {
		state.Exit = l.blame(a, *state.Exit)
		var pinned bool
		l.with(a.id, func(a *attempt) { pinned, a.cores = len(a.cores) > 0, nil })
		if pinned {
			l.confineUnpinned()
		}
		if state.Used.CPU != nil {
			state.Used.CPU = new(*state.Used.CPU + a.record.TaskTime())
			l.tellReadings([]link.Reading{{Attempt: a.id, End: state.Exit.At, Measured: state.Used}})
		}
		l.tell(a, state.Progress)
		close(a.settled)
		reported = true
	}
	for began := time.Now(); spec != nil; {
		err := l.clean(a, spec)
		if err == nil {
			break
		}
		waited := time.Since(began)
		if waited > cleanPatience && !reported {
			l.Log.Warn("a job will not go", zap.Stringer("attempt", a.id), zap.Error(err))
			l.change(func() { a.unclean = fmt.Sprintf("job %s has ended, but %v", a.id.Job, err) })
			report()
		}
		time.Sleep(min(time.Millisecond+waited/4, time.Second))
	}
	l.with(a.id, func(a *attempt) { a.gone = true })
	close(a.cleaned)
	if state.Exit.Reason.Code == job.ReasonOutOfMemory { // The next job must not meet what this one left.
		l.measureStranded()
	}
	if spec != nil {
		state.Exit = l.blame(a, *state.Exit)
		if !reported {
			l.blameMachine(a, &state)
		}
		if err := l.helper.WriteLastLine(spec, &state); err != nil {
			l.Log.Info("a job's output does not say why it was stopped", zap.Stringer("attempt", a.id), zap.String("cause", err.Error()))
		}
		l.epilog(&spec.Start, &state.Progress)
	}
	if reported {
		l.change(func() { a.unclean = "" })
	} else {
		report()
	}
	if err := removeScratch(spec); err != nil {
		l.Log.Warn("cannot delete a job's temporary folders", zap.Stringer("attempt", a.id), zap.Error(err))
	}
	<-a.forgotten
	if err := l.Folder.delete(a.id); err != nil {
		l.Log.Warn("cannot delete a record", zap.Error(err))
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.attempts, a.id)
}

// blame puts a failure down to a GPU that broke, since its job often crashes before the fault is seen.
func (l *Launcher) blame(a *attempt, exit job.Exit) *job.Exit {
	for _, device := range a.devices {
		if fault := l.keeper.Fault(device.GPU); fault.Code != "" && exit.Reason.Code == job.ReasonExit && !exit.Succeeded() {
			exit.Reason = fault
		}
	}
	return &exit
}

// clean succeeds only if the job has no process left, in its cgroup or on its GPUs.
func (l *Launcher) clean(a *attempt, spec *supervisor.Spec) error {
	if err := sweep(spec); err != nil {
		return err
	}
	for _, gpu := range gpusOf(spec.Part()) {
		listed, err := l.keeper.Listed(gpu)
		if err != nil {
			return fmt.Errorf("it is not known whether its GPU is free: %w", err)
		}
		// The job's processes are all dead by now, so a living one is someone else's.
		for _, pid := range listed {
			if !process.Alive(pid) && !slices.Contains(a.before, pid) {
				return fmt.Errorf("the driver still lists its process %d", pid)
			}
		}
	}
	return nil
}

// sweep kills what is left of a job, and succeeds once nothing is.
func sweep(spec *supervisor.Spec) error {
	if spec.Group.Exists() && spec.Group.Remove() == nil {
		return nil
	}
	members := spec.Members()
	if spec.Group.Exists() {
		spec.Group.Kill()
	} else if len(members) > 0 {
		process.Signal(spec.Members, syscall.SIGKILL)
	}
	if len(members) == 0 {
		return spec.Group.Remove()
	}
	return fmt.Errorf("its process %d will not die", members[0])
}

func (f Folder) record(id job.AttemptID) supervisor.Record {
	return supervisor.Record(f.path("attempts", id.String()))
}

// delete moves the record aside first, so that half of one is never taken for an attempt.
func (f Folder) delete(id job.AttemptID) error {
	record, aside := string(f.record(id)), f.path("attempts", ".old-"+id.String())
	err := errors.Join(os.RemoveAll(f.script(id)), os.RemoveAll(f.nodeFile(id)))
	if isSelfTest(id) {
		err = errors.Join(err, os.RemoveAll(f.selfTestOutput(id)))
	}
	if os.Rename(record, aside) == nil {
		record = aside
	}
	return errors.Join(err, os.RemoveAll(record))
}
