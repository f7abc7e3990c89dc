package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// Wait is why a queued job has not started, and when it should.
type Wait struct {
	Reason job.Reason
	// ExpectedStart is zero unless the job has a reservation with a time, or waits for --begin.
	ExpectedStart time.Time
}

// maxListedShapes bounds the work that a listing of a long, varied queue can cause.
const maxListedShapes = 200

// Wait explains a queued job, which may have been submitted since the pass.
func (plan *Plan) Wait(j *job.Job) Wait { return plan.wait(j, false) }

// ListedWait is Wait for one job of many: past a bound, it names no blockers.
func (plan *Plan) ListedWait(j *job.Job) Wait { return plan.wait(j, true) }

func (plan *Plan) wait(j *job.Job, bounded bool) Wait {
	plan.mutex.Lock()
	defer plan.mutex.Unlock()
	p := plan.pass
	if j = nextMember(j); j.Blocked() {
		return Wait{Reason: j.AwaitReason()}
	} else if j.Members != nil {
		return Wait{}
	}
	if other := p.singletonBlocker(j); other != nil {
		return Wait{Reason: singletonReason(other)}
	}
	next := p.entryOf(j)
	wait := p.waitOf(next, bounded)
	wait.Reason = p.withAvoidance(next, wait.Reason)
	return wait
}

func (p *pass) waitOf(next queueEntry, bounded bool) Wait {
	j := next.job
	if _, allowed := p.withinLimits(next); !allowed || p.reservationOf(j) != nil || j.Request.Begin.After(p.now) {
		return p.diagnose(next).Wait
	}
	wait, known := p.waits[next.shape]
	if !known {
		if bounded && len(p.waits) >= maxListedShapes {
			return Wait{Reason: job.Reason{Code: job.ReasonResources, Text: "needs " + describeRequest(&j.Request)}}
		}
		if p.waits == nil {
			p.waits = map[shape]Wait{}
		}
		wait = p.diagnose(next).Wait
		p.waits[next.shape] = wait
	}
	return wait
}

// nextMember gives the next member of an array that has one ready, and otherwise the job itself.
func nextMember(j *job.Job) *job.Job {
	if j.Members != nil {
		if ready := j.Ready(); len(ready) > 0 {
			return j.Member(ready[0])
		}
	}
	return j
}

// Waiter gives a waiting job that could use one of a running job's GPUs, and false if there is none.
func (plan *Plan) Waiter(running *job.Job) (job.ID, bool) {
	plan.mutex.Lock()
	defer plan.mutex.Unlock()
	p := plan.pass
	for _, part := range running.Last().Holding() {
		n := p.byName[part.Node]
		if n == nil || !n.wantedByGPUJob {
			continue
		}
		gpus := n.bookingOf(&part).GPUs
		for _, next := range p.queue {
			if next.impossible || !slices.ContainsFunc(p.needsOn(next.resourceDemand, n), func(want need) bool { return want.Among&gpus != 0 }) {
				continue
			}
			next.job = nextMember(next.job)
			own := p.reservationOf(next.job)
			// One that waits only for its victims has no use for more.
			if _, allowed := p.withinLimits(next); (own == nil && allowed || own != nil && own.victims == nil) && plan.startOf(next.job) == nil {
				return next.job.ID, true
			}
		}
	}
	return job.ID{}, false
}

func (p *pass) reservationOf(j *job.Job) *decision {
	if p.reserved == nil {
		p.reserved = map[job.ID]*decision{}
		for i, d := range p.decided {
			if d.placements != nil {
				p.reserved[d.job.ID] = &p.decided[i]
			}
		}
	}
	return p.reserved[j.ID]
}

// diagnosis is a Wait with the evidence for it.
type diagnosis struct {
	Wait
	// placements is where the job has its reservation, or else where it would fit first.
	placements []placement
	blockers   []blocker
}

// blocker is another job's booking that stands in the way.
type blocker struct {
	node *node
	booking
}

func (p *pass) diagnose(next queueEntry) diagnosis {
	var d diagnosis
	begin := max(0, p.instantOf(next.job.Request.Begin))
	var at timeline.Instant
	own := p.reservationOf(next.job)
	if _, allowed := p.withinLimits(next); own == nil && !allowed && begin == 0 {
		d.Reason = p.limitReason(next)
		return d
	}
	if own != nil {
		at, d.placements, d.ExpectedStart = own.start, own.placements, p.timeOf(own.start)
	} else {
		at, d.placements = p.fitLater(next, max(begin, 1))
		d.placements = p.onRealNodes(d.placements)
	}
	switch withRoom := p.nodesWithRoom(next.shape); {
	case own != nil && own.victims != nil:
		d.blockers = own.victims
		d.Reason = job.Reason{Code: job.ReasonResources, Text: "preempts " + nameJobs(jobsOf(d.blockers)), BlockedBy: jobsOf(d.blockers)}
	case begin > 0:
		d.ExpectedStart = p.timeOf(at)
		if d.Reason = (job.Reason{Code: job.ReasonBegin, Text: "asked not to start for another " + formatLength(begin)}); at > begin {
			d.blockers = findHolders(next, d.placements, at)
		}
	case d.placements == nil:
		d.Reason = p.noNodeReason(next)
	case len(withRoom) >= next.nodeCount:
		d.blockers = p.reservationsAgainst(next, withRoom)
		d.Reason = job.Reason{Code: job.ReasonReservation, BlockedBy: jobsOf(d.blockers)}
		if d.Reason.Text = "would delay " + nameJobs(d.Reason.BlockedBy); len(d.blockers) == 0 {
			d.Reason = job.Reason{Code: job.ReasonResources, Text: "is about to start"}
		} else if i := slices.IndexFunc(d.blockers, func(b blocker) bool { return b.setAside != nil }); i >= 0 {
			d.Reason.Text = "needs what is " + d.blockers[i].describeSetAside()
		}
	default:
		// What lets it in need not be an end: a GPU job that starts can free some of what was kept.
		if d.blockers = findHolders(next, d.placements, at); len(d.blockers) == 0 {
			d.blockers = findHolders(next, d.placements, timeline.Horizon)
		}
		d.Reason = job.Reason{Code: job.ReasonResources, Text: describeShortage(&next.gpu, d.placements), BlockedBy: jobsOf(d.blockers)}
	}
	return d
}

