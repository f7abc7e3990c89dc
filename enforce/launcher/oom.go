package launcher

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// All of a node's jobs share one memory limit. When it is reached, the kernel kills the process with the highest
// OOM score, and that process's supervisor ends the rest of its job. Left alone, the kernel would pick the largest
// process, which is often in a job that booked what it uses. So each process gets the adjustment that makes its
// score equal to how far its whole job is over its booking.
//
// The adjustment that a job starts with is already right for a job with one large process, and needs no shim.

// oomScale turns amounts of memory into adjustments.
type oomScale struct {
	// memory is what all the jobs may use together.
	memory inventory.Bytes
	// belowZero means that a job within its booking may rank below the machine's other processes.
	belowZero bool
	// offset is added to every score unless belowZero is set. It is the largest booking, so that no adjustment is negative.
	offset inventory.Bytes
}

// minJobAdjustment leaves the daemons below every job.
const minJobAdjustment process.OOMAdjustment = -900

func (s oomScale) least() process.OOMAdjustment {
	if s.belowZero {
		return minJobAdjustment
	}
	return 0
}

// adjustment is for a process that holds some memory, in a job that is over its booking by excess. A negative excess is room to spare.
func (s oomScale) adjustment(excess, held inventory.Bytes) process.OOMAdjustment {
	thousandths := 1000 * float64(s.offset+excess-held) / float64(s.memory)
	// Rounding must not put a job that is within its booking above one that is not.
	rounded := math.Floor(thousandths)
	if excess > 0 {
		rounded = math.Ceil(thousandths)
	}
	return min(max(process.OOMAdjustment(rounded), s.least()), process.MostOOMAdjustment)
}

// atStart is the adjustment of a new job. A job with a memory limit can never exceed its booking.
func (s oomScale) atStart(booked inventory.Bytes, limited bool) process.OOMAdjustment {
	if limited {
		return s.least()
	}
	if !s.belowZero {
		s.offset = max(s.offset, booked)
	}
	return s.adjustment(-booked, 0)
}

// openMemory comes after the cards are found, since the kernel may count their memory as the machine's.
func (l *Launcher) openMemory(protected bool) error {
	read := l.Root.Memory
	if slices.ContainsFunc(l.gpuManager.Cards(), func(card nvml.Card) bool { return card.IsNUMANode }) {
		read = l.Root.CPUMemory
	}
	memory, err := read()
	physical, hostErr := devfs.Host.Memory()
	if err := errors.Join(err, hostErr); err != nil {
		return err
	}
	memory -= l.SystemMemory(memory)
	l.mutex.Lock()
	// A booking protects a job only if there is real memory behind it.
	l.oom = oomScale{memory: memory, belowZero: protected && memory <= physical}
	l.mutex.Unlock()
	if l.fence.Tree != nil {
		if err := l.fence.Tree.LimitJobs(memory); err != nil {
			l.Log.Warn("cannot limit the memory of all jobs together", zap.Error(err))
		}
	}
	return nil
}

// bookingFor leaves out GPU memory that was booked as host memory, since no cgroup counts that.
func (l *Launcher) bookingFor(start *link.Start, gpus []cards.Access) cgroup.Booking {
	part := start.Part()
	booking := cgroup.Booking{Memory: part.Memory, CPUWeight: cgroup.WeightOf(part.CPUs, l.CPUs)}
	if len(gpus) > 0 && gpus[0].Unified {
		booking.Memory = start.Request.Memory
	}
	return booking
}

// oomRanking is one job as rankForOOM knows it.
type oomRanking struct {
	group   cgroup.Group
	booked  inventory.Bytes
	limited bool
	// held is what the job had when its processes were last ranked.
	held     inventory.Bytes
	rankedAt time.Time
}

func rankingOf(spec *supervisor.Spec) *oomRanking {
	return &oomRanking{group: spec.Group, booked: max(spec.Booking.Memory, spec.Limits.Memory), limited: spec.Limits.Memory > 0}
}

// rankForOOM keeps the adjustments of jobs with several processes up to date, while more than half of the memory is in use.
func (l *Launcher) rankForOOM(ctx context.Context) {
	if l.fence.Tree == nil || !l.fence.Tree.Has(cgroup.Memory) {
		return
	}
	// The interval is chosen so that a job that allocates at full speed takes about a twentieth of the node between two checks.
	const bytesPerMillisecond = 4 * inventory.MiB
	every := time.Duration(l.oom.memory/20/bytesPerMillisecond) * time.Millisecond
	ticks := time.Tick(min(max(every, 20*time.Millisecond), 500*time.Millisecond))
	for wasShort := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		rankings, scale, rescaled := l.oomRankings()
		short := len(rankings) > 0 && l.fence.Tree.Jobs().HeldMemory() > scale.memory/2
		if short || wasShort || rescaled {
			for _, ranking := range rankings {
				ranking.update(scale, rescaled)
			}
		}
		wasShort = short
	}
}

// oomRankings gives the jobs that have no limit of their own, and reports whether the scale has changed.
func (l *Launcher) oomRankings() (rankings []*oomRanking, scale oomScale, rescaled bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var largest inventory.Bytes
	for _, a := range l.attempts {
		if a.ranking == nil || a.gone {
			continue
		}
		largest = max(largest, a.ranking.booked)
		if !a.ranking.limited {
			rankings = append(rankings, a.ranking)
		}
	}
	if !l.oom.belowZero && largest != l.oom.offset {
		l.oom.offset, rescaled = largest, true
	}
	return rankings, l.oom, rescaled
}

func (r *oomRanking) update(scale oomScale, rescaled bool) {
	// Memory also moves between a job's processes, with no change in the sum.
	const refreshEvery = 2 * time.Second
	held := r.group.HeldMemory()
	if updateNode := max(held-r.held, r.held-held); !rescaled && updateNode < scale.memory/1000 && time.Since(r.rankedAt) < refreshEvery {
		return
	}
	r.held, r.rankedAt = held, time.Now()
	for _, pid := range r.group.Members() {
		_ = process.SetOOMAdjustment(pid, scale.adjustment(held-r.booked, process.HeldMemory(pid))) // It may have ended.
	}
}
