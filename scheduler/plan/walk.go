package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// reserveInOrder gives the first jobs their turns, and returns the part of the queue that has those which are left to
// backfill. A job has its turn unless as many as may hold reservations are ahead of it for every GPU that it could use.
func (p *pass) reserveInOrder() (rest []queueEntry) {
	depth := int(p.rules.Reservations)
	for i := range p.jobs.queue {
		e := &p.jobs.queue[i]
		if e.turn != turnHoldsClaim && p.isCrowdedOut(e.gpuDemand, depth) {
			if rest == nil {
				rest = p.jobs.queue[i:]
			}
			continue
		}
		crowdedOut := false
		if e.turn != turnInOrder || e.immediate || len(p.promises.marked) > 0 || !e.overLimit() || e.mayAwaitLimit() {
			p.takeTurn(e, func(next queueEntry) bool {
				crowdedOut = p.isCrowdedOut(next.gpuDemand, depth)
				return !crowdedOut && p.startOrReserve(next)
			})
		}
		if !crowdedOut {
			e.turn = turnTaken
		} else if rest == nil {
			rest = p.jobs.queue[i:]
		}
	}
	return rest
}

// maxUpcoming bounds the work of a pass in which many jobs each wait for different nodes.
const maxUpcoming = 256

func (p *pass) isCrowdedOut(demand *gpuDemand, depth int) bool {
	return len(p.upcoming) >= max(maxUpcoming, depth) || p.considered.reaches(depth, demand, &demand.considered)
}

// startOrReserve is one job's turn. It reports whether the next member of an array should have a turn too.
func (p *pass) startOrReserve(next queueEntry) bool {
	p.promises.withdraw(next.job.ID)
	starts, placed := len(p.plan.Starts), false
	if next.flexible {
		next, placed = p.chooseSize(next)
	}
	mayReserve := next.holdsOut || p.reserver.mayReserve(next)
	if !placed {
		var allowed bool
		if next, allowed = p.withinLimits(next); !allowed {
			p.refuse(next)
			return p.awaitLimit(next)
		}
		if next.devices == 0 && mayReserve {
			next = p.inTurn(next)
		}
		placed = p.place(next)
	}
	if placed {
		if len(p.plan.Starts) > starts && len(p.promises.previous) > 0 { // Only a second pass compares the starts.
			p.decided = append(p.decided, decision{job: next.job})
		}
		return true
	}
	if next.immediate {
		p.refuse(next)
		return false
	}
	// Only the first job that lacks a license reserves anything. The others would keep GPUs from jobs that can use them.
	scarce := p.nodes.licenses.scarcePools(next.shape)
	isBehindOthers := len(scarce) > 0 && !slices.ContainsFunc(scarce, func(pool *licensePool) bool { return !pool.awaited })
	if isBehindOthers && !next.holdsOut || !p.nodes.licenses.couldServe(next.shape) {
		return false
	}
	if mayReserve && !p.reserver.reserve(next) || !mayReserve && !p.demands.hasNodesFor(p.inTurn(next).resourceDemand) {
		return false
	}
	for _, pool := range scarce {
		pool.awaited = true
	}
	p.entries.noteSize(next)
	p.considered.add(next.gpuDemand, len(p.nodes.all))
	p.upcoming = append(p.upcoming, next.job)
	return true
}

// inTurn lets a large CPU-only job have what a node keeps for its free GPUs.
func (s *schedule) inTurn(next queueEntry) queueEntry {
	if key := next.key; next.devices == 0 && !s.demands.minUnkept.Covers(&next.Resources) {
		key.inTurn = true
		next.resourceDemand = s.demands.resourceDemandOf(key)
	}
	return next
}

// backfill starts whatever fits around the reservations, however far down the queue it is.
func (p *pass) backfill(rest []queueEntry) {
	try := func(next queueEntry) bool {
		placed := p.placeAtAnySize(next)
		if !placed {
			p.refuse(next)
		}
		return placed
	}
	backfill := func(next *queueEntry) {
		if next.turn != turnTaken && p.cannotPlace(next) {
			p.entries.lines.noteWaiting(next.line)
		} else {
			p.takeTurn(next, try)
		}
	}
	p.markHopeless(rest)
	order := shortFirst
	if p.rules.Order == policy.FIFO || p.runs != nil { // With forecasts, the order has short jobs early already.
		order = asQueued
	}
	for next := range order(rest) {
		if !next.class.outranked {
			backfill(next)
		}
	}
	for i := 0; i < len(rest) && p.classes.anyOutranked; i++ {
		if next := &rest[i]; next.class.outranked {
			backfill(next)
		}
	}
}

// cannotPlace rules out most of a long queue from the queue entry alone, without the cost of reading the job.
func (p *pass) cannotPlace(next *queueEntry) bool {
	return !next.immediate && (next.turn == turnInOrder && next.overLimit() || p.demands.knownToFail(next.shape, next.failedStarts) && !p.preemptor.mayEvict(next.shape))
}

// takeTurn tries to place a job. For an array, it tries one member after another until one fails.
func (p *pass) takeTurn(e *queueEntry, try func(queueEntry) bool) {
	switch {
	case e.turn == turnTaken:
	case e.turn == turnHoldsClaim:
		p.preemptor.startOutsideClaim(p.entries.atAwaitedSize(*e))
	case !e.array:
		try(*e)
	default:
		member, passed := *e, int32(0)
		for ordinal := range e.job.Request.Array.InStartOrder(e.job.Ready()) {
			if passed++; passed <= e.membersPlaced {
				continue
			}
			member.job = e.job.Member(ordinal)
			if !try(member) {
				return
			}
			e.membersPlaced++
		}
	}
}

// markHopeless marks as taken the entries for which no node has room, however short they are, so that backfill need not
// sort them. That is most of a long queue.
func (p *pass) markHopeless(rest []queueEntry) {
	for i := range rest {
		if e := &rest[i]; e.turn == turnInOrder && !e.immediate && !e.class.hasVictims && !p.placer.anyRoomFor(e.resourceDemand) {
			e.turn = turnTaken
		}
	}
}