// nodesWithRoom are those that would take the job now, were it not for reservations.
func (p *pass) nodesWithRoom(s shape) (withRoom []placement) {
	for i := range s.usable.all() {
		n := p.view(&p.nodes[i], s.class, viewActual)
		for _, want := range p.needsOn(s.resourceDemand, n) {
			if gpus, fits := n.present.FitNow(&want.Need); fits {
				withRoom = append(withRoom, placement{node: n, need: want, gpus: gpus})
				break
			}
		}
	}
	return withRoom
}

// reservationsAgainst finds the reservations ahead of a job that it would run into.
func (p *pass) reservationsAgainst(next queueEntry, withRoom []placement) (blockers []blocker) {
	long := next.length.Duration() > time.Duration(p.rules.OpenBackfill)
	for _, place := range withRoom {
		if _, fits := p.timelineFor(place.node, next.length).Fit(&place.Need, 0, next.length); fits {
			continue
		}
		var onGPUs, others []blocker
		for _, b := range place.node.bookings {
			if b.job.ID == next.job.ID {
				break // Those after it rank below it.
			}
			if !b.Reserved() || b.From >= next.length && (!long || !place.node.isHeldFor(b.job)) {
				continue
			}
			if b.Overlaps(place.gpus, place.Portion) {
				onGPUs = append(onGPUs, blocker{place.node, b})
			} else {
				others = append(others, blocker{place.node, b})
			}
		}
		if len(onGPUs) == 0 {
			onGPUs = others
		}
		// Those that start later it would delay only by way of the first.
		first := timeline.Forever
		for _, b := range onGPUs {
			first = min(first, b.From)
		}
		blockers = append(blockers, slices.DeleteFunc(onGPUs, func(b blocker) bool { return b.From > first })...)
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return p.ranking().Compare(a.job, b.job) })
	return blockers
}

func (n *node) isHeldFor(j *job.Job) bool {
	return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job == j })
}

// findHolders finds the jobs that must end before a job can have its picks at an instant.
func findHolders(next queueEntry, placements []placement, at timeline.Instant) (blockers []blocker) {
	for _, place := range placements {
		n := place.node
		free := n.present.Now().Resources
		if place.MustLeaveKept {
			free = n.present.Unkept(0)
		}
		gpusShort := n.present.Usable(0, place.gpus, place.Portion) != place.gpus
		for _, b := range n.bookings {
			onGPUs := b.Overlaps(place.gpus, place.Portion) && (gpusShort || b.Reserved())
			onHost := false
			for resource, amount := range b.Resources {
				onHost = onHost || amount > 0 && free.Lacks(&place.Resources, timeline.Resource(resource))
			}
			ends := b.To <= at || next.class.awaitsMinRun(&b) && b.protectedUntil <= at
			if b.job.ID != next.job.ID && ends && (onGPUs || onHost) && (b.setAside == nil || !next.class.admits(b.setAside.position)) {
				blockers = append(blockers, blocker{n, b})
			}
		}
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return int(oneIf(a.Reserved()) - oneIf(b.Reserved())) })
	return blockers
}

// describeShortage names what is lacking on the first of the picks that has no room now.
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

// noNodeReason explains a job that too few nodes could take, even when empty.
func (p *pass) noNodeReason(next queueEntry) job.Reason {
	request := &next.job.Request
	models := newModelMatcher(p.rules, request.Models)
	for i := range p.nodes {
		n := &p.nodes[i]
		if !couldHold(n.Node, request, models, p.rules) {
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
		if next.devices == 0 && len(p.needsOn(next.resourceDemand, n)) == 0 {
			reason := job.Reason{Code: job.ReasonResources, Text: fmt.Sprintf("needs %s, but while a GPU job waits, %s gives CPU-only jobs at most %s",
				describeRequest(request), n.Name, cmp.Or(describeAmounts("", n.unkept), "nothing"))}
			if first := slices.IndexFunc(p.queue, func(e queueEntry) bool { return e.devices > 0 && e.usable.has(i) }); first >= 0 {
				reason.BlockedBy = []job.ID{p.queue[first].job.ID}
			}
			return reason
		}
	}
	return job.Reason{Code: job.ReasonUnavailable, Text: "needs " + describeRequest(request) + ", which no node has any more"}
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

// maxBlockers bounds a reason's list, which a listing repeats for each job.
const maxBlockers = 32

func jobsOf(blockers []blocker) (ids []job.ID) {
	for _, b := range blockers {
		if len(ids) < maxBlockers && b.setAside == nil && !slices.Contains(ids, b.job.ID) {
			ids = append(ids, b.job.ID)
		}
	}
	return ids
}

func nameJobs(ids []job.ID) string {
	if len(ids) == 1 {
		return "job " + ids[0].String()
	}
	return "jobs " + job.List(ids)
}
