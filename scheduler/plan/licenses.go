package plan

import (
	"iter"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A license is counted for the whole cluster, from the same bookings that hold GPUs. So it is reserved, lent by forecast and
// backfilled just as they are.

// licenseNeed is how many a request asks for of the license at some position among the site's.
type licenseNeed struct{ pool, count int }

// licenseTable has a pool for each of the site's licenses.
type licenseTable struct {
	rules *policy.Policy
	nodes int
	pools []licensePool
}

// licensePool is the use of one license.
type licensePool struct {
	*policy.License
	holders []licenseHolder
	// now counts what runs now. ever counts all the bookings, as if they were at one time.
	now, ever licenseUse
	// anyReserved means that a booking starts later, and anyClosed that such a one is not lent by forecast.
	anyReserved, anyClosed bool
	// awaited means that a job which lacks the license has had its turn.
	awaited bool
	// histories are cached until a booking changes.
	histories []licenseHistory
}

// licenseHolder points at a booking, so that it follows any change to that booking's end.
type licenseHolder struct {
	node         *node
	index, count int
}

func (h licenseHolder) booking() *booking { return &h.node.bookings[h.index] }

// licenseUse is how many of a license are taken. For a license that is counted by node, it also says where.
type licenseUse struct {
	count int
	nodes nodeSet
}

func (u *licenseUse) add(h licenseHolder) {
	if u.nodes == nil {
		u.count += h.count
	} else if !u.nodes.has(h.node.position) {
		u.nodes.put(h.node.position, true)
		u.count++
	}
}

func newLicenseTable(rules *policy.Policy, nodes int) licenseTable {
	t := licenseTable{rules, nodes, make([]licensePool, len(rules.Licenses))}
	for i := range t.pools {
		pool := &t.pools[i]
		if pool.License = &rules.Licenses[i]; pool.Per == policy.PerNode {
			pool.now.nodes, pool.ever.nodes = newNodeSet(nodes), newNodeSet(nodes)
		}
	}
	return t
}

// needsOf reports false for a request that names a license which the site no longer has.
func needsOf(request *job.Request, rules *policy.Policy) (needs []licenseNeed, known bool) {
	for _, license := range request.Licenses {
		pool := rules.LicenseIndex(license.Name)
		if pool < 0 {
			return nil, false
		}
		needs = append(needs, licenseNeed{pool, license.Count})
	}
	return needs, true
}

func (s shape) licensed() bool { return len(s.eligible.licenses) > 0 }

// noteLatest takes the booking that was last made on a node.
func (t *licenseTable) noteLatest(n *node) {
	b := &n.bookings[len(n.bookings)-1]
	for _, license := range b.job.Request.Licenses {
		i := t.rules.LicenseIndex(license.Name)
		if i < 0 {
			continue
		}
		pool, holder := &t.pools[i], licenseHolder{n, len(n.bookings) - 1, license.Count}
		if last := len(pool.holders) - 1; last >= 0 && pool.Per != policy.PerNode {
			if other := pool.holders[last].booking(); other.job == b.job && other.From == b.From { // The job has several nodes.
				continue
			}
		}
		pool.holders, pool.histories = append(pool.holders, holder), nil
		pool.ever.add(holder)
		if !b.Reserved() {
			pool.now.add(holder)
		}
		pool.anyReserved, pool.anyClosed = pool.anyReserved || b.Reserved(), pool.anyClosed || b.closed
	}
}

// invalidate must follow a change to the ends of bookings.
func (t *licenseTable) invalidate() {
	for i := range t.pools {
		t.pools[i].histories = nil
	}
}

// couldServe reports whether a job would have its licenses if no other job had any.
func (t *licenseTable) couldServe(s shape) bool {
	return !slices.ContainsFunc(s.eligible.licenses, func(need licenseNeed) bool {
		pool := &t.pools[need.pool]
		return pool.Takes(need.count, s.nodeCount) > int(*pool.Count)
	})
}

// licenseQuery asks where a job could have its licenses, from one instant up to another.
type licenseQuery struct {
	shape
	mode viewMode
	// without is a job whose own bookings do not count, or nil.
	without     *job.Job
	from, until timeline.Instant
}

// queryAt is for a job that starts at an instant.
func (t *licenseTable) queryAt(s shape, mode viewMode, at timeline.Instant) licenseQuery {
	if slices.ContainsFunc(s.eligible.licenses, func(need licenseNeed) bool { return t.pools[need.pool].anyClosed }) {
		s = s.byLimit()
	}
	return licenseQuery{shape: s, mode: mode, from: at, until: at.After(s.length)}
}

// tightUses gives the uses of a license, during a query, that leave fewer spare than the job would take if it shared none.
func (t *licenseTable) tightUses(need licenseNeed, q licenseQuery) iter.Seq[licenseUse] {
	pool := &t.pools[need.pool]
	most := int(*pool.Count) - pool.Takes(need.count, q.nodeCount)
	return func(yield func(licenseUse) bool) {
		switch {
		case pool.ever.count <= most:
		case !pool.anyReserved && q.from == 0 && q.mode == viewActual && q.without == nil: // Its use can only fall.
			yield(pool.now)
		default:
			steps := t.historyOf(pool, q)
			for i := stepAt(steps, q.from); i < len(steps) && steps[i].at < q.until; i++ {
				if steps[i].count > most && !yield(steps[i].licenseUse) {
					return
				}
			}
		}
	}
}

// nodesFor gives the nodes on which the licenses are to be had, which is nil for all. It reports false if there are too few.
// A job on several nodes may not be able to have them on just any of those together, so it must also ask allow.
func (t *licenseTable) nodesFor(q licenseQuery) (nodes nodeSet, available bool) {
	for _, need := range q.eligible.licenses {
		if nodes, available = t.narrow(nodes, need, q); !available {
			return nil, false
		}
	}
	return nodes, true
}

// narrow takes out of some nodes those on which one license is not to be had.
func (t *licenseTable) narrow(nodes nodeSet, need licenseNeed, q licenseQuery) (nodeSet, bool) {
	count := int(*t.pools[need.pool].Count)
	for use := range t.tightUses(need, q) {
		if use.nodes == nil || use.count > count || q.nodeCount > count {
			return nil, false
		}
		if use.count < count {
			continue
		}
		if nodes = use.nodes.within(nodes); nodes.count() < q.nodeCount {
			return nil, false
		}
	}
	return nodes, true
}

// allow reports whether a job could have its licenses on all of some placements.
func (t *licenseTable) allow(q licenseQuery, placements []placement) bool {
	return !slices.ContainsFunc(q.eligible.licenses, func(need licenseNeed) bool { return t.lacks(need, q, placements) })
}

func (t *licenseTable) lacks(need licenseNeed, q licenseQuery, placements []placement) bool {
	for use := range t.tightUses(need, q) {
		if use.nodes == nil {
			return true
		}
		for i := range placements {
			use.count += int(oneIf(!use.nodes.has(placements[i].node.position)))
		}
		if use.count > int(*t.pools[need.pool].Count) {
			return true
		}
	}
	return false
}

// holdingNodes gives the nodes that have, at the query's start, all of a job's licenses that are counted by node. It is nil
// if the job needs none of that kind.
func (t *licenseTable) holdingNodes(q licenseQuery) (nodes nodeSet) {
	for _, need := range q.eligible.licenses {
		switch pool := &t.pools[need.pool]; {
		case pool.Per != policy.PerNode:
		case q.from == 0:
			nodes = pool.now.nodes.within(nodes)
		default:
			steps := t.historyOf(pool, q)
			nodes = steps[stepAt(steps, q.from)].nodes.within(nodes)
		}
	}
	return nodes
}

// nextChange is when the use of any of a job's licenses next changes, after the query's start.
func (t *licenseTable) nextChange(q licenseQuery) timeline.Instant {
	next := timeline.Forever
	for _, need := range q.eligible.licenses {
		steps := t.historyOf(&t.pools[need.pool], q)
		if i := stepAt(steps, q.from) + 1; i < len(steps) {
			next = min(next, steps[i].at)
		}
	}
	return next
}

// scarcePools gives those of a job's licenses that it could not now have on every node.
func (t *licenseTable) scarcePools(s shape) (scarce []*licensePool) {
	for _, need := range s.eligible.licenses {
		for range t.tightUses(need, t.queryAt(s, viewActual, 0)) {
			scarce = append(scarce, &t.pools[need.pool])
			break
		}
	}
	return scarce
}

// holdersOf gives the bookings of some pools that pass a test.
func holdersOf(pools []*licensePool, test func(*booking) bool) (holders []blocker) {
	for _, pool := range pools {
		for _, holder := range pool.holders {
			if b := holder.booking(); test(b) {
				holders = append(holders, blocker{holder.node, *b})
			}
		}
	}
	return holders
}
