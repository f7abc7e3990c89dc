package plan

import "slices"

// placer finds the best nodes and GPUs for a job, now or later. It books nothing.
type placer struct {
	nodes    *nodeTable
	demands  *demandTable
	promises *promises
	packer   *packer
	// placements are those found for the current job. chosen and ranked are scratch memory for best.
	placements, chosen []placement
	ranked             []*placement
	// among, unless nil, has the only nodes that the current job may have. licensed has those that hold its licenses already.
	among, licensed nodeSet
	// withRoom counts the nodes that would have room for the current job but for their reservations.
	withRoom int
}

// best gives the count best placements. They are in the order of their nodes, which sets the ranks of a job's nodes.
func (pl *placer) best(count int) []placement {
	if count == 1 {
		pl.placements[0] = *pl.bestPlacement()
		return pl.placements[:1]
	}
	// Placements are large, so sort pointers and copy each placement only once.
	pl.ranked, pl.chosen = pl.ranked[:0], pl.chosen[:0]
	for i := range pl.placements {
		pl.ranked = append(pl.ranked, &pl.placements[i])
	}
	if len(pl.placements) > count {
		slices.SortFunc(pl.ranked, byScore)
	}
	slices.SortFunc(pl.ranked[:count], func(a, b *placement) int { return a.node.position - b.node.position })
	for _, place := range pl.ranked[:count] {
		pl.chosen = append(pl.chosen, *place)
	}
	return pl.chosen
}

func (pl *placer) bestPlacement() *placement {
	best := &pl.placements[0]
	for i := range pl.placements {
		if byScore(&pl.placements[i], best) < 0 {
			best = &pl.placements[i]
		}
	}
	return best
}
