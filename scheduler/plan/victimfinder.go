package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// victimFinder finds the nodes on which preemption would let a job start, and the cheapest victims on each.
type victimFinder struct {
	now     time.Time
	nodes   *nodeTable
	demands *demandTable
	placer  *placer
	// candidates and spared are scratch memory.
	candidates []candidateNode
	spared     []*timeline.Timeline
}

// preemptionCost is the work that stopping a job throws away, in GPU-seconds.
type preemptionCost float64

const (
	// restartCost is the work that a victim is taken to lose however briefly it has run.
	restartCost = 10 * time.Minute
	// stoppingCost is the cost of a job that is stopping already. It is above zero so that no job waits for a
	// stopping job that is not in its way.
	stoppingCost preemptionCost = 1e-6
	// infiniteCost is the cost where no set of victims would make room.
	infiniteCost preemptionCost = math.MaxFloat64
	// maxSearchSteps is enough to try every set of nine victims.
	maxSearchSteps = 1024
)

func (f *victimFinder) costOf(b *booking) preemptionCost {
	if b.stopping {
		return stoppingCost
	}
	attempt := b.job.Last()
	width := rank.Held(attempt.Parts).Float()
	if width == 0 {
		width = max(b.CPUs(), inventory.OneCPU).Float() / 8
	}
	return preemptionCost(width * (max(f.now.Sub(attempt.AssignedAt), 0) + restartCost).Seconds())
}

type victim struct {
	*booking
	cost preemptionCost
}

// victimsOn lists the jobs that a class may preempt now, the most costly first.
func (f *victimFinder) victimsOn(n *node, class *preemptionClass) []victim {
	victims := make([]victim, 0, len(n.bookings))
	for i := range n.bookings {
		if b := &n.bookings[i]; !b.Reserved() && b.protectedUntil <= 0 && class.preempts(b.class) {
			victims = append(victims, victim{b, f.costOf(b)})
		}
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Compare(b.cost, a.cost) })
	return victims
}

// preemptionOption is a placement that becomes possible once its victims have stopped.
type preemptionOption struct {
	placement
	victims []victim
	cost    preemptionCost
}

// candidateNode is a node with a lower bound on the cost of preempting there.
type candidateNode struct {
	position int
	bound    preemptionCost
}

// options searches the nodes with the lowest bounds, and gives the cheapest option on each.
func (f *victimFinder) options(s shape) (options []preemptionOption) {
	f.candidates = f.candidates[:0]
	for i := range s.usable.all() {
		if !f.placer.among.allows(i) {
			continue
		}
		lowest := f.costBoundOn(s.resourceDemand, &f.nodes.all[i])
		// Waiting for jobs that are stopping anyway is always cheapest. Return at once, since a pass may get here
		// thousands of times.
		if lowest == 0 && s.nodeCount == 1 {
			if best := f.cheapestOptionOn(s, &f.nodes.all[i]); len(best.victims) > 0 && best.victims[0].stopping {
				return []preemptionOption{best}
			}
		}
		if lowest < infiniteCost {
			f.candidates = append(f.candidates, candidateNode{i, lowest})
		}
	}
	slices.SortFunc(f.candidates, func(a, b candidateNode) int { return cmp.Or(cmp.Compare(a.bound, b.bound), a.position-b.position) })
	bound := infiniteCost
	for _, next := range f.candidates {
		if len(options) >= s.nodeCount+maxPreemptionNodes || next.bound >= bound {
			break
		}
		if best := f.cheapestOptionOn(s, &f.nodes.all[next.position]); best.node != nil && (s.nodeCount > 1 || len(best.victims) > 0) {
			options = append(options, best)
			if s.nodeCount == 1 {
				bound = min(bound, best.cost)
			}
		}
	}
	return options
}

// cheapestOptionOn gives the cheapest set of victims on one node. The option's node is nil if even all the victims
// would not make room.
func (f *victimFinder) cheapestOptionOn(s shape, n *node) preemptionOption {
	cleared, victims := n.view(s.class, viewWithoutVictims), f.victimsOn(n, s.class)
	empty := cleared.timelineFor(s.length)
	for {
		// The job starts only when the victims have stopped, and must still end before any reservation. If it
		// cannot, try again without the victims that take longest to stop.
		var wait timeline.Instant
		for _, v := range victims {
			wait = max(wait, v.stopsAt())
		}
		search := victimSearch{length: wait.After(s.length), best: preemptionOption{cost: infiniteCost}, spared: f.spared}
		search.searchNeeds(f.demands.needsOn(s.resourceDemand, n), cleared, empty, victims)
		f.spared = search.spared
		if best := &search.best; best.node != nil {
			best.placement = f.placer.placementNow(cleared, &best.need, best.gpus, s.class)
			return *best
		}
		if len(victims) == 0 || !n.reserved {
			return search.best
		}
		empty = empty.Clone()
		victims = slices.DeleteFunc(victims, func(v victim) bool {
			if v.stopsAt() == wait {
				empty.Book(&v.Booking)
			}
			return v.stopsAt() == wait
		})
	}
}

// cachedBound is a result of costBoundOn. It is valid until the node's version changes.
type cachedBound struct {
	bound   preemptionCost
	version int
}

func (f *victimFinder) costBoundOn(demand *resourceDemand, n *node) preemptionCost {
	if demand.costBounds == nil {
		demand.costBounds = make([]cachedBound, len(f.nodes.all))
	}
	known := &demand.costBounds[n.position]
	if known.version == n.version+1 {
		return known.bound
	}
	fitsIn := func(mode viewMode) bool {
		v := n.view(demand.class, mode)
		return slices.ContainsFunc(f.demands.needsOn(demand, n), func(want need) bool { return v.hasRoom(&want, 1, 2) })
	}
	known.version = n.version + 1
	switch {
	case !n.hasPreemptible && demand.nodeCount == 1 || !fitsIn(viewWithoutVictims):
		known.bound = infiniteCost
	case (n.hasStopping || demand.nodeCount > 1) && fitsIn(viewWithoutStopping):
		known.bound = 0
	default:
		known.bound = f.preemptionCostsOn(n, demand.class)[demand.devices*int(oneIf(demand.gpu.Whole()))]
	}
	return known.bound
}

// preemptionCostsOn gives, for each count of whole GPUs, a lower bound on the cost of new victims that free so many.
func (f *victimFinder) preemptionCostsOn(n *node, class *preemptionClass) []preemptionCost {
	cleared := n.view(class, viewWithoutVictims)
	if cleared.preemptionCosts != nil && cleared != n {
		return cleared.preemptionCosts
	}
	var least preemptionCost
	each := make([]preemptionCost, len(n.GPUs))
	for _, v := range f.victimsOn(n, class) {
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
