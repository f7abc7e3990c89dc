package launcher

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// commandsOf is the folder with the links that a dialect's jobs have on their PATH.
func (f Folder) commandsOf(d *script.Dialect) string { return f.path(string(d.Name)) }

func (f Folder) linkCommands() error {
	self, err := os.Executable()
	for _, d := range dialect.All() {
		if len(d.Commands) > 0 && err == nil {
			err = linkAll(f.commandsOf(d), d.Commands, self)
		}
	}
	return cmp.Or(err, linkAll(filepath.Dir(f.remoteShell()), []string{dialect.RemoteShell}, self))
}

// linkAll replaces each link in one step, since jobs may be using it.
func linkAll(folder string, names []string, program string) error {
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o755)); err != nil {
		return err
	}
	for _, name := range names {
		path, fresh := filepath.Join(folder, name), filepath.Join(folder, ".new")
		if target, _ := os.Readlink(path); target == program {
			continue
		}
		if err := errors.Join(os.RemoveAll(fresh), os.Symlink(program, fresh), os.Rename(fresh, path)); err != nil {
			return err
		}
	}
	return nil
}
