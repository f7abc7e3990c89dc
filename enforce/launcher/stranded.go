package launcher

import (
	"context"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/inventory"
)

// Files that a job leaves in /dev/shm keep their memory, and killing no process frees it. They are a user's data, so
// Tessel does not delete them. It takes that memory out of what can be booked, so that bookings stay true.

// strandedParts sets the precision: stranded memory is rounded down to sixteenths of the node, since each change is
// stored and replanned.
const strandedParts = 16

func (l *Launcher) watchStranded(ctx context.Context) {
	for ticks := time.Tick(2 * time.Second); ; {
		l.measureStranded()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (l *Launcher) measureStranded() {
	if l.fence.Tree == nil || !l.fence.Tree.Has(cgroup.Memory) {
		return
	}
	l.measuringStranded.Lock()
	defer l.measuringStranded.Unlock()
	l.mutex.Lock()
	part, before := max(l.oom.memory/strandedParts, 1), l.stranded
	var groups []cgroup.Group
	for _, a := range l.attempts {
		if a.ranking != nil && !a.gone {
			groups = append(groups, a.ranking.group)
		}
	}
	l.mutex.Unlock()
	stranded := l.fence.Tree.Jobs().SharedMemory()
	if stranded >= part {
		var inUse inventory.Bytes
		for _, group := range groups {
			inUse += group.SharedMemory()
		}
		// A running job may have freed some shared memory since the first read, so read the total again.
		stranded = max(min(stranded, l.fence.Tree.Jobs().SharedMemory())-inUse, 0)
	}
	stranded = stranded / part * part
	if stranded != before {
		l.updateNode(func() { l.stranded = stranded })
	}
}

// describeStranded gives a note, or a problem if too little is left for jobs. It is called under the mutex.
func (l *Launcher) describeStranded() (note, problem string) {
	if l.stranded == 0 {
		return "", ""
	}
	text := fmt.Sprintf("files that ended jobs left in memory hold at least %s; delete them from /dev/shm and any other tmpfs, or with `ipcrm`", l.stranded)
	if l.stranded >= l.oom.memory/4*3 {
		return "", text
	}
	return text, ""
}
