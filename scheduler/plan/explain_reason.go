package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// diagnosis is a Wait with the evidence for it.
type diagnosis struct {
	Wait
	// placements is where the job has its reservation, or else where it would fit first.
	placements []placement
	blockers   []blocker
	// prospect is set if the expected start is from one.
	prospect *Prospect
	// license is set if one is what the job waits for.
	license *licenseShortage
}

func (e *explainer) diagnose(next queueEntry) diagnosis {
	var d diagnosis
	begin := max(0, e.pass.instantOf(next.job.Request.Begin))
	var at timeline.Instant
	own := e.reservationOf(next.job)
	e.pass.bookForecasts(e.pass.runs, false)
	if _, allowed := e.pass.withinLimits(next); own == nil && !allowed && begin == 0 {
		return diagnosis{Wait: e.limitWait(next)}
	}
	if own != nil {
		next = e.pass.inTurn(next)
		at, d.placements, d.ExpectedStart, d.IsForecast = own.start, own.placements, e.pass.timeOf(own.start), own.isForecast
	} else {
		at, d.placements = e.pass.placer.fitLater(next, max(begin, 1))
		d.placements = e.pass.nodes.onRealNodes(d.placements)
	}
	if d.ExpectedStart.IsZero() && begin == 0 {
		d.prospect = e.prospectOf(next.job)
	}
	if d.prospect != nil {
		d.ExpectedStart, d.IsForecast = d.prospect.Start, true
	}
	if e.pass.entries.lines.hasWaiting(next.line) && e.fitsOnlyByForecast(next) {
		next.shape = next.byLimit()
	}
	withRoom := e.nodesWithRoom(next.shape)
	switch license := e.licenseShortageOf(next, withRoom); {
	case own != nil && own.victims != nil:
		d.blockers = own.victims
		d.Reason = job.Reason{Code: job.ReasonResources, Text: "preempts " + nameJobs(jobsOf(d.blockers)), BlockedBy: jobsOf(d.blockers)}
	case begin > 0:
		d.ExpectedStart = e.pass.timeOf(at)
		d.IsForecast = at > begin && e.pass.restsOnForecast(next, d.placements, at)
		d.Reason = job.Reason{Code: job.ReasonBegin, Text: "asked not to start for another " + formatLength(begin)}
		if at > begin {
			d.blockers = findHolders(next, d.placements, at)
		}
	case d.placements == nil:
		d.Reason = e.noNodeReason(next)
	case license != nil:
		d.Reason, d.license = license.reason, license
	case len(withRoom) >= next.nodeCount:
		d.blockers = e.reservationsAgainst(next, withRoom)
		d.Reason = job.Reason{Code: job.ReasonReservation, BlockedBy: jobsOf(d.blockers)}
		d.Reason.Text = "would delay " + nameJobs(d.Reason.BlockedBy)
		if len(d.blockers) == 0 {
			d.Reason = job.Reason{Code: job.ReasonResources, Text: "is about to start"}
		} else if i := slices.IndexFunc(d.blockers, func(b blocker) bool { return b.setAside != nil }); i >= 0 {
			d.Reason.Text = describeSetAsideWait(next, d.blockers[i])
		}
	default:
		// The job may be waiting for a start and not for an end: a GPU job that starts can free some of what was
		// kept.
		d.blockers = findHolders(next, d.placements, at)
		if len(d.blockers) == 0 {
			d.blockers = findHolders(next, d.placements, timeline.Horizon)
		}
		d.Reason = job.Reason{Code: job.ReasonResources, Text: describeShortage(&next.gpu, d.placements), BlockedBy: jobsOf(d.blockers)}
		d.Reason = e.withSizes(next, d.Reason)
	}
	return d
}

// describeSetAsideWait explains a job that would fit now, but for an operator's reservation.
func describeSetAsideWait(next queueEntry, reserved blocker) string {
	needed := "GPUs"
	if next.devices == 0 {
		needed = "CPUs"
	}
	text := fmt.Sprintf("needs %s that are %s", needed, reserved.describeSetAside())
	if reserved.From > 1 && next.job.Request.Time == 0 {
		return "has no --time, and " + text
	}
	return text
}

