package launcher

import (
	"cmp"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// freeCores are those that no job is pinned to. It is called under the mutex.
func (l *Launcher) freeCores() inventory.Cores {
	var taken inventory.Cores
	for _, a := range l.attempts {
		taken = append(taken, a.cores...)
	}
	return without(l.Cores, taken)
}

// coresForUnpinned gives the free cores. If every core is pinned, it gives them all, so that jobs booked at no CPUs can
// still run. It is called under the mutex.
func (l *Launcher) coresForUnpinned() inventory.Cores {
	if free := l.freeCores(); len(free) > 0 {
		return free
	}
	return l.Cores
}

func (l *Launcher) hasCpusets() bool { return l.fence.Tree != nil && l.fence.Tree.HasCpusets() }

// unpinnedCores is where the jobs with no cores of their own were last put.
type unpinnedCores struct {
	mutex sync.Mutex
	cores inventory.Cores
}

// confineUnpinned keeps the jobs that have no cores of their own off those of other jobs. With no
// cpusets it goes by each thread's affinity, and must be repeated for processes that began meanwhile.
func (l *Launcher) confineUnpinned() {
	if len(l.Cores) == 0 {
		return
	}
	l.unpinned.mutex.Lock()
	defer l.unpinned.mutex.Unlock()
	l.mutex.Lock()
	before, now := l.unpinned.cores, l.coresForUnpinned()
	var jobs []func() []inventory.PID
	for _, a := range l.attempts {
		if len(a.cores) == 0 && !a.gone {
			jobs = append(jobs, a.members)
		}
	}
	l.mutex.Unlock()
	l.unpinned.cores = now
	changed := !slices.Equal(before, now)
	switch {
	case l.hasCpusets() && changed:
		if err := l.fence.Tree.ConfineUnpinned(now); err != nil {
			l.Log.Warn("cannot keep jobs off the cores that are pinned", zap.Error(err))
		}
	case !l.hasCpusets() && (changed || len(now) < len(l.Cores)):
		for _, members := range jobs {
			for _, pid := range members() {
				process.MoveThreads(pid, before, now)
			}
		}
	}
}

func (l *Launcher) pickCores(count int, gpus []cards.Access) inventory.Cores {
	if count == 0 || len(l.Cores) == 0 {
		return nil
	}
	var near, nearAny inventory.Cores
	for _, card := range l.gpuManager.Cards() {
		nearAny = append(nearAny, l.Root.NearCores(card.PCI)...)
	}
	for _, card := range gpus {
		near = append(near, l.Root.NearCores(card.PCI)...)
	}
	return pickCores(count, l.freeCores(), near, nearAny, l.Root.Siblings)
}

func without(cores, others inventory.Cores) inventory.Cores {
	return slices.DeleteFunc(slices.Clone(cores), func(core inventory.Core) bool { return slices.Contains(others, core) })
}

// pickCores takes those near the job's GPUs, then those near no GPU, then the rest; and keeps the
// threads of a physical core together. It gives none if too few are free.
func pickCores(count int, free, near, nearAny inventory.Cores, siblings func(inventory.Core) inventory.Cores) inventory.Cores {
	if len(free) < count {
		return nil
	}
	type rank struct{ distance, physical int }
	ranks := map[inventory.Core]rank{}
	for _, core := range free {
		r := rank{1, int(slices.Min(append(siblings(core), core)))}
		if slices.Contains(near, core) {
			r.distance = 0
		} else if slices.Contains(nearAny, core) {
			r.distance = 2
		}
		ranks[core] = r
	}
	slices.SortFunc(free, func(a, b inventory.Core) int {
		return cmp.Or(cmp.Compare(ranks[a].distance, ranks[b].distance), cmp.Compare(ranks[a].physical, ranks[b].physical), cmp.Compare(a, b))
	})
	return free[:count]
}
