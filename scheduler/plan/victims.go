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

// preemptionCost is the work that stopping a job throws away, in GPU-seconds.
type preemptionCost float64

const (
	// restartCost is the work that a victim is taken to lose however briefly it has run.
	restartCost = 10 * time.Minute
	// stoppingCost is for one that is stopping already: next to nothing, but no reason to wait for it.
	stoppingCost preemptionCost = 1e-6
	// infiniteCost is the loss where no victims would make room.
	infiniteCost preemptionCost = math.MaxFloat64
	// maxSearchSteps is enough to try every set of nine victims.
	maxSearchSteps = 1024
)

func (p *pass) costOf(b *booking) preemptionCost {
	if b.stopping {
		return stoppingCost
	}
	attempt := b.job.Last()
	width := rank.Held(attempt.Parts).Float()
	if width == 0 {
		width = max(b.CPUs(), inventory.OneCPU).Float() / 8
	}
	return preemptionCost(width * (max(p.now.Sub(attempt.AssignedAt), 0) + restartCost).Seconds())
}

type victim struct {
	*booking
	cost preemptionCost
}

// victimsOn lists the jobs that a kind may preempt now, the dearest first.
func (p *pass) victimsOn(n *node, class *preemptionClass) []victim {
	victims := make([]victim, 0, len(n.bookings))
	for i := range n.bookings {
		if b := &n.bookings[i]; !b.Reserved() && b.protectedUntil <= 0 && class.preempts(b.class) {
			victims = append(victims, victim{b, p.costOf(b)})
		}
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Compare(b.cost, a.cost) })
	return victims
}

// preemptionOption is an offer that holds once some jobs are gone.
type preemptionOption struct {
	placement
	victims []victim
	cost    preemptionCost
}

// cheapestOptionOn gives none, with no node, if even all the victims would not make room.
func (p *pass) cheapestOptionOn(s shape, n *node) preemptionOption {
	cleared, victims := p.view(n, s.class, viewWithoutVictims), p.victimsOn(n, s.class)
	empty := p.timelineFor(cleared, s.length)
	for {
		// It starts only when they are gone, and must end in time even then. Failing that, the slowest stay.
		var wait timeline.Instant
		for _, v := range victims {
			wait = max(wait, v.stopsAt())
		}
		search := victimSearch{length: wait.After(s.length), best: preemptionOption{cost: infiniteCost}, spared: p.spared}
		search.searchNeeds(p.needsOn(s.resourceDemand, n), cleared, empty, victims)
		p.spared = search.spared
		if best := &search.best; best.node != nil {
			best.placement = p.placementNow(cleared, &best.need, best.gpus, s.class)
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

// victimSearch finds the dearest jobs to spare. Its first descent spares greedily, and the rest of its
// steps look for better.
type victimSearch struct {
	length timeline.Instant
	best   preemptionOption

	placement
	want            need
	victims, chosen []victim
	// byCostPerGPU has the victims' positions, the dearest for each GPU first.
	byCostPerGPU []int
	steps        int
	// spared has a timeline for each depth of the search, whose memory is used again.
	spared []*timeline.Timeline
}

func (s *victimSearch) searchNeeds(needs []need, cleared *node, empty *timeline.Timeline, victims []victim) {
	full := empty.Clone()
	for _, v := range victims {
		full.Book(&v.Booking)
	}
	for _, want := range needs {
		gpus, fits := empty.Fit(&want.Need, 0, s.length)
		if !fits {
			continue
		}
		_, hostSuffices := full.Fit(&timeline.Need{Resources: want.Resources, MustLeaveKept: want.MustLeaveKept}, 0, s.length)
		if want.Count != 1 || !hostSuffices && want.Share == inventory.WholeGPU {
			s.searchGPUs(placement{node: cleared, need: want}, gpus, empty, victims, hostSuffices)
			continue
		}
		for gpu := range gpus.All() { // Card by card, a search among many shards stays small.
			s.searchGPUs(placement{node: cleared, need: want}, timeline.OneGPU(gpu), empty, victims, hostSuffices)
		}
	}
}

func (s *victimSearch) searchGPUs(place placement, among timeline.GPUSet, empty *timeline.Timeline, victims []victim, hostSuffices bool) {
	s.placement, s.want, s.victims, s.byCostPerGPU, s.steps = place, place.need, s.victims[:0], s.byCostPerGPU[:0], 0
	s.want.Among = among
	if !hostSuffices {
		s.victims = append(s.victims, victims...)
	} else {
		// The others matter neither by their GPUs nor by their CPUs and memory.
		for _, v := range victims {
			if v.Overlaps(among, place.Portion) {
				s.victims = append(s.victims, v)
			}
		}
	}
	for i := range s.victims {
		s.byCostPerGPU = append(s.byCostPerGPU, i)
	}
	costPerGPU := func(i int) preemptionCost {
		return s.victims[i].cost / preemptionCost(max((s.victims[i].GPUs&among).Count(), 1))
	}
	slices.SortFunc(s.byCostPerGPU, func(a, b int) int { return cmp.Compare(costPerGPU(b), costPerGPU(a)) })
	if gpus, fits := empty.Fit(&s.want.Need, 0, s.length); fits {
		s.descend(0, empty, gpus, 0)
	}
}

// lowerBound is what the victims from one on must lose, even if a job could be spared GPU by GPU.
func (s *victimSearch) lowerBound(from int, gpus timeline.GPUSet) (lost preemptionCost) {
	spare := gpus.Count() - s.want.Count
	for _, i := range s.byCostPerGPU {
		if v := s.victims[i]; i >= from && v.Share == inventory.WholeGPU {
			held := (v.GPUs & gpus).Count()
			if held > spare {
				lost += v.cost * preemptionCost(held-spare) / preemptionCost(held)
			}
			spare = max(spare-held, 0)
		}
	}
	return lost
}

// descend takes a timeline that has room on some GPUs, with the victims from one on yet to be put back.
func (s *victimSearch) descend(from int, t *timeline.Timeline, gpus timeline.GPUSet, lost preemptionCost) {
	if s.steps++; lost+s.lowerBound(from, gpus) >= s.best.cost {
		return
	}
	if from == len(s.victims) {
		s.best = preemptionOption{s.placement, slices.Clone(s.chosen), lost}
		s.best.gpus = gpus
		return
	}
	for len(s.spared) <= from {
		s.spared = append(s.spared, &timeline.Timeline{})
	}
	v, spared := s.victims[from], s.spared[from]
	spared.CopyFrom(t)
	spared.Book(&v.Booking)
	if left, fits := spared.Fit(&s.want.Need, 0, s.length); fits {
		if s.descend(from+1, spared, left, lost); s.steps > maxSearchSteps {
			return
		}
	}
	s.chosen = append(s.chosen, v)
	s.descend(from+1, t, gpus, lost+v.cost)
	s.chosen = s.chosen[:len(s.chosen)-1]
}
