package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
)

// clientsFolder has a file for each process that uses a GPU. A process is alive, and known by its
// pid, for as long as it holds the file's lock; so a killed one frees its memory, as on a real card.
const clientsFolder = "run/clients"

// Percent is a utilisation from 0 to 100.
type Percent int

// Load is what a process puts on each of its devices.
type Load struct {
	Memory      inventory.Bytes
	Utilization Percent
	// Graphics makes it a renderer, which only the driver's graphics list shows.
	Graphics bool
	// Managed memory is not held to a cgroup's limit.
	Managed bool
}

type client struct {
	Load
	Targets []Target
}

// attached is a client on one card.
type attached struct {
	Load
	Target
	pid inventory.PID
}

// Use puts a load on devices until release is called or the process ends. A process may hold only one.
func (m *Machine) Use(targets []Target, load Load) (release func(), err error) {
	turn, err := os.Open(m.Root.Path(clientsFolder))
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	if err := unix.Flock(int(turn.Fd()), unix.LOCK_EX); err != nil {
		return nil, err
	}
	for _, target := range targets {
		if !load.Graphics && !m.admits(target) {
			return nil, cuda.Error{Call: "cuDevicePrimaryCtxRetain", Code: cuda.DeviceUnavailable}
		}
		if free := m.freeFor(target, load); load.Memory > free {
			return nil, fmt.Errorf("CUDA out of memory: tried to allocate %s on %s, which has %s free; %w",
				load.Memory, target.UUID, max(free, 0), cuda.Error{Call: "cuMemAlloc", Code: cuda.OutOfMemory})
		}
	}
	file, err := os.CreateTemp(turn.Name(), "client")
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = os.Remove(file.Name()), file.Close() }
	if err := errors.Join(
		file.Chmod(0o644),
		json.NewEncoder(file).Encode(client{load, targets}),
		unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}),
	); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// freeFor is what this process may allocate: what the device has left, and its cgroup's limit allows.
func (m *Machine) freeFor(target Target, load Load) inventory.Bytes {
	free, group := target.memory, cgroupOf(inventory.PID(os.Getpid()))
	allowed := free
	for path, limit := range m.state()[target.card].Caps {
		if group != "" && strings.HasSuffix(path, group) && !load.Managed {
			allowed = limit
		}
	}
	for _, user := range m.clientsOf(target.Card) {
		if user.GPUInstance == target.GPUInstance {
			free -= user.Memory
			if !user.Managed && cgroupOf(user.pid) == group {
				allowed -= user.Memory
			}
		}
	}
	return min(free, allowed)
}

// cgroupOf gives a process's group in the v2 hierarchy, or "" for the root.
func cgroupOf(pid inventory.PID) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	_, rest, _ := strings.Cut("\n"+string(text), "\n0::")
	group, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSuffix(group, "/")
}

func (m *Machine) clientsOf(gpu inventory.UUID) (users []attached) {
	entries, _ := os.ReadDir(m.Root.Path(clientsFolder))
	for _, entry := range entries {
		user, pid := readClient(m.Root.Path(clientsFolder, entry.Name()))
		for _, target := range user.Targets {
			if target.Card == gpu {
				users = append(users, attached{user.Load, target, pid})
			}
		}
	}
	return users
}

// readClient gives no targets for a process that has gone. It trusts nothing: any user can put
// anything in the folder, and root reads it.
func readClient(path string) (user client, pid inventory.PID) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return client{}, 0
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		if err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(path) // Its process was killed.
		}
		return client{}, 0
	}
	if json.NewDecoder(io.LimitReader(file, 1<<16)).Decode(&user) != nil || lock.Pid <= 0 ||
		user.Memory < 0 || user.Memory > inventory.PiB || user.Utilization < 0 || user.Utilization > 100 {
		return client{}, 0
	}
	return user, inventory.PID(lock.Pid)
}
