package instance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// serviceFolder is the RuntimeDirectory of the controller's unit. With state/, it is all that its user owns.
const serviceFolder = "/run/tessel-controller"

// System reports whether it is the machine's own instance.
func (i Instance) System() bool { return i.Folder == systemFolder }

// Confined is the system's instance as the controller's unit sees it.
func (i Instance) Confined() Instance {
	i.confined = true
	return i
}

// runFile names a daemon's lock, pid file or socket.
func (i Instance) runFile(daemon Daemon, extension string) string {
	if i.confined {
		return filepath.Join(serviceFolder, string(daemon)+extension)
	}
	return i.Path("run", string(daemon)+extension)
}

// LinkConfined makes the usual paths of the controller's socket and pid file symlinks to the files of its unit.
func (i Instance) LinkConfined() error {
	for _, extension := range []string{".sock", ".pid"} {
		path, target := i.runFile(Controller, extension), i.Confined().runFile(Controller, extension)
		if now, _ := os.Readlink(path); now == target {
			continue
		}
		if err := errors.Join(os.RemoveAll(path), os.Symlink(target, path)); err != nil {
			return err
		}
	}
	return nil
}

// ControllerUser gives the owner of the system's state folder, and reports false if that is root or this is another instance.
func (i Instance) ControllerUser() (uid job.UID, given bool) {
	if !i.System() {
		return 0, false
	}
	info, err := os.Lstat(i.Path("state"))
	if err != nil {
		return 0, false
	}
	return ownerOf(info), ownerOf(info) != 0
}

// CheckState refuses a database that the caller does not own, so that root never opens the controller's.
func (i Instance) CheckState() error {
	if uid, given := i.ControllerUser(); given && int(uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to the package's controller; install the package and run `tessel up`, "+
			"or to go on without it, run `chown -R root: %[1]s`", i.Path("state"))
	}
	return CheckTrust(i.Path("state"))
}

// subfolders are those that Prepare makes, with their modes.
func (i Instance) subfolders(open fs.FileMode) map[string]fs.FileMode {
	folders := map[string]fs.FileMode{"run": open, "nodes": open, "sim": open, "state": 0o700, "logs": 0o700}
	if _, given := i.ControllerUser(); given {
		delete(folders, "state")
	}
	return folders
}
