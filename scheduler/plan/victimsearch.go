package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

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
	s.placement = place
	s.want = place.need
	s.victims = s.victims[:0]
	s.byCostPerGPU = s.byCostPerGPU[:0]
	s.steps = 0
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
