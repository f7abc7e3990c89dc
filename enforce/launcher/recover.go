package launcher

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// recoverTimeout is how long the first report waits for the results of jobs that have ended.
const recoverTimeout = 2 * time.Second

func (f Folder) records() (records []supervisor.Record) {
	entries, _ := os.ReadDir(f.path("attempts"))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			records = append(records, supervisor.Record(f.path("attempts", entry.Name())))
		}
	}
	return records
}

// Jobs lists the jobs that the node has a record of, and whether each still runs. It needs no shim.
func (f Folder) Jobs() map[job.ID]bool {
	jobs := map[job.ID]bool{}
	for _, record := range f.records() {
		if spec, err := record.Spec(); err == nil && !isSelfTest(spec.Attempt) {
			jobs[spec.Attempt.Job] = record.Supervised() || len(spec.Members()) > 0
		}
	}
	return jobs
}

// recover takes over what an earlier shim left. It gives the attempts that have ended meanwhile.
func (l *Launcher) recover() (finished []*attempt, err error) {
	leftovers, _ := filepath.Glob(l.Folder.path("attempts", ".old-*"))
	for _, path := range leftovers {
		_ = os.RemoveAll(path) // A leftover that cannot be removed does no harm.
	}
	for _, record := range l.Folder.records() {
		spec, err := record.Spec()
		supervised := record.Supervised()
		state, stateErr := record.State()
		switch {
		case err != nil && (supervised || !supervisor.Unfinished(err)):
			return nil, err
		case err != nil:
			l.Log.Info("dropping a record that was never finished", zap.String("record", string(record)))
			err = os.RemoveAll(string(record))
		case !supervised && stateErr == nil && !state.Claimed && state.Exit == nil && killRemaining(spec) == nil:
			l.discard(spec, state)
		default:
			a := l.adopt(spec, state)
			if !supervised {
				finished = append(finished, a)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return finished, nil
}

func await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (l *Launcher) adopt(spec *supervisor.Spec, state supervisor.State) *attempt {
	spec.Program = job.Program{Command: job.Command{Umask: spec.Program.Umask}}
	a := l.add(&spec.Start)
	l.withAttempt(a.id, func(a *attempt) { a.cores, a.members, a.ranking = spec.Limits.Cores, spec.Members, rankingOf(spec) })
	if isSelfTest(a.id) { // Nobody waits for its result any more.
		a.abandon()
	}
	// The attempt's exit is left out here, because it may be reported only after the clean-up.
	l.reportProgress(a, link.Progress{StartedAt: state.StartedAt, Grant: state.Grant, Port: state.Port, LogStart: state.LogStart, Stopping: state.Stopping})
	go func() {
		<-l.recovered // The clean-up samples the GPUs, and would take a job that is not adopted yet for an outsider.
		(&launch{node: l, attempt: a, start: &spec.Start, spec: spec}).followToEnd()
	}()
	return a
}

// discard cleans up after an attempt that never ran, and reports nothing. The controller sends it again if it still should run.
func (l *Launcher) discard(spec *supervisor.Spec, state supervisor.State) {
	state.Exit = exitNow(job.ReasonDeclined, "its shim stopped before it began")
	abandoned := &launch{node: l, attempt: l.newAttempt(&spec.Start), start: &spec.Start, spec: spec, state: state, reported: true, neverRan: true}
	abandoned.forget()
	abandoned.cleanUp(stages())
}

// CleanUp is for a node whose shim has stopped. It removes the cgroups that are empty; with kill, it
// first ends every job, and waits for their supervisors.
func (f Folder) CleanUp(kill bool) (err error) {
	for deadline := time.Now().Add(cleanTimeout); kill; time.Sleep(5 * time.Millisecond) {
		err = nil
		for _, record := range f.records() {
			if spec, specErr := record.Spec(); specErr == nil {
				stopWaitingSupervisor(record, spec)
				err = errors.Join(err, killRemaining(spec))
				_ = unix.Rmdir(spec.MPSFolder) // The next shim removes one that is not empty.
			}
		}
		if err == nil && len(f.helpers()) == 0 || time.Now().After(deadline) {
			break
		}
	}
	if kill || len(f.records()) == 0 {
		fence.Prune(string(f))
	}
	return err
}

// stopWaitingSupervisor stops the supervisor of a multi-node job, which may have no process whose death would end it.
func stopWaitingSupervisor(record supervisor.Record, spec *supervisor.Spec) {
	if !spec.MultiNode() {
		return
	}
	if handle, err := record.Connect(); err == nil {
		reason := job.Reason{Code: job.ReasonCancelled, Text: "cancelled as its node was shut down"}
		_, _ = handle.Send(supervisor.Command{Stop: &reason, AtOnce: true}), handle.Close() // It may have just ended.
	}
}

func (f Folder) helpers() []inventory.PID { return process.Helpers(f.path("attempts") + "/") }

// CutPower ends the node's jobs as a power cut would: their supervisors first, so that no result is written.
func (f Folder) CutPower() error {
	process.Signal(f.helpers, syscall.SIGKILL)
	return f.CleanUp(true)
}

// ShutDown has the nodes' supervisors end their jobs, and returns when all have.
func ShutDown(folders []Folder) {
	for _, f := range folders {
		process.Signal(f.helpers, syscall.SIGTERM)
	}
	for _, f := range folders {
		for slices.ContainsFunc(f.records(), supervisor.Record.Supervised) {
			time.Sleep(50 * time.Millisecond)
		}
	}
}
