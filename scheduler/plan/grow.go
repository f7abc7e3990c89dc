package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A preemptible job that runs below its first size is restarted once a larger size has stood free for a while. It takes only
// what no waiting job has a use for. Each restart doubles that while, so GPUs that come and go cannot restart it in a loop.
const (
	// growthMemory is how long a restart counts.
	growthMemory = 6 * time.Hour
	maxDoublings = 10
	// leastGain is how much sooner a job must be forecast to end, beyond the time that it may take to stop.
	leastGain = 2 * time.Minute
)

// Opening is room for a flexible job that runs, at a larger size.
type Opening struct {
	Attempt job.AttemptID
	Size    job.Size
	Nodes   []inventory.NodeName
	// Since is from when there has been some such room, without a break.
	Since time.Time
	// Due means that the job is to be restarted now.
	Due bool
}

// MayGrow reports whether a job that is placed could be restarted at a larger size.
func MayGrow(j *job.Job, rules *policy.Policy) bool {
	r := &j.Request
	return r.Flexible() && r.Whole() && r.Size().Below(r.Sizes[0]) && rules.Queue(r.Queue).Yield(r.Preemptible) == job.PreemptNow && !r.NoRerun && !r.Interactive && j.Next == nil
}

// grower finds room for the flexible jobs that run below their first size.
type grower struct {
	*schedule
	entries *entryMaker
}

// findOpenings gives each node to at most one job, so that two never count on the same GPUs.
func (g *grower) findOpenings() {
	if len(g.growable) == 0 {
		return
	}
	previous, taken := map[job.AttemptID]Opening{}, newNodeSet(len(g.nodes.all))
	for _, opening := range g.snapshot.Openings {
		previous[opening.Attempt] = opening
	}
	add := func(opening Opening) {
		for _, name := range opening.Nodes {
			if n := g.nodes.byName[name]; n != nil {
				taken.put(n.position, true)
			}
		}
		g.plan.Openings = append(g.plan.Openings, opening)
	}
	slices.SortFunc(g.growable, func(a, b *job.Job) int { return a.ID.Compare(b.ID) })
	for _, j := range g.growable {
		if opening, found := previous[j.AttemptID()]; found && j.State == job.Stopping && j.Reason.Code == job.ReasonResized {
			opening.Due = false
			add(opening)
		}
	}
	for _, j := range g.growable {
		opening, found := g.openingFor(j, taken)
		if !found {
			continue
		}
		opening.Since = cmp.Or(previous[opening.Attempt].Since, g.now)
		due := opening.Since.Add(g.patienceOf(j))
		if opening.Due = !due.After(g.now); !opening.Due {
			g.wakeAt(due)
		}
		add(opening)
	}
}

func (g *grower) patienceOf(j *job.Job) time.Duration {
	recent := 0
	for _, attempt := range j.Attempts {
		if attempt.Exit != nil && attempt.Exit.Reason.Code == job.ReasonResized && g.now.Sub(attempt.Exit.At) < growthMemory {
			recent++
		}
	}
	return min(max(time.Duration(g.rules.GrowAfter), time.Second), job.MaxDuration>>maxDoublings) << min(recent, maxDoublings)
}

func (g *grower) openingFor(j *job.Job, taken nodeSet) (Opening, bool) {
	own := g.nodes.placedBookingOf(j)
	if j.State != job.Running || own.node == nil || own.stopping || own.protectedUntil > 0 || len(j.Last().Ends) > 0 {
		return Opening{}, false
	}
	present := j.Request.Size()
	for _, size := range j.Request.UsableSizes() {
		if !present.Below(size) {
			break
		}
		candidates := g.nodes.withIdleGPUs(j, cmp.Or(size.GPUs, j.Request.GPUs).Devices(), taken)
		if len(candidates) < cmp.Or(size.Nodes, j.Request.Nodes) || !g.gainsByGrowing(j, size) {
			continue
		}
		if nodes := g.roomInPlaceOf(j, size, candidates); nodes != nil {
			return Opening{Attempt: j.AttemptID(), Size: size, Nodes: nodes}, true
		}
	}
	return Opening{}, false
}

// withIdleGPUs gives the nodes that would have so many idle GPUs without a job, its own first.
func (t *nodeTable) withIdleGPUs(j *job.Job, count int, leaveOut nodeSet) (nodes []*node) {
	for _, part := range j.Last().Parts {
		if n := t.byName[part.Node]; n != nil && !leaveOut.has(n.position) && n.idleGPUs+len(part.Devices) >= count {
			nodes = append(nodes, n)
		}
	}
	for idle := count; idle < len(t.index.byIdle); idle++ {
		for i := range t.index.byIdle[idle].all() {
			if !leaveOut.has(i) && j.Last().Rank(t.all[i].Name) < 0 {
				nodes = append(nodes, &t.all[i])
			}
		}
	}
	return nodes
}

// gainsByGrowing is false for a job that will end soon anyway, by its forecast or else by its time limit.
func (g *grower) gainsByGrowing(j *job.Job, size job.Size) bool {
	request, match := &j.Request, g.runs.Match(j)
	expected := match.Trusted(max(j.Ran(g.now), time.Millisecond))
	length := request.Time
	if expected.Runs > 0 {
		length = expected.Length
	} else if length == 0 {
		return true
	}
	left := float64(length - j.Ran(g.now))
	return time.Duration(left*(1-request.Slowdown(size)/request.Slowdown(request.Size()))) > leastGain+request.Notice()
}

// roomInPlaceOf gives the nodes on which a job would start at a size once it had stopped, or nil. The job must delay no
// reservation by its time limit, or it would soon be preempted again.
func (g *grower) roomInPlaceOf(j *job.Job, size job.Size, candidates []*node) (nodes []inventory.NodeName) {
	next := g.entries.atSize(g.entries.queueEntryOf(j), size)
	next.shape = next.byLimit()
	if next.limits != nil && slices.ContainsFunc(next.limits.counters, func(counter *limitCounter) bool {
		return next.leftUnder(counter)+counter.heldIn(j.Last().Parts) < next.wants(counter)
	}) || g.classes.spentBudgetOf(j) != nil {
		return nil
	}
	end := timeline.Length(j.Request.Notice()).After(next.length)
	q := licenseQuery{shape: next.shape, without: j, until: end}
	var placements []placement
	for _, n := range candidates {
		without := n.makeView(next.class, viewActual, j)
		if slices.ContainsFunc(g.demands.needsOn(next.resourceDemand, n), func(want need) bool { return without.hasRoom(&want, next.length, end) }) &&
			g.nodes.licenses.allow(q, append(placements, placement{node: n})) {
			nodes, placements = append(nodes, n.Name), append(placements, placement{node: n})
		}
		if len(nodes) == next.nodeCount {
			return nodes
		}
	}
	return nil
}
