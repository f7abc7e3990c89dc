package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Admit applies the site's rules to a changed request of the job that is explained.
type Admit func(job.Request) (job.Request, error)

// Explain answers for one queued job of the snapshot, by planning a pass.
func Explain(snapshot Snapshot, rules policy.Policy, now time.Time, j *job.Job, admit Admit) job.Explanation {
	subject := j
	j = nextMember(j)
	if j.Blocked() {
		return job.Explanation{State: j.State, Reason: j.WithAllAwaits(snapshot.Jobs).AwaitReason()}
	}
	return Make(snapshot, rules, now).explainer.explain(subject, admit)
}

func (e *explainer) explain(subject *job.Job, admit Admit) job.Explanation {
	j := nextMember(subject)
	if other := e.pass.jobs.singletons.blocker(j); other != nil {
		return job.Explanation{State: j.State, Reason: singletonReason(other)}
	}
	if reason, spent := e.pass.classes.budgetReason(j); spent {
		return job.Explanation{State: j.State, Reason: reason, Details: []string{"It starts once there is more. `tessel limits` shows the budgets, and an operator can raise one."}}
	}
	if start := e.pass.plan.startOf(j); start != nil {
		return job.Explanation{State: j.State, StartsNow: true, ExpectedStart: e.pass.now, Parts: start.Parts}
	}
	next := e.pass.entries.entryOf(j)
	d := e.diagnose(next)
	explanation := job.Explanation{State: j.State, Reason: e.withAvoidance(next, d.Reason), ExpectedStart: d.ExpectedStart, IsForecast: d.IsForecast}
	own := e.reservationOf(j)
	if d.prospect != nil {
		explanation.Parts = d.prospect.Parts
	} else if own != nil || !d.ExpectedStart.IsZero() {
		explanation.Parts = partsOf(j, d.placements)
	}
	if own != nil && own.victims != nil {
		explanation.Details = []string{"It starts as soon as the preempted jobs have stopped. They go back to the queue."}
		if doomed := jobsOf(slices.DeleteFunc(slices.Clone(own.victims), func(b blocker) bool { return !b.job.Request.NoRerun })); len(doomed) > 0 {
			explanation.Details = []string{fmt.Sprintf("It starts as soon as the preempted jobs have stopped. With --no-rerun, %s will fail; any other goes back to the queue.", nameJobs(doomed))}
		}
		return explanation
	}
	explanation.Details = slices.Concat(e.describeSizes(next), e.describeNeeds(next, d), d.license.describe(), e.describeBlockers(next.class, d.blockers), e.describeReservation(next, d, own), e.describeForecast(j))
	if !e.pass.limits.isThrottled(j) {
		explanation.Suggestions = e.suggest(subject, d, admit)
	}
	return explanation
}

