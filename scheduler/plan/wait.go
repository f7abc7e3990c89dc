package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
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
	if j = firstInLine(j); j.Blocked() {
		return Wait{Reason: j.AwaitReason()}
	} else if j.Members != nil {
		return Wait{}
	}
	if namesake := p.namesakeAhead(j); namesake != nil {
		return Wait{Reason: singletonReason(namesake)}
	}
	next := p.entryOf(j)
	wait := p.waitOf(next, bounded)
	wait.Reason = p.withAvoidance(next, wait.Reason)
	return wait
}

func (p *pass) waitOf(next entry, bounded bool) Wait {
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

// firstInLine gives the next member of an array that has one ready, and otherwise the job itself.
func firstInLine(j *job.Job) *job.Job {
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
		if n == nil || !n.wanted {
			continue
		}
		gpus := n.bookingOf(&part).gpus
		for _, next := range p.queue {
			if next.impossible || !slices.ContainsFunc(p.needsOn(next.size, n), func(want need) bool { return want.among&gpus != 0 }) {
				continue
			}
			next.job = firstInLine(next.job)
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
			if d.picks != nil {
				p.reserved[d.job.ID] = &p.decided[i]
			}
		}
	}
	return p.reserved[j.ID]
}

// diagnosis is a Wait with the evidence for it.
type diagnosis struct {
	Wait
	// picks is where the job has its reservation, or else where it would fit first.
	picks    []offer
	blockers []blocker
}

// blocker is another job's booking that stands in the way.
type blocker struct {
	node *node
	booking
}

func (p *pass) diagnose(next entry) diagnosis {
	var d diagnosis
	begin := max(0, p.instantOf(next.job.Request.Begin))
	var at instant
	own := p.reservationOf(next.job)
	if _, allowed := p.withinLimits(next); own == nil && !allowed && begin == 0 {
		d.Reason = p.limitReason(next)
		return d
	}
	if own != nil {
		at, d.picks, d.ExpectedStart = own.start, own.picks, p.timeOf(own.start)
	} else {
		at, d.picks = p.fitLater(next, max(begin, 1))
		d.picks = p.onRealNodes(d.picks)
	}
	switch roomy := p.roomyNodes(next.shape); {
	case own != nil && own.victims != nil:
		d.blockers = own.victims
		d.Reason = job.Reason{Code: job.ReasonResources, Text: "preempts " + nameJobs(jobsOf(d.blockers)), BlockedBy: jobsOf(d.blockers)}
	case begin > 0:
		d.ExpectedStart = p.timeOf(at)
		if d.Reason = (job.Reason{Code: job.ReasonBegin, Text: "asked not to start for another " + inWords(begin)}); at > begin {
			d.blockers = holdersOf(next, d.picks, at)
		}
	case d.picks == nil:
		d.Reason = p.whyNowhere(next)
	case len(roomy) >= next.nodeCount:
		d.blockers = p.reservationsAgainst(next, roomy)
		d.Reason = job.Reason{Code: job.ReasonReservation, BlockedBy: jobsOf(d.blockers)}
		if d.Reason.Text = "would delay " + nameJobs(d.Reason.BlockedBy); len(d.blockers) == 0 {
			d.Reason = job.Reason{Code: job.ReasonResources, Text: "is about to start"}
		} else if i := slices.IndexFunc(d.blockers, func(b blocker) bool { return b.aside != nil }); i >= 0 {
			d.Reason.Text = "needs what is " + d.blockers[i].describeAside()
		}
	default:
		// What lets it in need not be an end: a GPU job that starts can free some of what was kept.
		if d.blockers = holdersOf(next, d.picks, at); len(d.blockers) == 0 {
			d.blockers = holdersOf(next, d.picks, horizon)
		}
		d.Reason = job.Reason{Code: job.ReasonResources, Text: shortage(&next.gpu, d.picks), BlockedBy: jobsOf(d.blockers)}
	}
	return d
}

