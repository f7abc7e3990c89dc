package fence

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
	// Group is the path of an empty cgroup on v2, or "".
	Group string
}

// Try touches no node's state or jobs. Nothing is left of the trial once use returns.
func Try(root devfs.Root, use func(Trial)) error {
	scratch, err := os.MkdirTemp("", "tessel-trial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := New(Options{Name: "trial", Instance: rand.Text()[:10], Folder: scratch, Root: root, Log: zap.NewNop()})
	defer b.Close()
	defer Prune(scratch)
	if err := b.Open(); err != nil {
		return err
	}
	if err := b.Tree.OpenJobs(nil); err != nil {
		return err
	}
	group := b.Tree.JobGroup("empty", cgroup.Limits{})
	if err := group.Create(cgroup.Limits{}, cgroup.Booking{CPUWeight: 1}, nil); err != nil {
		return err
	}
	use(Trial{Limits: b.Tree.Has(cgroup.Memory) && b.Tree.Has(cgroup.CPU), Group: group.UnifiedPath()})
	return nil
}
