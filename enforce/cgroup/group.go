package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// Group is one job's cgroups. It is plain data, so any process can act on it. The zero Group is none.
type Group struct {
	Unified   Place                `json:"unified,omitzero"`
	Delegated []Controller         `json:"delegated,omitempty"`
	Legacy    map[Controller]Place `json:"legacy,omitempty"`
	// Shared are v1 groups that the job joins together with other jobs, and leaves in place.
	Shared []Place `json:"shared,omitempty"`
	// Unit holds the job in the hierarchies where it has no group of its own.
	Unit Unit `json:"unit,omitzero"`
}

// Exists is false for the zero Group.
func (g Group) Exists() bool { return g.Unified != (Place{}) || len(g.Legacy) > 0 }

// UnifiedPath is the group's folder on v2, or "".
func (g Group) UnifiedPath() string { return g.Unified.folder() }

// Has reports whether the kernel holds a kind of limit for the group.
func (g Group) Has(controller Controller) bool {
	_, legacy := g.Legacy[controller]
	return legacy || slices.Contains(g.Delegated, controller)
}

func (g Group) places() []Place {
	places := slices.Collect(maps.Values(g.Legacy))
	if g.Unified != (Place{}) {
		places = append(places, g.Unified)
	}
	return places
}

// Spawn starts a process that is to join the group. Cloning it straight into the v2 group is much quicker than moving
// it there. If the kernel cannot do that, start is called again without the group.
func (g Group) Spawn(start func(*syscall.SysProcAttr) error) error {
	if g.Unified != (Place{}) {
		folder, err := os.Open(g.Unified.folder())
		if err != nil {
			return err
		}
		defer folder.Close()
		if start(&syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())}) == nil {
			return nil
		}
	}
	return start(&syscall.SysProcAttr{})
}

// Lists names the files by which a process joins: the v2 group's, if there is one, and each v1 group's.
func (g Group) Lists() (processes string, threads []string) {
	if g.Unified != (Place{}) {
		processes = g.Unified.file("cgroup.procs")
	}
	for _, place := range slices.AppendSeq(slices.Concat(g.Unit.Legacy, g.Shared), maps.Values(g.Legacy)) {
		threads = append(threads, place.file("tasks"))
	}
	return processes, threads
}

// Adopt moves a process that runs already into the group.
func (g Group) Adopt(pid inventory.PID) error {
	if !g.Exists() {
		return errors.New("the job has no cgroup")
	}
	for _, place := range slices.Concat(g.Unit.Legacy, g.Shared, g.places()) {
		if err := write(place.file("cgroup.procs"), fmt.Sprint(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Members lists the processes in the group and beneath it.
func (g Group) Members() []inventory.PID {
	if g.Unified != (Place{}) {
		return processesUnder(g.Unified.folder())
	}
	if place, ok := g.Legacy[devices]; ok {
		return processesUnder(place.folder())
	}
	return nil
}

func processesUnder(folder string) (pids []inventory.PID) {
	text, _ := os.ReadFile(filepath.Join(folder, "cgroup.procs")) // A group that is gone has no members.
	for field := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, inventory.PID(pid))
		}
	}
	for _, child := range children(folder) {
		pids = append(pids, processesUnder(child)...)
	}
	return pids
}

func children(folder string) (folders []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(folder, entry.Name()))
		}
	}
	return folders
}

// Kill sends SIGKILL to every member, and does not wait. A group that was killed is never used again:
// on some kernels a process born in it dies at once.
func (g Group) Kill() {
	// Before Linux 5.14 there is no cgroup.kill, and freezing keeps a fork from outrunning the signals.
	state, frozen, thawed := g.Unified.file("cgroup.freeze"), "1", "0"
	if g.Unified == (Place{}) {
		state, frozen, thawed = g.Legacy[freezer].file("freezer.state"), "FROZEN", "THAWED"
	} else if write(g.Unified.file("cgroup.kill"), "1") == nil {
		return
	}
	if filepath.IsAbs(state) && write(state, frozen) == nil {
		defer write(state, thawed) //nolint:errcheck // The next call tries again.
	}
	process.Signal(g.Members, syscall.SIGKILL)
}

// Remove deletes the groups. The kernel refuses while one has a process, so success proves that all
// are gone and that none can join.
func (g Group) Remove() (err error) {
	for _, place := range g.places() {
		err = errors.Join(err, removeAll(place.folder()))
	}
	return err
}

func removeAll(folder string) error {
	err := unix.Rmdir(folder)
	if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.ENOTEMPTY) {
		for _, child := range children(folder) {
			_ = removeAll(child) // Its failure shows in the parent's.
		}
		err = unix.Rmdir(folder)
	}
	if _, statErr := os.Lstat(folder); err == nil || errors.Is(statErr, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("remove %s: %w", folder, err)
}