// roomyNodes are those that would take the job now, were it not for reservations.
func (p *pass) roomyNodes(s shape) (roomy []offer) {
	for i := range s.usable.all() {
		n := p.view(&p.nodes[i], s.kind, asItIs)
		for _, want := range p.needsOn(s.size, n) {
			if gpus, fits := n.present.room(&want, 0, 1); fits {
				roomy = append(roomy, offer{node: n, need: want, gpus: gpus})
				break
			}
		}
	}
	return roomy
}

// reservationsAgainst finds the reservations ahead of a job that it would run into.
func (p *pass) reservationsAgainst(next entry, roomy []offer) (blockers []blocker) {
	long := next.length.duration() > time.Duration(p.rules.OpenBackfill)
	for _, o := range roomy {
		if _, fits := p.timelineFor(o.node, next.length).room(&o.need, 0, next.length); fits {
			continue
		}
		var onGPUs, others []blocker
		for _, b := range o.node.bookings {
			if b.job.ID == next.job.ID {
				break // Those after it rank below it.
			}
			if !b.reserved() || b.from >= next.length && (!long || !o.node.isHeldFor(b.job)) {
				continue
			}
			if b.gpus&o.gpus != 0 && b.competes(o.portion) {
				onGPUs = append(onGPUs, blocker{o.node, b})
			} else {
				others = append(others, blocker{o.node, b})
			}
		}
		if len(onGPUs) == 0 {
			onGPUs = others
		}
		// Those that start later it would delay only by way of the first.
		first := forever
		for _, b := range onGPUs {
			first = min(first, b.from)
		}
		blockers = append(blockers, slices.DeleteFunc(onGPUs, func(b blocker) bool { return b.from > first })...)
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return p.ranking().Compare(a.job, b.job) })
	return blockers
}

func (n *node) isHeldFor(j *job.Job) bool {
	return slices.ContainsFunc(n.holds, func(h hold) bool { return h.job == j })
}

// holdersOf finds the jobs that must end before a job can have its picks at an instant.
func holdersOf(next entry, picks []offer, at instant) (blockers []blocker) {
	for _, pick := range picks {
		n := pick.node
		free := n.present.steps[0].host
		if pick.keeps {
			free = n.present.unkept(0)
		}
		gpusShort := n.present.usable(0, pick.gpus, pick.portion) != pick.gpus
		for _, b := range n.bookings {
			onGPUs := b.gpus&pick.gpus != 0 && b.competes(pick.portion) && (gpusShort || b.reserved())
			onHost := !free.covers(host{cpus: pick.cpus}) && b.cpus > 0 || !free.covers(host{memory: pick.memory}) && b.memory > 0
			ends := b.to <= at || next.kind.awaitsMinRun(&b) && b.protected <= at
			if b.job.ID != next.job.ID && ends && (onGPUs || onHost) && (b.aside == nil || !next.kind.admits(b.aside.position)) {
				blockers = append(blockers, blocker{n, b})
			}
		}
	}
	slices.SortStableFunc(blockers, func(a, b blocker) int { return int(flag(a.reserved()) - flag(b.reserved())) })
	return blockers
}

