package launcher

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// claimCard locks a card for this node, host-wide, so that two instances never share one. Only root
// does so: a user's own instance fences nobody, and must not be able to shut out the system's.
func (l *Launcher) claimCard(gpu inventory.UUID) (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if os.Geteuid() == 0 && l.claims[gpu] == nil {
		l.claims[gpu], err = l.claim(gpu)
	}
	return err
}

// claim leaves the node's folder in the lock file, since jobs outlive the shim that held the lock.
func (l *Launcher) claim(gpu inventory.UUID) (claim *os.File, err error) {
	folder := l.Root.Path("run/tessel-gpus")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, filepath.Base(string(gpu))), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	lockErr := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	text, err := io.ReadAll(file)
	holder := Folder(text)
	switch {
	case err != nil:
		return nil, err
	case lockErr != nil:
		return nil, fmt.Errorf("another Tessel node, in %s, serves it", holder)
	case holder == l.Folder:
		return file, nil
	case holder != "" && holder.uses(gpu):
		return nil, fmt.Errorf("a job of another Tessel node, in %s, still runs on it", holder)
	}
	_, err = file.WriteAt([]byte(l.Folder), 0)
	return file, errors.Join(err, file.Truncate(int64(len(l.Folder))))
}

func (f Folder) uses(gpu inventory.UUID) bool {
	for _, record := range f.records() {
		if spec, err := record.Spec(); err == nil && len(spec.Members()) > 0 && slices.ContainsFunc(spec.Part().Devices, func(device job.Device) bool { return device.GPU == gpu }) {
			return true
		}
	}
	return false
}
