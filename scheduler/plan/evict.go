package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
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
	return s.class.hasVictims && len(p.plan.Evictions) < evictionsPerPass && !p.knownToFail(s, s.failedEvictions)
}

// evict claims a place for a job by the cheapest set of victims, if there is a set that lets it start.
func (p *pass) evict(next queueEntry) bool {
	if next.immediate || !p.mayEvict(next.shape) {
		return false
	}
	var placements []placement
	var victims []blocker
	for _, o := range cheapestOptions(p.preemptionOptions(next.shape), next.nodeCount) {
		o.Among = o.gpus
		placements = append(placements, o.placement)
		for _, v := range o.victims {
			victims = append(victims, blocker{p.realNode(&o.placement), *v.booking})
		}
	}
	// On each node it waits for the victims on all the others too.
	if len(victims) == 0 || !p.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutVictims) {
		next.noteFailure(&next.failedEvictions)
		return false
	}
	eviction := Eviction{Job: next.job, Parts: p.claim(next, placements, victims)}
	for _, v := range victims {
		if !v.stopping && !slices.Contains(eviction.Victims, v.job) {
			eviction.Victims = append(eviction.Victims, v.job)
			p.markStopping(v.job)
		}
	}
	if len(eviction.Victims) > 0 {
		p.plan.Evictions = append(p.plan.Evictions, eviction)
	}
	return true
}

func (p *pass) markStopping(j *job.Job) {
	for _, part := range j.Last().Holding() {
		if n := p.byName[part.Node]; n != nil {
			b := &n.bookings[slices.IndexFunc(n.bookings, func(b booking) bool { return b.job == j })]
			b.To, b.stopping, n.hasStopping, n.full = b.stopsAt(), true, true, nil
			n.invalidate()
		}
	}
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

// candidateNode is a node, with a loss that no ousting there is below.
type candidateNode struct {
	position int
	bound    preemptionCost
}

// preemptionOptions weighs the nodes that promise the least loss.
func (p *pass) preemptionOptions(s shape) (options []preemptionOption) {
	p.candidates = p.candidates[:0]
	for i := range s.usable.all() {
		lowest := p.costBoundOn(s.resourceDemand, &p.nodes[i])
		// Nothing beats waiting for jobs that are stopping anyway, and a pass may do so thousands of times.
		if lowest == 0 && s.nodeCount == 1 {
			if best := p.cheapestOptionOn(s, &p.nodes[i]); len(best.victims) > 0 && best.victims[0].stopping {
				return []preemptionOption{best}
			}
		}
		if lowest < infiniteCost {
			p.candidates = append(p.candidates, candidateNode{i, lowest})
		}
	}
	slices.SortFunc(p.candidates, func(a, b candidateNode) int { return cmp.Or(cmp.Compare(a.bound, b.bound), a.position-b.position) })
	bound := infiniteCost
	for _, next := range p.candidates {
		if len(options) >= s.nodeCount+maxPreemptionNodes || next.bound >= bound {
			break
		}
		if best := p.cheapestOptionOn(s, &p.nodes[next.position]); best.node != nil && (s.nodeCount > 1 || len(best.victims) > 0) {
			if options = append(options, best); s.nodeCount == 1 {
				bound = min(bound, best.cost)
			}
		}
	}
	return options
}

// cachedBound holds until its node changes.
type cachedBound struct {
	bound   preemptionCost
	version int
}

func (p *pass) costBoundOn(demand *resourceDemand, n *node) preemptionCost {
	if demand.costBounds == nil {
		demand.costBounds = make([]cachedBound, len(p.nodes))
	}
	known := &demand.costBounds[n.position]
	if known.version == n.version+1 {
		return known.bound
	}
	fitsIn := func(mode viewMode) bool {
		v := p.view(n, demand.class, mode)
		return slices.ContainsFunc(p.needsOn(demand, n), func(want need) bool { return p.hasRoom(v, &want, 1, 2) })
	}
	switch known.version = n.version + 1; {
	case !n.hasPreemptible && demand.nodeCount == 1 || !fitsIn(viewWithoutVictims):
		known.bound = infiniteCost
	case (n.hasStopping || demand.nodeCount > 1) && fitsIn(viewWithoutStopping):
		known.bound = 0
	default:
		known.bound = p.preemptionCostsOn(n, demand.class)[demand.devices*int(oneIf(demand.gpu.Whole()))]
	}
	return known.bound
}

// preemptionCostsOn gives, for each count of whole GPUs, a loss that no new victims who free those are below.
func (p *pass) preemptionCostsOn(n *node, class *preemptionClass) []preemptionCost {
	cleared := p.view(n, class, viewWithoutVictims)
	if cleared.preemptionCosts != nil && cleared != n {
		return cleared.preemptionCosts
	}
	var least preemptionCost
	each := make([]preemptionCost, len(n.GPUs))
	for _, v := range p.victimsOn(n, class) {
		if !v.stopping {
			least = v.cost
			for gpu := range v.GPUs.All() {
				each[gpu] += v.cost / preemptionCost(v.GPUs.Count())
			}
		}
	}
	idle := cleared.present.Now().Idle
	if cleared.reserved {
		full := cleared.fullTimeline()
		idle &= full.Step(full.Find(1)).Idle
	}
	costs := make([]preemptionCost, 1, len(n.GPUs)+1)
	for gpu := range idle.All() {
		costs = append(costs, each[gpu])
	}
	slices.Sort(costs)
	var sum preemptionCost
	for i, cost := range costs {
		sum += cost
		costs[i] = max(sum, least)
	}
	cleared.preemptionCosts = costs
	return costs
}

// hasRoom reports whether a need is met from now until an instant, for a job of some length.
func (p *pass) hasRoom(n *node, want *need, length, until timeline.Instant) bool {
	_, fits := n.present.FitNow(&want.Need)
	if fits && n.reserved {
		_, fits = p.timelineFor(n, length).Fit(&want.Need, 0, until)
	}
	return fits
}
