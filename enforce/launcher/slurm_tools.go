package launcher

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// slurmTools is on the PATH of jobs that were written for Slurm, and of nothing else: tools such as
// submitit take any machine with an srun for a Slurm cluster.
func (f Folder) slurmTools() string { return f.path("slurm") }

// linkSlurmTools replaces each link in one step, since jobs may be using it.
func (f Folder) linkSlurmTools() error {
	self, err := os.Executable()
	if err := errors.Join(err, os.MkdirAll(f.slurmTools(), 0o755), os.Chmod(f.slurmTools(), 0o755)); err != nil {
		return err
	}
	for _, name := range job.SlurmTools() {
		path, fresh := filepath.Join(f.slurmTools(), name), filepath.Join(f.slurmTools(), ".new")
		if target, _ := os.Readlink(path); target == self {
			continue
		}
		if err := errors.Join(os.RemoveAll(fresh), os.Symlink(self, fresh), os.Rename(fresh, path)); err != nil {
			return err
		}
	}
	return nil
}