func (e *explainer) describeNeeds(next queueEntry, d diagnosis) (lines []string) {
	request := next.request()
	if next.nodeCount > 1 {
		lines = append(lines, fmt.Sprintf("It needs %s on each of %d nodes at once, and that is free on %d.",
			describeRequest(request), next.nodeCount, len(e.nodesWithRoom(next.shape))))
	}
	for i := range next.eligible.nodes.all() {
		n := &e.pass.nodes.all[i]
		for gpu := range n.GPUs {
			if problem := gpuProblem(&n.GPUs[gpu], &request.GPUNeed); problem != "" && next.devices > 0 && d.Reason.Code == job.ReasonResources && len(lines) < 4 {
				lines = append(lines, fmt.Sprintf("GPU %s:%d is not free, since %s.", n.Name, n.GPUs[gpu].Index, problem))
			}
		}
	}
	if d.Reason.Code == job.ReasonReservation && len(d.Reason.BlockedBy) > 0 {
		lines = append(lines, "Enough is free now, but it is reserved for a job that is ahead in the queue.")
	}
	switch other := next.otherLimitWaiter(); {
	case next.ownLimitWaiter() != nil:
		lines = append(lines, "It is next under that limit: a later job goes ahead only if it leaves room in time.")
	case d.Reason.Code == job.ReasonLimit && other != nil:
		lines = append(lines, fmt.Sprintf("Job %s is ahead of it in the queue, and is next under that limit; `tessel priority` says why.", other.job.ID))
	case d.Reason.Code == job.ReasonLimit && next.limits != nil && slices.ContainsFunc(next.limits.counters, func(c *limitCounter) bool { return next.wants(c) > c.Most }):
		lines = append(lines, "It asks for more than that limit allows at all. Ask for less with `tessel edit`, or have an operator raise the limit.")
	case d.Reason.Code == job.ReasonLimit:
		lines = append(lines, "It reserves nothing until the limit leaves room.")
	}
	if e.describeAvoidance(next) != "" {
		lines = append(lines, "Such a node gets one job at a time, with a growing pause, until one does well there.")
	}
	if next.class.overBudget {
		lines = append(lines, fmt.Sprintf("It is preemptible, since %s.", e.pass.classes.spentBudgetOf(next.job).Describe()))
	}
	if next.class.outranked {
		lines = append(lines, "It goes after the waiting jobs that it gives way to, whatever its priority.")
	}
	if awaited := e.pass.preemptor.awaited; awaited != nil && (next.class.hasVictims || next.class.outranked) {
		lines = append(lines, fmt.Sprintf("Preemption waits up to %s more for node %s, which has just lost its connection and may have room.",
			formatLength(e.pass.instantOf(awaited.Until)), awaited.Node))
	}
	if len(d.placements) > 0 && next.devices > 0 && d.Reason.Code == job.ReasonResources {
		place := d.placements[0]
		if unasked := place.Minus(next.Resources); !place.node.GPUs[0].Unified && !place.node.present.Now().Covers(&unasked) &&
			place.node.present.Usable(0, place.Among, place.Portion).Count() >= place.Count {
			lines = append(lines, fmt.Sprintf("It did not name an amount, so it is booked at its GPUs' share of the node: %s.", describeAmounts("", unasked)))
		}
	}
	return lines
}

func (e *explainer) describeBlockers(class *preemptionClass, blockers []blocker) (lines []string) {
	const shown = 8
	for _, b := range blockers[:min(len(blockers), shown)] {
		gpus := job.GPUNeed{GPUs: b.Share * inventory.Share(b.GPUs.Count())}.Describe()
		if b.Positions != 0 {
			gpus = "an instance of " + gpus
		}
		what := describeAmounts(gpus, b.Resources) + " on " + string(b.node.Name)
		switch {
		case b.setAside != nil:
			lines = append(lines, fmt.Sprintf("Reservation %d has %s %s.", b.setAside.ID, what, b.describeSetAside()))
		case class.awaitsMinRun(&b.booking):
			lines = append(lines, fmt.Sprintf("%s holds %s, and cannot be preempted for %s more.", nameHolder(b), what, formatLength(b.protectedUntil)))
		case !b.Reserved() && b.endsByForecast() && e.hasOutlastedForecasts(b.job):
			lines = append(lines, fmt.Sprintf("%s holds %s, and has run longer than any job like it.", nameHolder(b), what))
		default:
			lines = append(lines, describeHolding(b, what))
		}
	}
	if len(blockers) > shown {
		lines = append(lines, fmt.Sprintf("%d more bookings are in its way.", len(blockers)-shown))
	}
	if i := slices.IndexFunc(blockers, func(b blocker) bool { return b.closed && b.From > 1 }); i >= 0 {
		lines = append(lines, fmt.Sprintf("Job %s has lent its GPUs long enough, so only a job whose time limit ends in time may use them.", blockers[i].job.ID))
	}
	if slices.ContainsFunc(blockers, func(b blocker) bool { return b.From >= timeline.Horizon && b.node.isHeldFor(b.job) }) {
		lines = append(lines, e.describeOpenBackfill())
	}
	return lines
}

func nameHolder(b blocker) string {
	return fmt.Sprintf("Job %s (%s, %s)", b.job.ID, b.job.Owner.Name, b.job.Request.Name)
}