// limitWait explains a job that withinLimits holds back.
func (e *explainer) limitWait(next queueEntry) (wait Wait) {
	if throttle := e.pass.limits.throttleOf(next.job); e.pass.limits.isThrottled(next.job) {
		return Wait{Reason: job.Reason{
			Code: job.ReasonLimit, BlockedBy: throttle.firstHolders(),
			Text: fmt.Sprintf("may run only %s at once", job.Count(int(throttle.Most), "member")),
		}}
	}
	counters := next.limits.counters
	full := slices.IndexFunc(counters, func(counter *limitCounter) bool {
		return next.lacksRoomUnder(counter) && counter.left() < next.wants(counter)
	})
	if full >= 0 {
		counter := counters[full]
		wait.Reason = job.Reason{
			Code: job.ReasonLimit, BlockedBy: counter.firstHolders(),
			Text: fmt.Sprintf("would pass the limit of %s for %s, with %.6g held or reserved", counter.Describe(counter.Most), counter.Scope, counter.Number(counter.used)),
		}
	} else {
		counter := counters[slices.IndexFunc(counters, next.lacksRoomUnder)]
		first := counter.waiter.job.ID
		wait.Reason = job.Reason{
			Code: job.ReasonLimit, BlockedBy: []job.ID{first},
			Text: fmt.Sprintf("would delay job %s, which waits for room under the limit of %s for %s", first, counter.Describe(counter.Most), counter.Scope),
		}
	}
	if waiter := next.ownLimitWaiter(); waiter != nil && waiter.at < timeline.Horizon {
		at, placements := e.pass.placer.fitLater(next, max(waiter.at, 1))
		wait.ExpectedStart = e.pass.timeOf(at)
		wait.IsForecast = at < timeline.Horizon && (waiter.isForecast || anyInTheWay(placements, at, (*booking).endsByForecast))
	}
	return wait
}

func singletonReason(other *job.Job) job.Reason {
	id := other.ID.Array()
	return job.Reason{Code: job.ReasonDependency, Text: fmt.Sprintf("needs job %s to end, which has the same name", id), BlockedBy: []job.ID{id}}
}

// noNodeReason explains a job that too few nodes could take, even when empty.
func (e *explainer) noNodeReason(next queueEntry) job.Reason {
	if reason, missing := e.missingLicenseReason(next); missing {
		return reason
	}
	request := next.request()
	models := newModelMatcher(e.pass.rules, request.Models)
	for i := range e.pass.nodes.all {
		n := &e.pass.nodes.all[i]
		if !couldHold(n.Node, request, models, e.pass.rules) {
			continue
		}
		if n.Unavailable != "" {
			return job.Reason{Code: job.ReasonUnavailable, Text: fmt.Sprintf("needs node %s, but %s", n.Name, n.Unavailable)}
		}
		for gpu := range models.among(n.GPUs).All() {
			if problem := gpuProblem(&n.GPUs[gpu], &request.GPUNeed); problem != "" && next.devices > 0 {
				return job.Reason{Code: job.ReasonUnavailable, Text: fmt.Sprintf("needs GPU %s:%d, but %s", n.Name, n.GPUs[gpu].Index, problem)}
			}
		}
		if next.devices == 0 && len(e.pass.demands.needsOn(next.resourceDemand, n)) == 0 {
			reason := job.Reason{Code: job.ReasonResources, Text: fmt.Sprintf("needs %s, but until its turn comes, %s gives CPU-only jobs at most %s while a GPU job waits",
				describeRequest(request), n.Name, cmp.Or(describeAmounts("", n.unkept), "nothing"))}
			if first := slices.IndexFunc(e.pass.jobs.waiting, func(other *job.Job) bool {
				return other.Request.Devices() > 0 && e.pass.entries.queueEntryOf(other).usable.has(i)
			}); first >= 0 {
				reason.BlockedBy = []job.ID{e.pass.jobs.waiting[first].ID}
			}
			return reason
		}
	}
	return job.Reason{Code: job.ReasonUnavailable, Text: "needs " + describeRequest(request) + ", which no node has any more"}
}