// shortage names what is lacking on the first of the picks that has no room now.
func shortage(asked *job.GPUNeed, picks []offer) string {
	for _, pick := range picks {
		t, where := &pick.node.present, pick.node.Name
		now := t.steps[0]
		switch gpus := t.usable(0, pick.among, pick.portion).count(); {
		case gpus < pick.count && asked.Whole():
			return fmt.Sprintf("needs %s; %s has %d free", asked.Describe(), where, gpus)
		case gpus < pick.count && asked.GPUs > 0:
			var most inventory.Share
			for gpu := range t.usable(0, pick.among, portion{}).all() {
				most = max(most, t.row(0)[gpu].free)
			}
			return fmt.Sprintf("needs %s; %s has %s free", asked.Describe(), where, most)
		case gpus < pick.count:
			return fmt.Sprintf("needs %s; %s has no room for that", asked.Describe(), where)
		case !now.covers(host{cpus: pick.cpus}):
			return fmt.Sprintf("needs %s; %s has %s free", describeCPUs(pick.cpus), where, now.orZero().cpus)
		case !now.covers(host{memory: pick.memory}):
			return fmt.Sprintf("needs %s of memory; %s has %s free", pick.memory, where, now.orZero().memory)
		case pick.keeps && !t.unkept(0).covers(host{cpus: pick.cpus}):
			return fmt.Sprintf("needs %s; %s keeps %s for its free GPUs", describeCPUs(pick.cpus), where, t.keep.times(now.total).cpus)
		case pick.keeps && !t.unkept(0).covers(host{memory: pick.memory}):
			return fmt.Sprintf("needs %s of memory; %s keeps %s for its free GPUs", pick.memory, where, t.keep.times(now.total).memory)
		}
	}
	return "needs room on " + job.Count(len(picks), "node") + " at once"
}

// whyNowhere explains a job that too few nodes could take, even when empty.
func (p *pass) whyNowhere(next entry) job.Reason {
	request := &next.job.Request
	models := newMatcher(p.rules, request.Models)
	for i := range p.nodes {
		n := &p.nodes[i]
		if !couldHold(n.Node, request, models, p.rules) {
			continue
		}
		if n.Unavailable != "" {
			return job.Reason{Code: job.ReasonUnavailable, Text: fmt.Sprintf("needs node %s, but %s", n.Name, n.Unavailable)}
		}
		for gpu := range models.among(n.GPUs).all() {
			if trouble := troubleOf(&n.GPUs[gpu], &request.GPUNeed); trouble != "" && next.devices > 0 {
				return job.Reason{Code: job.ReasonUnavailable, Text: fmt.Sprintf("needs GPU %s:%d, but %s", n.Name, n.GPUs[gpu].Index, trouble)}
			}
		}
		if next.devices == 0 && len(p.needsOn(next.size, n)) == 0 {
			reason := job.Reason{Code: job.ReasonResources, Text: fmt.Sprintf("needs %s, but while a GPU job waits, %s gives CPU-only jobs at most %s",
				describeRequest(request), n.Name, cmp.Or(describe("", n.unkept()), "nothing"))}
			if first := slices.IndexFunc(p.queue, func(e entry) bool { return e.devices > 0 && e.usable.has(i) }); first >= 0 {
				reason.BlockedBy = []job.ID{p.queue[first].job.ID}
			}
			return reason
		}
	}
	return job.Reason{Code: job.ReasonUnavailable, Text: "needs " + describeRequest(request) + ", which no node has any more"}
}

// troubleOf says why some or all of a GPU cannot be had, and is empty if nothing is amiss.
func troubleOf(gpu *inventory.GPU, need *job.GPUNeed) string {
	var modeTrouble string
	if gpu.ExclusiveMode && !need.Whole() && need.MIG == "" {
		modeTrouble = "its compute mode is exclusive, so it takes no shards; ask for --gpus 1, or have root run `nvidia-smi -c DEFAULT`"
	}
	if gpu.Problem != "" || gpu.MIG == nil {
		return cmp.Or(gpu.Problem, modeTrouble)
	}
	for _, instance := range gpu.MIG.Instances {
		if instance.Problem != "" {
			return instance.Problem
		}
	}
	return cmp.Or(gpu.MIG.Stuck, modeTrouble)
}

// maxBlockers bounds a reason's list, which a listing repeats for each job.
const maxBlockers = 32

func jobsOf(blockers []blocker) (ids []job.ID) {
	for _, b := range blockers {
		if len(ids) < maxBlockers && b.aside == nil && !slices.Contains(ids, b.job.ID) {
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
