package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Eviction has some jobs stopped, so that another can start once they are gone.
type Eviction struct {
	Job     *job.Job
	Parts   []job.Part
	Victims []*job.Job
}

// These bound a pass. One that preempts is followed by another at once.
const evictionsPerPass, maxPreemptionNodes = 64, 16

func (p *pass) mayEvict(s shape) bool {
	return s.class.hasVictims && len(p.plan.Evictions) < evictionsPerPass && !p.demands.knownToFail(s, s.failedEvictions)
}

// evict claims a place for a job by the cheapest set of victims, if there is a set that lets it start.
func (p *pass) evict(next queueEntry) bool {
	if next.immediate || !p.mayEvict(next.shape) {
		return false
	}
	var placements []placement
	var victims []blocker
	for _, o := range cheapestOptions(p.victims.options(next.shape), next.nodeCount) {
		o.Among = o.gpus
		placements = append(placements, o.placement)
		for _, v := range o.victims {
			victims = append(victims, blocker{p.nodes.realNode(&o.placement), *v.booking})
		}
	}
	// On each node it waits for the victims on all the others too.
	if len(victims) == 0 || !p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutVictims) {
		next.noteFailure(&next.failedEvictions)
		return false
	}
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
	return true
}

// cheapestOptions takes some in the order of their nodes, or none if there are too few. A victim that spans
// nodes is paid for once.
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
