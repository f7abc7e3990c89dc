package plan

import "github.com/tessel-scheduler/tessel/scheduler/plan/timeline"

// fitNowLicensed is fitNow for a job that needs licenses.
func (pl *placer) fitNowLicensed(next queueEntry) []placement {
	licenses := &pl.nodes.licenses
	placements := pl.searchLicensed(next, licenses.queryAt(next.shape, viewActual, 0))
	if placements == nil {
		failed := next.shape
		if _, available := licenses.nodesFor(licenseQuery{shape: shape{resourceDemand: next.resourceDemand}, until: 1}); !available {
			failed.length, failed.limit = 0, 0
		}
		failed.noteFailure(&next.failedStarts)
	}
	return placements
}

// searchLicensed tries the nodes that hold the job's licenses already. Failing those, it takes a new license to the
// emptiest node, where that can serve the most jobs.
func (pl *placer) searchLicensed(next queueEntry, q licenseQuery) []placement {
	allowed, available := pl.nodes.licenses.nodesFor(q)
	if !available {
		return nil
	}
	defer func() { pl.among, pl.licensed = nil, nil }()
	var groups []nodeSet
	if pl.licensed = pl.nodes.licenses.holdingNodes(q); pl.licensed != nil {
		groups = append(groups, pl.licensed.within(allowed))
		for idle := len(pl.nodes.index.byIdle) - 1; idle >= next.devices && next.devices > 0 && next.nodeCount == 1 && allowed == nil; idle-- {
			groups = append(groups, pl.nodes.index.byIdle[idle])
		}
	}
	for _, pl.among = range append(groups, pl.groupsToLicense(next, allowed)...) {
		if pl.among != nil && pl.among.count() < next.nodeCount {
			continue
		}
		if placements := pl.search(next); placements != nil && pl.nodes.licenses.allow(q, placements) {
			return placements
		}
	}
	return nil
}

// groupsToLicense gives the sets of nodes to search. The best of the allowed nodes may need too many licenses together. So a
// job on several nodes also tries those that it had reserved, which no later job can have spoilt.
func (pl *placer) groupsToLicense(next queueEntry, allowed nodeSet) []nodeSet {
	before := pl.promises.previous[next.job.ID]
	if before == nil || next.nodeCount == 1 || pl.licensed == nil {
		return []nodeSet{allowed}
	}
	reserved := newNodeSet(len(pl.nodes.all))
	for _, part := range before.Parts {
		if n := pl.nodes.byName[part.Node]; n != nil {
			reserved.put(n.position, true)
		}
	}
	return []nodeSet{allowed, reserved}
}

// fitLaterLicensed is fitLater for a job that needs licenses. More nodes can be allowed only once their use changes.
func (pl *placer) fitLaterLicensed(next queueEntry, from timeline.Instant) (timeline.Instant, []placement) {
	licenses := &pl.nodes.licenses
	defer func() { pl.among, pl.licensed = nil, nil }()
	for at := from; at != timeline.Forever && licenses.couldServe(next.shape); {
		q := licenses.queryAt(next.shape, viewWithoutVictims, at)
		allowed, available := licenses.nodesFor(q)
		later := licenses.nextChange(q)
		if !available {
			at = later
			continue
		}
		pl.licensed = licenses.holdingNodes(q)
		for _, pl.among = range pl.groupsToLicense(next, allowed) {
			ready, placements := pl.searchLater(next, at)
			if ready == at && licenses.allow(q, placements) {
				return at, placements
			}
			if ready > at && pl.among == nil { // No node has room before then.
				later = ready
				break
			} else if ready > at {
				later = min(later, ready)
			}
		}
		at = later
	}
	return timeline.Forever, nil
}

// takesLicense reports whether the current job would need a new license on a node.
func (pl *placer) takesLicense(n *node) bool {
	return pl.licensed != nil && !pl.licensed.has(n.position)
}
