package launcher

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// cleanTimeout is how long a job's end is held back for its GPUs to come clean. After it the job
// ends, and the GPUs stay out of service until they do.
const cleanTimeout = 5 * time.Second

func buildFence(l *launch) *job.Exit {
	grant := cards.Grant{Cards: l.gpus, Driver: len(l.gpus) > 0, Owner: &l.spec.Owner.UID}
	if err := l.node.fence.Enclose(&l.spec.Enclosure, l.spec.Limits, l.spec.Booking, grant); err != nil {
		l.state.FenceFailed = true
		return exitNow(job.ReasonLaunchFailed, "cannot fence the job: "+err.Error())
	}
	return nil
}

// emptyFence returns only when nothing of the job is left, however long that takes.
func emptyFence(l *launch) {
	if l.state.FenceFailed {
		if err := l.node.fence.Prove(); err != nil {
			l.node.takeOutOfService("it cannot fence jobs: "+err.Error(), 0)
		}
	}
	began := time.Now()
	for err := removeProcesses(l); err != nil; err = removeProcesses(l) {
		waited := time.Since(began)
		if waited > cleanTimeout && !l.reported {
			l.node.Log.Warn("a job will not go", zap.Stringer("attempt", l.id), zap.Error(err))
			l.node.updateNode(func() { l.cleanupProblem = fmt.Sprintf("job %s has ended, but %v", l.id.Job, err) })
			releaseCores(l)
			l.report()
		}
		time.Sleep(min(time.Millisecond+waited/4, time.Second))
	}
	l.markGone()
	if l.state.Exit.Reason.Code == job.ReasonOutOfMemory { // Files that this job left in memory must be deducted before the next job is placed.
		l.node.measureStranded()
	}
}

// removeProcesses succeeds only if the job has no process left, in its cgroup or on its GPUs.
func removeProcesses(l *launch) error {
	if err := killRemaining(l.spec); err != nil || l.neverRan {
		return err
	}
	for _, device := range l.devices {
		listed, err := l.node.gpuManager.Listed(device.GPU)
		if err != nil {
			return fmt.Errorf("it is not known whether its GPU is free: %w", err)
		}
		// The job's processes are all dead by now, so a living one is someone else's.
		for _, pid := range listed {
			if !process.Alive(pid) && !slices.Contains(l.earlierPIDs, pid) {
				return fmt.Errorf("the driver still lists its process %d", pid)
			}
		}
	}
	return nil
}

// killRemaining kills what is left of a job, and succeeds once nothing is.
func killRemaining(spec *supervisor.Spec) error {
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