// describeShortage names what is lacking on the first placement that has no room now.
func describeShortage(asked *job.GPUNeed, placements []placement) string {
	for _, place := range placements {
		t, where := &place.node.present, place.node.Name
		now, unkept := t.Now(), t.Unkept(0)
		free, kept := now.NonNegative(), t.KeptPerGPU.Scale(now.FreeShare)
		switch gpus := t.Usable(0, place.Among, place.Portion).Count(); {
		case gpus < place.Count && asked.Whole():
			return fmt.Sprintf("needs %s; %s has %d free", asked.Describe(), where, gpus)
		case gpus < place.Count && asked.GPUs > 0:
			var most inventory.Share
			for gpu := range t.Usable(0, place.Among, timeline.Portion{}).All() {
				most = max(most, t.Cells(0)[gpu].Free)
			}
			return fmt.Sprintf("needs %s; %s has %s free", asked.Describe(), where, most)
		case gpus < place.Count:
			return fmt.Sprintf("needs %s; %s has no room for that", asked.Describe(), where)
		case now.Lacks(&place.Resources, timeline.CPU):
			return fmt.Sprintf("needs %s; %s has %s free", describeCPUs(place.CPUs()), where, free.CPUs())
		case now.Lacks(&place.Resources, timeline.Memory):
			return fmt.Sprintf("needs %s of memory; %s has %s free", place.Memory(), where, free.Memory())
		case place.MustLeaveKept && unkept.Lacks(&place.Resources, timeline.CPU):
			return fmt.Sprintf("needs %s; %s keeps %s for its free GPUs", describeCPUs(place.CPUs()), where, kept.CPUs())
		case place.MustLeaveKept && unkept.Lacks(&place.Resources, timeline.Memory):
			return fmt.Sprintf("needs %s of memory; %s keeps %s for its free GPUs", place.Memory(), where, kept.Memory())
		}
	}
	return "needs room on " + job.Count(len(placements), "node") + " at once"
}

// gpuProblem says why some or all of a GPU cannot be had, and is empty if nothing is amiss.
func gpuProblem(gpu *inventory.GPU, need *job.GPUNeed) string {
	var modeProblem string
	if gpu.ExclusiveMode && !need.Whole() && need.MIG == "" {
		modeProblem = "its compute mode is exclusive, so it takes no shards; ask for --gpus 1, or have root run `nvidia-smi -c DEFAULT`"
	}
	if gpu.Problem != "" || gpu.MIG == nil {
		return cmp.Or(gpu.Problem, modeProblem)
	}
	for _, instance := range gpu.MIG.Instances {
		if instance.Problem != "" {
			return instance.Problem
		}
	}
	return cmp.Or(gpu.MIG.Stuck, modeProblem)
}

// withAvoidance begins a reason with the nodes that the job keeps off, since it may be waiting beside their free GPUs.
func (e *explainer) withAvoidance(next queueEntry, reason job.Reason) job.Reason {
	if text := e.describeAvoidance(next); text != "" {
		reason.Text, reason.Node = text+"; "+reason.Text, e.pass.entries.avoidedBy(next.job)[0]
	}
	return reason
}

// describeAvoidance names the nodes that a job keeps off, and is empty if there are none.
func (e *explainer) describeAvoidance(next queueEntry) string {
	if len(e.pass.snapshot.Avoided) == 0 {
		return ""
	}
	nodes := e.pass.entries.requestOf(next.job, next.class).NotOn[len(next.job.Request.NotOn):]
	if len(nodes) == 0 {
		return ""
	}
	first := &e.pass.snapshot.Avoided[slices.IndexFunc(e.pass.snapshot.Avoided, func(a Avoidance) bool { return a.binds(next.job, e.pass.now) })]
	text := fmt.Sprintf("keeps off %s for %s more, where %s", first.Node, formatLength(e.pass.instantOf(first.Until)), first.Evidence)
	if len(nodes) > 1 {
		text += ", and off " + job.List(nodes[1:])
	}
	return text
}
