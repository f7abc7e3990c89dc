package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// victimSearch is a branch-and-bound search for the cheapest victims on one node. Its first descent greedily spares
// the most costly jobs, and its other steps look for a better set.
type victimSearch struct {
	length timeline.Instant
	best   preemptionOption

	placement
	want            need
	victims, chosen []victim
	// byCostPerGPU has the victims' indexes, the highest cost for each GPU first.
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
		_, resourcesSuffice := full.Fit(&timeline.Need{Resources: want.Resources, MustLeaveKept: want.MustLeaveKept}, 0, s.length)
		if want.Count != 1 || !resourcesSuffice && want.Share == inventory.WholeGPU {
			s.searchGPUs(placement{node: cleared, need: want}, gpus, empty, victims, resourcesSuffice)
			continue
		}
		for gpu := range gpus.All() { // One search for each GPU keeps a search among many shards small.
			s.searchGPUs(placement{node: cleared, need: want}, timeline.OneGPU(gpu), empty, victims, resourcesSuffice)
		}
	}
}

func (s *victimSearch) searchGPUs(place placement, among timeline.GPUSet, empty *timeline.Timeline, victims []victim, resourcesSuffice bool) {
	s.placement = place
	s.want = place.need
	s.victims = s.victims[:0]
	s.byCostPerGPU = s.byCostPerGPU[:0]
	s.steps = 0
	s.want.Among = among
	if !resourcesSuffice {
		s.victims = append(s.victims, victims...)
	} else {
		// CPUs and memory suffice, so only the victims on these GPUs can matter.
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

// lowerBound is the least that victims[from:] must add to the cost, even if a job could be spared GPU by GPU.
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

// descend decides whether to spare each of victims[from:]. The timeline has only the jobs spared so far, and has
// room on gpus.
func (s *victimSearch) descend(from int, t *timeline.Timeline, gpus timeline.GPUSet, lost preemptionCost) {
	s.steps++
	if lost+s.lowerBound(from, gpus) >= s.best.cost {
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
		s.descend(from+1, spared, left, lost)
		if s.steps > maxSearchSteps {
			return
		}
	}
	s.chosen = append(s.chosen, v)
	s.descend(from+1, t, gpus, lost+v.cost)
	s.chosen = s.chosen[:len(s.chosen)-1]
}
