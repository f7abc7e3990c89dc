package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// viewMode says which of a node's bookings a job ignores. In every mode, the job ignores the set-asides that it may
// use, and those that it is unlikely to reach.
type viewMode int

const (
	viewActual viewMode = iota
	// viewWithoutPreemptors ignores the reservations of jobs that could preempt it.
	viewWithoutPreemptors
	// viewWithoutVictims ignores the jobs that it could preempt, from the end of their min_run.
	viewWithoutVictims
	// viewWithoutStopping ignores the jobs that are stopping.
	viewWithoutStopping
)

type view struct {
	class *preemptionClass
	mode  viewMode
	node  *node
}

// view gives a node as a class of job sees it: the node itself, or a copy that must never be booked on.
func (n *node) view(class *preemptionClass, mode viewMode) *node {
	differs := n.reserved && (class.admitted != "" || class.outOfReach != "" || mode == viewWithoutPreemptors) ||
		mode == viewWithoutVictims && n.hasPreemptible && class.hasVictims ||
		mode == viewWithoutStopping && n.hasStopping
	if !differs {
		return n
	}
	i := slices.IndexFunc(n.views, func(v view) bool { return v.class == class && v.mode == mode })
	if i < 0 {
		i = len(n.views)
		n.views = append(n.views, view{class, mode, n.makeView(class, mode, nil)})
	}
	n.views[i].node.promised = n.promised
	return n.views[i].node
}

// makeView also leaves out one job, unless that is nil.
func (n *node) makeView(class *preemptionClass, mode viewMode, without *job.Job) *node {
	v := &node{
		Node: n.Node, position: n.position, nodeTraits: n.nodeTraits, healthy: n.healthy, wantedByGPUJob: n.wantedByGPUJob,
		forecastsBarredFrom: timeline.Forever, bookings: make([]booking, 0, len(n.bookings)),
	}
	v.present = timeline.New(len(n.GPUs), n.present.KeptPerGPU, 1)
	v.resetTimeline(&v.present)
	changed := false
	for _, b := range n.bookings {
		until := b.To
		switch {
		case b.setAside != nil && class.admitted.has(b.setAside.position):
			until = 0
			if b.From == 1 {
				v.setAsideGPUs |= b.GPUs
			}
		case b.setAside != nil && class.outOfReach.has(b.setAside.position):
			until = 0
		case mode == viewWithoutPreemptors && class.mayBorrow(&b), mode == viewWithoutStopping && b.stopping, v.overridesReservation(&b), b.job == without:
			until = 0
		case mode == viewWithoutVictims && !b.Reserved() && class.preempts(b.class):
			until = min(b.To, b.protectedUntil)
		}
		changed = changed || until != b.To
		b.To = until
		if until > 0 {
			v.book(b)
		}
	}
	v.holds = slices.DeleteFunc(slices.Clone(n.holds), func(h hold) bool {
		return v.overridesReservation(&h.booking) || mode == viewWithoutPreemptors && class.mayBorrow(&h.booking) && class.minRun().Duration() <= n.openBackfill
	})
	if !changed {
		return n
	}
	return v
}

// overridesReservation reports whether a view ignores a reservation of GPUs that are now set aside for the view's
// class. Otherwise any waiting job would keep out every job of that class that has no time limit.
func (n *node) overridesReservation(b *booking) bool {
	return b.setAside == nil && b.From > 1 && b.GPUs&n.setAsideGPUs != 0 && b.class.admitted == ""
}

// mayBorrow reports whether a job of this class may start in the way of a booking, to be preempted in time.
func (class *preemptionClass) mayBorrow(b *booking) bool {
	if !b.Reserved() || class.longNotice || class.yields == job.PreemptBetween || b.From < class.minRun() {
		return false
	}
	if b.setAside != nil {
		// If this job's queue preempts other queues, their jobs could not take the set-aside GPUs back from it.
		return !b.setAside.Maintenance() && class.yields == job.PreemptNow && len(class.queue.Preempts) == 0
	}
	// A job that is booked from the next instant waits only for its victims.
	return b.From > 1 && b.class.preempts(class)
}
