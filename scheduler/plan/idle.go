package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// maxIdleWaiters bounds the distinct requests that are tried in place of idle jobs.
const maxIdleWaiters = 64

// idleGains is what stopping some idle jobs would do.
type idleGains struct {
	idle []job.ID
	// waiters has, for each idle job that is in the way, a job that would start sooner.
	waiters map[job.ID]job.ID
}

// Waiter gives a waiting job that would start sooner in place of an idle one, and false if there is none. It takes all
// the jobs that are idle, in order, since it may take several of them to make room.
func (plan *Plan) Waiter(running job.ID, idle []job.ID) (job.ID, bool) {
	plan.mutex.Lock()
	defer plan.mutex.Unlock()
	e := &plan.explainer
	if e.idleGains == nil || !slices.Equal(e.idleGains.idle, idle) {
		e.idleGains = &idleGains{idle, e.findWaiters(idle)}
	}
	waiter, found := e.idleGains.waiters[running]
	return waiter, found
}

func (e *explainer) findWaiters(idle []job.ID) map[job.ID]job.ID {
	p, waiters, tried := e.pass, map[job.ID]job.ID{}, map[*resourceDemand]bool{}
	if !slices.ContainsFunc(p.jobs.waiting, func(j *job.Job) bool { return j.Request.Devices() > 0 }) {
		return nil
	}
	isIdle := func(j *job.Job) bool {
		_, found := slices.BinarySearchFunc(idle, j.ID, job.ID.Compare)
		return found
	}
	with, without := p.scratch(func(*job.Job) bool { return false }), p.scratch(isIdle)
	for _, waiting := range p.jobs.waiting {
		if len(tried) == maxIdleWaiters || len(waiters) == len(idle) {
			break
		}
		queued := p.entries.entryOf(waiting)
		if queued.devices == 0 || tried[queued.resourceDemand] {
			continue
		}
		j := nextMember(queued.job)
		// A job that waits only for its victims needs no further GPU.
		if own := e.reservationOf(j); own != nil && own.victims != nil || p.plan.startOf(j) != nil || p.limits.isThrottled(j) {
			continue
		}
		next, allowed := without.withinLimits(without.scratchEntry(j))
		if !allowed {
			continue
		}
		at, placements := without.placer.fitLater(next, 1)
		placements = without.nodes.onRealNodes(placements)
		before := len(waiters)
		for _, b := range with.idleInTheWay(next, placements, at, isIdle) {
			if _, taken := waiters[b.job.ID]; !taken {
				waiters[b.job.ID] = j.ID
			}
		}
		if len(waiters) == before {
			tried[queued.resourceDemand] = true
		} else {
			without.bookScratch(next, placements, at)
		}
	}
	return waiters
}

// idleInTheWay gives the idle jobs that keep a job from having placements at an instant, unless it could start as soon without those.
func (s *scratchSchedule) idleInTheWay(next queueEntry, placements []placement, at timeline.Instant, isIdle func(*job.Job) bool) (inTheWay []*booking) {
	own, allowed := s.withinLimits(s.scratchEntry(next.job))
	if otherwise, _ := s.placer.fitLater(own, 1); placements == nil || allowed && otherwise <= at {
		return nil
	}
	for _, place := range placements {
		n := s.nodes.realNode(&place)
		t := n.fullTimeline()
		short := !t.Step(t.Find(at)).Covers(&place.Resources)
		for i := range n.bookings {
			if b := &n.bookings[i]; b.job.State.Placed() && isIdle(b.job) && b.latestEnd > at && (short || b.Overlaps(place.gpus, place.Portion)) {
				inTheWay = append(inTheWay, b)
			}
		}
	}
	return inTheWay
}
