package launcher

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/snapshot"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// snapshotTimeout is how long a job's GPUs wait for a file system that does not answer.
const snapshotTimeout = 10 * time.Minute

// snapshotOrder is for a helper that acts as the job's owner, who chose every path in it.
type snapshotOrder struct {
	Run   snapshot.Run
	Owner job.User
	Node  inventory.NodeName
	// Ended asks it to leave the working copy, and not to join it.
	Ended, First bool
	Umask        uint32
	// Stderr is empty for a job that has no such file.
	Folder, Stderr job.Raw
}

func joinWorkingCopy(l *launch) *job.Exit {
	// A node that only holds a fence need not see the job's folder.
	if err := l.orderSnapshot(false); err != nil && l.spec.Runs() {
		return exitNow(job.ReasonLaunchFailed, job.Printable(fmt.Sprintf("cannot make its working copy on node %s: %v", l.node.Name, err)))
	}
	return nil
}

// leaveWorkingCopy comes before the end is reported, so that a job which depends on this one finds its results.
func leaveWorkingCopy(l *launch) {
	if err := l.orderSnapshot(true); err != nil {
		l.node.Log.Warn("a job's results may still be in its working copy", zap.Stringer("attempt", l.id), zap.Error(err))
	}
}

func (l *launch) orderSnapshot(ended bool) error {
	files := &l.spec.Files
	if files.Snapshot.Root == "" {
		return nil
	}
	order := snapshotOrder{
		Run: snapshot.Run{Snapshot: files.Snapshot, Attempt: l.id}, Owner: l.spec.Owner, Node: l.spec.Part().Node, Ended: ended, First: l.spec.Rank == 0,
		Umask: l.spec.Program.Umask, Folder: files.Folder,
	}
	if !l.spec.Request.Interactive {
		order.Stderr = files.Stderr
	}
	text, _ := json.Marshal(order) // Nothing in it can fail.
	var stderr bytes.Buffer
	helper := process.Self(process.WorkingCopy)
	helper.Stdin, helper.Stderr = bytes.NewReader(text), &stderr
	if err := helper.Start(); err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() { result <- helper.Wait() }()
	select {
	case err := <-result:
		if err != nil && stderr.Len() > 0 {
			return fmt.Errorf("%.1000s", strings.TrimSpace(stderr.String()))
		}
		return err
	case <-time.After(snapshotTimeout):
		return errors.Join(errors.New("its file system does not answer"), helper.Process.Kill())
	}
}

// TendWorkingCopy is the helper that the launch of a job with a snapshot starts.
func TendWorkingCopy(in io.Reader) error {
	var order snapshotOrder
	if err := json.NewDecoder(in).Decode(&order); err != nil {
		return err
	}
	if err := process.Become(order.Owner); err != nil {
		return err
	}
	syscall.Umask(int(order.Umask))
	if !order.Ended {
		return order.Run.Join(order.Node, order.First, string(order.Folder))
	}
	notes := order.Run.Leave(order.Node)
	if info, err := os.Stat(string(order.Stderr)); len(notes) == 0 || err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // There is nowhere to say it.
	}
	stderr, err := os.OpenFile(string(order.Stderr), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	for _, note := range notes {
		_, writeErr := fmt.Fprintln(stderr, "tessel:", job.Printable(note))
		err = cmp.Or(err, writeErr)
	}
	return errors.Join(err, stderr.Close())
}
