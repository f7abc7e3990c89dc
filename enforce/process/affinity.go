package process

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

// MoveThreads keeps a process to some cores, where there is no cpuset to do that. A thread that chose
// fewer cores than it was allowed before keeps those of them that it still may use.
func MoveThreads(pid inventory.PID, before, now inventory.Cores) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // The process may end at any moment.
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		var current, allowed, kept unix.CPUSet
		if unix.SchedGetaffinity(id, &current) != nil {
			continue
		}
		for _, core := range now {
			allowed.Set(int(core))
			if current.IsSet(int(core)) {
				kept.Set(int(core))
			}
		}
		choseItsOwn := slices.ContainsFunc(before, func(core inventory.Core) bool { return !current.IsSet(int(core)) })
		if choseItsOwn && kept.Count() > 0 {
			allowed = kept
		}
		_ = unix.SchedSetaffinity(id, &allowed)
	}
}
