package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// evictWithLicenses is evict for a job that needs licenses. It preempts their holders only if it cannot start otherwise.
// It takes the victims that have been chosen and marked already.
func (p *preemptor) evictWithLicenses(next queueEntry, chosen []blocker) bool {
	licenses := &p.nodes.licenses
	if _, available := licenses.nodesFor(licenses.queryAt(next.shape, viewWithoutVictims, 0)); !available {
		return false
	}
	scarce := licenses.scarcePools(next.shape)
	victims := slices.Concat(chosen, holdersOf(scarce, func(b *booking) bool { return b.stopping }))
	placements, forGPUs := p.roomOnceStopped(next)
	var marked [][]blocker
	for tries, groups := 0, p.victims.licenseVictims(scarce, next.class); placements == nil && len(groups) > 0 && tries < maxPreemptionNodes; groups = groups[1:] {
		marked = append(marked, groups[0])
		p.nodes.markAllStopping(groups[0])
		if _, available := licenses.nodesFor(licenses.queryAt(next.shape, viewWithoutStopping, 0)); available {
			placements, forGPUs = p.roomOnceStopped(next)
			tries++
		}
	}
	p.nodes.markAllStopping(forGPUs)
	if placements != nil {
		for _, group := range slices.Backward(marked) {
			victims = append(victims, p.neededOf(group, forGPUs, next, placements)...)
		}
	}
	victims = append(victims, forGPUs...)
	if placements != nil && len(victims) > 0 && p.nodes.fitUntil(lastStopAt(victims).After(next.length), next, placements, viewWithoutVictims) {
		p.preempt(next, placements, victims)
		return true
	}
	p.nodes.unmarkStopping(slices.Concat(forGPUs, slices.Concat(marked...)))
	return false
}

// roomOnceStopped finds a place for a job where it will have its licenses once the jobs that are stopping have gone.
func (p *preemptor) roomOnceStopped(next queueEntry) (placements []placement, victims []blocker) {
	q := p.nodes.licenses.queryAt(next.shape, viewWithoutStopping, 0)
	if placements = p.placer.searchLicensed(next, q); placements != nil {
		return slices.Clone(placements), nil
	}
	allowed, available := p.nodes.licenses.nodesFor(q)
	if !available {
		return nil, nil
	}
	p.placer.among = allowed
	defer func() { p.placer.among = nil }()
	if placements, victims = p.findVictims(next); placements == nil || !p.nodes.licenses.allow(q, placements) {
		return nil, nil
	}
	return placements, victims
}

// neededOf takes a group of license holders that are marked as stopping, and spares those that the job can do without.
func (p *preemptor) neededOf(group, forGPUs []blocker, next queueEntry, placements []placement) (needed []blocker) {
	var others []blocker
	for _, holder := range group {
		if slices.ContainsFunc(forGPUs, func(v blocker) bool { return v.job == holder.job }) {
			needed = append(needed, holder)
		} else {
			others = append(others, holder)
		}
	}
	p.nodes.unmarkStopping(others)
	if licenses := &p.nodes.licenses; licenses.allow(licenses.queryAt(next.shape, viewWithoutStopping, 0), placements) {
		return needed
	}
	p.nodes.markAllStopping(others)
	return group
}

// licenseVictims gives the groups of jobs that would each free some of a license if a class preempted them, the cheapest first.
// A group is one job, or all the jobs that share a node's license.
func (f *victimFinder) licenseVictims(pools []*licensePool, class *preemptionClass) (groups [][]blocker) {
	for _, pool := range pools {
		onNode := map[*node]int{}
		for _, holder := range holdersOf([]*licensePool{pool}, func(b *booking) bool { return !b.Reserved() && !b.stopping }) {
			if i, shared := onNode[holder.node]; shared && pool.Per == policy.PerNode {
				groups[i] = append(groups[i], holder)
			} else {
				onNode[holder.node], groups = len(groups), append(groups, []blocker{holder})
			}
		}
	}
	groups = slices.DeleteFunc(groups, func(group []blocker) bool {
		return slices.ContainsFunc(group, func(b blocker) bool { return b.protectedUntil > 0 || !class.preempts(b.class) })
	})
	cost := func(group []blocker) (sum preemptionCost) {
		for i := range group {
			sum += f.costOf(&group[i].booking)
		}
		return sum
	}
	slices.SortStableFunc(groups, func(a, b []blocker) int { return cmp.Compare(cost(a), cost(b)) })
	return groups
}
