package instance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Daemon names one of an instance's processes.
type Daemon string

// Controller is the instance's one controller.
const Controller Daemon = "controller"

// Shim is a local node's daemon.
func Shim(node inventory.NodeName) Daemon { return Daemon("shim-" + node) }

// Node gives the name of a shim's node, and reports false for the controller.
func (d Daemon) Node() (name inventory.NodeName, isShim bool) {
	rest, isShim := strings.CutPrefix(string(d), "shim-")
	return inventory.NodeName(rest), isShim
}

// The lock is a file of its own that only the owner can open, since whoever can read a file can lock it.
func (i Instance) lockPath(daemon Daemon) string { return i.runFile(daemon, ".lock") }

// Lock makes this process the daemon until release is called or it ends. The pid file is for people.
// The context that it gives ends if the lock file is deleted, since nothing could find the daemon then.
func (i Instance) Lock(ctx context.Context, daemon Daemon) (held context.Context, release func(), err error) {
	file, err := os.OpenFile(i.lockPath(daemon), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		pid, _ := i.Holder(daemon)
		return nil, nil, errors.Join(fmt.Errorf("a %s is already running on %s, as pid %d; `tessel down` stops it", daemon, i.Folder, pid), file.Close())
	}
	fd := int(file.Fd())
	pidFile := i.runFile(daemon, ".pid")
	_ = os.Remove(pidFile) // It may be a link to the unit's.
	if err := os.WriteFile(pidFile, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	linked := func() bool {
		var stat unix.Stat_t
		return unix.Fstat(fd, &stat) != nil || stat.Nlink > 0
	}
	held, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(time.Second); held.Err() == nil && linked(); {
			<-ticks
		}
		cancel()
	}()
	return held, func() {
		cancel()
		if linked() { // Otherwise the pid file is a successor's.
			_ = os.Remove(pidFile)
		}
		_ = file.Close()
	}, nil
}

// Holder asks the kernel who has a daemon's lock. The daemon itself must not call it, since closing
// the file would drop its lock.
func (i Instance) Holder(daemon Daemon) (pid inventory.PID, running bool) {
	file, err := os.Open(i.lockPath(daemon))
	if err != nil {
		return 0, false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
	return inventory.PID(lock.Pid), err == nil && lock.Type != unix.F_UNLCK
}

// LocalNodes lists the nodes that have ever run here.
func (i Instance) LocalNodes() (names []inventory.NodeName) {
	entries, _ := os.ReadDir(i.Path("run"))
	for _, entry := range entries {
		if rest, isShim := strings.CutPrefix(entry.Name(), "shim-"); isShim && strings.HasSuffix(rest, ".lock") {
			names = append(names, inventory.NodeName(strings.TrimSuffix(rest, ".lock")))
		}
	}
	return names
}

// LockUpDown waits until no other up or down is at work on the instance.
func (i Instance) LockUpDown() (release func(), err error) {
	file, err := os.OpenFile(i.lockPath("up"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.FcntlFlock(file.Fd(), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	return func() { _ = file.Close() }, err
}
