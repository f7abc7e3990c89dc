package launcher

import (
	"errors"
	"fmt"
	"os"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func makeSpec(l *launch) *job.Exit {
	l.spec = l.node.specFor(l.attempt, l.start, l.gpus)
	if len(l.spec.Limits.Cores) > 0 {
		l.node.confineUnpinned()
	}
	return nil
}

// releaseCores may be called twice.
func releaseCores(l *launch) {
	l.node.mutex.Lock()
	pinned := len(l.cores) > 0
	l.cores = nil
	l.node.mutex.Unlock()
	if pinned {
		l.node.confineUnpinned()
	}
}

func createRecord(l *launch) *job.Exit { return l.declineOn(l.record.Create(l.spec)) }

// deleteRecord waits until the controller has stored the result.
func deleteRecord(l *launch) {
	<-l.forgotten
	if err := l.node.Folder.delete(l.id); err != nil {
		l.node.Log.Warn("cannot delete a record", zap.Error(err))
	}
}

func writeFiles(l *launch) *job.Exit {
	if exit := l.declineOn(l.node.Folder.writeFiles(l.spec)); exit != nil {
		return exit
	}
	// The program is on disk now, and may be large.
	l.spec.Program = job.Program{Command: job.Command{Umask: l.spec.Program.Umask}}
	l.start = &l.spec.Start
	return nil
}

func removeFiles(l *launch) {
	if err := removeScratch(l.spec); err != nil {
		l.node.Log.Warn("cannot delete a job's temporary folders", zap.Stringer("attempt", l.id), zap.Error(err))
	}
}

func startSupervisor(l *launch) *job.Exit { return l.declineOn(l.node.supervisors.Start(l.record)) }

// declineOn gives the attempt back if the node itself has failed it, as with a full disk. With nil it gives nil.
func (l *launch) declineOn(err error) *job.Exit {
	if err == nil {
		return nil
	}
	// Clean up at once: a half-written script may have filled the disk that the controller needs to store this failure.
	_, _, _ = killRemaining(l.spec), removeScratch(l.spec), l.node.Folder.delete(l.id)
	l.node.takeOutOfService("it cannot start jobs: "+err.Error(), l.scriptSize)
	return exitNow(job.ReasonDeclined, fmt.Sprintf("node %s could not start it: %v", l.node.Name, err))
}

func (f Folder) record(id job.AttemptID) supervisor.Record {
	return supervisor.Record(f.path("attempts", id.String()))
}

// delete renames the record first, so that a half-deleted record is never taken for an attempt.
func (f Folder) delete(id job.AttemptID) error {
	record, aside := string(f.record(id)), f.path("attempts", ".old-"+id.String())
	var err error
	for _, path := range []string{f.script(id), f.nodeFile(id), f.taskSocket(id), f.openMPIHosts(id), f.hydraHosts(id)} {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if isSelfTest(id) {
		err = errors.Join(err, os.RemoveAll(f.selfTestOutput(id)))
	}
	if os.Rename(record, aside) == nil {
		record = aside
	}
	return errors.Join(err, os.RemoveAll(record))
}