// describeHolding says for how long a job holds something, or from when.
func describeHolding(b blocker, what string) string {
	switch who := nameHolder(b); {
	case b.From >= timeline.Horizon:
		return fmt.Sprintf("%s has reserved %s, behind a job with no time limit.", who, what)
	case b.Reserved() && b.startsByForecast:
		return fmt.Sprintf("%s has reserved %s, and is forecast to start in about %s.", who, what, job.FormatForecast(b.From.Duration()))
	case b.Reserved():
		return fmt.Sprintf("%s has reserved %s, to start in %s.", who, what, formatLength(b.From))
	case b.endsByForecast():
		return fmt.Sprintf("%s holds %s, with about %s left by forecast.", who, what, job.FormatForecast(b.To.Duration()))
	case b.To >= timeline.Horizon:
		return fmt.Sprintf("%s holds %s, with no time limit.", who, what)
	default:
		return fmt.Sprintf("%s holds %s, for up to %s more.", who, what, formatLength(b.To))
	}
}

func (e *explainer) hasOutlastedForecasts(j *job.Job) bool {
	expected := e.pass.snapshot.Runs.Of(j, e.pass.now)
	return expected.Known() && expected.Runs == 0
}

func (e *explainer) describeOpenBackfill() string {
	if e.pass.rules.OpenBackfill == 0 {
		return "No other job may use them meanwhile."
	}
	return fmt.Sprintf("Meanwhile only jobs with --time %s or less may use what is reserved.", job.FormatDuration(time.Duration(e.pass.rules.OpenBackfill)))
}

func (e *explainer) describeReservation(next queueEntry, d diagnosis, own *decision) []string {
	switch {
	case d.placements == nil || d.Reason.Code == job.ReasonBegin:
		return nil
	case next.job.Request.Now:
		return []string{"With --now it would be refused."}
	case own == nil && slices.ContainsFunc(d.blockers, func(b blocker) bool { return b.setAside != nil && b.setAside.UntilResumed }):
		return []string{"Its start depends on when an operator resumes those nodes."}
	case own == nil && d.license != nil:
		return []string{"Only the first job that waits for a license reserves it. This job starts as soon as it fits around that."}
	case own == nil && e.upcomingIncludes(next.job) && e.pass.runs != nil:
		return []string{"Nothing is kept idle for this job yet. It starts as soon as it fits, and reserves GPUs once it is first and has waited long enough for that to be worth it."}
	case own == nil:
		return []string{fmt.Sprintf("This job has no start time yet: only the first %s hold one. It starts sooner if it fits around them.",
			job.Count(int(e.pass.rules.Reservations), "waiting job"))}
	}
	var places []string
	for _, part := range partsOf(next.job, own.placements) {
		places = append(places, part.Place())
	}
	reserved := "This job has reserved " + job.List(places)
	if next.job.ID == proposedID {
		reserved = "This job would reserve " + job.List(places)
	}
	if own.isForecast {
		return []string{reserved + ". Its start is a forecast, and moves if the jobs there end sooner or later than similar jobs did."}
	}
	if own.start < timeline.Horizon {
		return []string{reserved + ". Its start moves up if the jobs there end early."}
	}
	lines := []string{reserved + ". Its start is not sure, because a job ahead of it has no time limit."}
	if d.license != nil {
		return append(lines, "Its GPUs are not kept idle while it waits for the license.")
	}
	reservation := e.pass.plan.Reservations[slices.IndexFunc(e.pass.plan.Reservations, func(r Reservation) bool { return r.Job == next.job.ID })]
	switch until, limited := e.pass.holdEnds(&reservation); {
	case limited && !until.After(e.pass.now):
		return append(lines, "It has waited longer than max_hold, so other jobs may use what it reserved.")
	case limited:
		return append(lines, strings.TrimSuffix(e.describeOpenBackfill(), ".")+", for "+formatLength(e.pass.instantOf(until))+" more.")
	case slices.Contains(e.describeBlockers(next.class, d.blockers), e.describeOpenBackfill()):
		return lines
	default:
		return append(lines, e.describeOpenBackfill())
	}
}

func (e *explainer) describeForecast(j *job.Job) []string {
	expected := e.pass.snapshot.Runs.Of(j, e.pass.now)
	if !expected.Known() {
		return nil
	}
	return []string{fmt.Sprintf("It is forecast to run for about %s, %s.", job.FormatForecast(expected.Length), expected.Describe())}
}
