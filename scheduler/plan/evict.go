package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Eviction has some jobs stopped, so that another can start once they are gone.
type Eviction struct {
	Job     *job.Job
	Parts   []job.Part
	Victims []*job.Job
}

// Absence is a node that has only just fallen silent, as in the restart of a daemon. It may have room, or victims that are
// stopping already, so a job that was preempted meanwhile could lose its work for nothing.
type Absence struct {
	Node inventory.NodeName
	// Until is when preemption goes on without it.
	Until time.Time
}

// awaitedNode gives the absence that ends last, or nil if all have ended.
func (s *Snapshot) awaitedNode(now time.Time) (last *Absence) {
	for i := range s.Absent {
		if absence := &s.Absent[i]; absence.Until.After(now) && (last == nil || absence.Until.After(last.Until)) {
			last = absence
		}
	}
	return last
}

// These bound the work of a pass. A pass that preempts is followed by another at once, which does the rest.
const evictionsPerPass, maxPreemptionNodes = 64, 16

// preemptor makes room for jobs by stopping others, and keeps that room for them until it is free.
type preemptor struct {
	*schedule
	entries *entryMaker
	victims victimFinder
	// awaited is the node that preemption waits for, or nil.
	awaited *Absence
}

func (p *preemptor) mayPreemptMore() bool {
	return len(p.plan.Evictions) < evictionsPerPass && p.awaited == nil
}

func (p *preemptor) mayEvict(s shape) bool {
	return s.class.hasVictims && p.mayPreemptMore() && !p.demands.knownToFail(s.byLimit(), s.failedEvictions)
}

// evict claims a place for a job by the cheapest set of victims, if there is a set that lets it start.
func (p *preemptor) evict(next queueEntry) bool {
	if next.immediate || !p.mayEvict(next.shape) {
		return false
	}
	next.shape = next.byLimit()
	if next.licensed() {
		claimed := p.evictWithLicenses(next, nil)
		if !claimed {
			next.noteFailure(&next.failedEvictions)
		}
		return claimed
	}
	placements, victims := p.findVictims(next)
	// The job starts only when the victims on all its nodes have stopped, so it must fit until that much later.
	if len(victims) == 0 || !p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutVictims) {
		next.noteFailure(&next.failedEvictions)
		return false
	}
	p.preempt(next, placements, victims)
	return true
}

func (p *preemptor) findVictims(next queueEntry) (placements []placement, victims []blocker) {
	for _, option := range cheapestOptions(p.victims.options(next.shape), next.nodeCount) {
		option.Among = option.gpus
		placements = append(placements, option.placement)
		for _, v := range option.victims {
			victims = append(victims, blocker{p.nodes.realNode(&option.placement), *v.booking})
		}
	}
	return placements, victims
}

// preempt claims placements, and has those of the victims stopped that are not stopping yet.
func (p *preemptor) preempt(next queueEntry, placements []placement, victims []blocker) {
	eviction := Eviction{Job: next.job, Parts: p.claim(next, placements, victims)}
	for _, v := range victims {
		if !v.stopping && !slices.Contains(eviction.Victims, v.job) {
			eviction.Victims = append(eviction.Victims, v.job)
			p.nodes.markStopping(v.job)
		}
	}
	if len(eviction.Victims) > 0 {
		p.plan.Evictions = append(p.plan.Evictions, eviction)
	}
}

// cheapestOptions gives the count cheapest options in the order of their nodes, or nil if there are too few. The
// cost of a victim that spans nodes is counted once.
func cheapestOptions(options []preemptionOption, count int) []preemptionOption {
	if len(options) < count {
		return nil
	}
	paid := map[*job.Job]bool{}
	for i, sorted := 0, false; i < count; i++ {
		if !sorted {
			slices.SortStableFunc(options[i:], func(a, b preemptionOption) int {
				return cmp.Or(cmp.Compare(a.cost, b.cost), byScore(&a.placement, &b.placement))
			})
		}
		sorted = true
		for _, v := range options[i].victims {
			if len(v.job.Last().Parts) == 1 || paid[v.job] {
				continue
			}
			paid[v.job], sorted = true, false
			for k := i + 1; k < len(options); k++ {
				if slices.ContainsFunc(options[k].victims, func(other victim) bool { return other.job == v.job }) {
					options[k].cost -= v.cost
				}
			}
		}
	}
	slices.SortFunc(options[:count], func(a, b preemptionOption) int { return a.node.position - b.node.position })
	return options[:count]
}
