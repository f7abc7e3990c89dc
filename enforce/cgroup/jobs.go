package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// All of a node's jobs lie beneath one group, apart from the daemons. Those with no cores of their own lie
// beneath a second one, so that one write keeps them all off the cores that are pinned.
const (
	jobsName     = "jobs"
	unpinnedName = jobsName + "/unpinned"
)

// OpenJobs makes the groups that hold all the jobs. cores are those that jobs may be pinned to, and may be none.
func (t *Tree) OpenJobs(cores inventory.Cores) error {
	t.pinsCores = len(cores) > 0
	deepest := jobsName
	if t.pinsCores {
		deepest = unpinnedName
	}
	if t.Unified != (Place{}) {
		if err := t.enableControllers(deepest); err != nil {
			return err
		}
	}
	if place, ok := t.Legacy[Memory]; ok {
		if err := os.MkdirAll(place.child(jobsName).folder(), 0o755); err != nil {
			return err
		}
		// Before Linux 5.11, a limit holds for the groups beneath only with this set. It fails if it is set already.
		_ = write(place.child(jobsName).file("memory.use_hierarchy"), "1")
	}
	if place, ok := t.Legacy[cpuset]; ok && t.pinsCores {
		// The library copies each parent's CPUs and memory nodes, without which a v1 cpuset takes no process.
		return createLegacy(cpuset, place.child(unpinnedName), Limits{}, Booking{}, nil)
	}
	return nil
}

// enableControllers makes a v2 group, and lets the groups beneath it use every controller that the tree has.
func (t *Tree) enableControllers(name string) error {
	if err := os.MkdirAll(t.Unified.child(name).folder(), 0o755); err != nil {
		return err
	}
	level := Place{Base: t.Unified.Base}
	for part := range strings.SplitSeq(strings.TrimPrefix(filepath.Join(t.Unified.Path, name), "/"), "/") {
		level = level.child(part)
		for _, controller := range t.delegated {
			if err := write(level.file("cgroup.subtree_control"), "+"+string(controller)); err != nil {
				return fmt.Errorf("enable the %s controller: %w", controller, err)
			}
		}
	}
	return nil
}

// Jobs gives the parent group of all the jobs, with only its memory controller.
func (t *Tree) Jobs() Group { return t.group(jobsName, []Controller{Memory}) }

// LimitJobs holds all the jobs together to an amount of memory. When that runs out the kernel kills a job, and never a daemon.
func (t *Tree) LimitJobs(memory inventory.Bytes) error {
	digits := strconv.FormatInt(int64(memory), 10)
	if slices.Contains(t.delegated, Memory) {
		return write(t.Unified.child(jobsName).file("memory.max"), digits)
	}
	place, ok := t.Legacy[Memory]
	if !ok {
		return nil
	}
	// The limit with swap may never be below the one without, so it is lifted first.
	const unlimited = -1
	withSwap := place.child(jobsName).file("memory.memsw.limit_in_bytes")
	return errors.Join(limitSwap(withSwap, unlimited), write(place.child(jobsName).file("memory.limit_in_bytes"), digits), limitSwap(withSwap, memory))
}

// HasCpusets reports whether the kernel can keep jobs to their cores here.
func (t *Tree) HasCpusets() bool { return t.Has(cpuset) }

// ConfineUnpinned keeps the jobs that have no cores of their own to some cores. It needs HasCpusets.
func (t *Tree) ConfineUnpinned(cores inventory.Cores) error {
	place := t.Legacy[cpuset]
	if slices.Contains(t.delegated, cpuset) {
		place = t.Unified
	}
	return write(place.child(unpinnedName).file("cpuset.cpus"), cores.String())
}
