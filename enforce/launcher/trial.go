package launcher

import (
	"crypto/rand"
	"os"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// Trial is a fence that was proved as a shim's is, beneath this process's own cgroup.
type Trial struct {
	// Limits says whether the kernel would hold jobs to their memory and CPUs.
	Limits bool
	// Group is an empty one on cgroup v2, or "".
	Group string
}

// TryFence touches no node's state or jobs. Nothing is left of the trial once use returns.
func TryFence(root devfs.Root, use func(Trial)) error {
	scratch, err := os.MkdirTemp("", "tessel-trial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	l := New(Options{Name: "trial", Instance: rand.Text()[:10], Folder: Folder(scratch), Root: root, Log: zap.NewNop()})
	defer l.Close()
	if _, err := l.Folder.prepare(); err != nil {
		return err
	}
	if err := l.openFence(); err != nil {
		return err
	}
	if err := l.tree.OpenJobs(nil); err != nil {
		return err
	}
	group := l.tree.JobGroup("empty", cgroup.Limits{})
	if err := group.Create(cgroup.Limits{}, cgroup.Booking{CPUWeight: 1}, nil); err != nil {
		return err
	}
	use(Trial{Limits: l.tree.Has(cgroup.Memory) && l.tree.Has(cgroup.CPU), Group: group.UnifiedPath()})
	return nil
}
