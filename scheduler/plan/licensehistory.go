package plan

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// licenseHistory is the use of a license over time, as some jobs see it.
type licenseHistory struct {
	licenseViewpoint
	steps []licenseStep
}

// licenseViewpoint decides which bookings count, as a view does for a node.
type licenseViewpoint struct {
	mode viewMode
	// class is set only where the mode depends on it.
	class   *preemptionClass
	without *job.Job
	// long marks the jobs that must keep off what an open reservation holds.
	long bool
}

// licenseStep is the use from an instant until the next step's. The first step begins now.
type licenseStep struct {
	at timeline.Instant
	licenseUse
}

func stepAt(steps []licenseStep, at timeline.Instant) int {
	return sort.Search(len(steps), func(i int) bool { return steps[i].at > at }) - 1
}

func (t *licenseTable) historyOf(pool *licensePool, q licenseQuery) []licenseStep {
	viewpoint := licenseViewpoint{mode: q.mode, without: q.without, long: q.length.Duration() > time.Duration(t.rules.OpenBackfill)}
	if q.mode == viewWithoutVictims && q.class.hasVictims {
		viewpoint.class = q.class
	} else if q.mode == viewWithoutVictims {
		viewpoint.mode = viewActual
	}
	if i := slices.IndexFunc(pool.histories, func(h licenseHistory) bool { return h.licenseViewpoint == viewpoint }); i >= 0 {
		return pool.histories[i].steps
	}
	steps := t.sumUp(pool, viewpoint.changesIn(pool))
	if q.without == nil {
		pool.histories = append(pool.histories, licenseHistory{viewpoint, steps})
	}
	return steps
}

// licenseChange is a booking's start, or with a negative count its end.
type licenseChange struct {
	at          timeline.Instant
	node, count int32
}

// changesIn gives the starts and ends of the bookings that count. Those at the present instant come first, and the rest in order.
func (v licenseViewpoint) changesIn(pool *licensePool) []licenseChange {
	now, later := make([]licenseChange, 0, 2*len(pool.holders)), make([]licenseChange, 0, len(pool.holders))
	for _, holder := range pool.holders {
		b := holder.booking()
		from, to := b.From, b.To
		switch {
		case b.job == v.without, v.mode == viewWithoutStopping && b.stopping:
			continue
		case v.class != nil && !b.Reserved() && v.class.preempts(b.class):
			to = min(to, b.protectedUntil)
		case v.long && b.holdsLicenses:
			from = 0
		}
		start := licenseChange{from, int32(holder.node.position), int32(holder.count)}
		if end := (licenseChange{to, start.node, -start.count}); from == 0 && to > 0 {
			now, later = append(now, start), append(later, end)
		} else if to > from {
			later = append(later, start, end)
		}
	}
	slices.SortFunc(later, func(a, b licenseChange) int { return cmp.Compare(a.at, b.at) })
	return append(now, later...)
}

func (t *licenseTable) sumUp(pool *licensePool, changes []licenseChange) []licenseStep {
	var use licenseUse
	var jobsOn []int32
	if pool.Per == policy.PerNode {
		use.nodes, jobsOn = newNodeSet(t.nodes), make([]int32, t.nodes)
	}
	steps, changed := []licenseStep{{0, licenseUse{0, slices.Clone(use.nodes)}}}, false
	for i, change := range changes {
		if jobsOn == nil {
			use.count, changed = use.count+int(change.count), true
		} else if jobsOn[change.node] += change.count; use.nodes.has(int(change.node)) != (jobsOn[change.node] > 0) {
			use.nodes.put(int(change.node), jobsOn[change.node] > 0)
			use.count, changed = use.count+cmp.Compare(change.count, 0), true
		}
		if !changed || i+1 < len(changes) && changes[i+1].at == change.at {
			continue
		}
		if change.at == 0 {
			steps = steps[:0]
		}
		steps, changed = append(steps, licenseStep{change.at, licenseUse{use.count, slices.Clone(use.nodes)}}), false
	}
	return steps
}
