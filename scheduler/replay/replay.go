// Package replay runs the real planner over a workload, on a virtual clock.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Origin is the moment that a workload's times count from.
var Origin = time.Unix(0, 0).UTC()

// Job is one job of a workload.
type Job struct {
	// Label is the workload's own id for it.
	Label   string
	User    string
	Request job.Request
	Submit  time.Duration
	// Runtime is hidden from the planner. A job is ended at its time limit if that comes first. A flexible job takes this
	// long at its first size, and longer in proportion at a smaller one.
	Runtime time.Duration
	// Checkpoint is how often it saves its work, or 0 if it begins again after it is stopped.
	Checkpoint time.Duration
}

// owner is never empty, since a limit for no user is one for everybody together.
func (j *Job) owner() string { return cmp.Or(j.User, "nobody") }

// Workload is what to replay.
type Workload struct {
	Nodes []plan.Node
	Jobs  []Job
	// Notes say what the input held that was passed over.
	Notes []string
}

// Run is a job that started.
type Run struct {
	*Job
	Start, End time.Duration
	Parts      []job.Part
	// Forecast is what the history said of its length as it started, or 0.
	Forecast time.Duration
}

// Unfit is a job that no node could take.
type Unfit struct {
	*Job
	Cause error
}

// Schedule is what became of a workload.
type Schedule struct {
	// Runs are in the order of their starts.
	Runs []Run
	// Preempted are the runs that were cut short, to give way or to grow.
	Preempted []Run
	Unfit     []Unfit
	// Dropped counts the jobs that had to start at once, and could not.
	Dropped int
}

type replayer struct {
	Schedule
	rules   policy.Policy
	planner *plan.Series
	// arrivals are in the order of submission. A job's number is its place there, plus one.
	arrivals []*Job
	next     int
	snapshot plan.Snapshot
	waiting  int
	// endings are the running jobs, the last to end first.
	endings []ending
	wake    time.Time
	// saved has the part of each job's Runtime that its checkpoints have kept.
	saved map[*Job]time.Duration
}

type ending struct {
	at time.Duration
	id job.ID
}

// Replay gives the same schedule for the same input. progress is told how many jobs are dealt with.
func Replay(ctx context.Context, workload *Workload, rules policy.Policy, progress func(done int)) (*Schedule, error) {
	r := &replayer{rules: rules, saved: map[*Job]time.Duration{}, planner: plan.NewSeries(workload.Nodes, rules), snapshot: plan.Snapshot{Nodes: workload.Nodes, Uses: rank.Uses{}}}
	for i := range workload.Jobs {
		r.arrivals = append(r.arrivals, &workload.Jobs[i])
	}
	slices.SortStableFunc(r.arrivals, func(a, b *Job) int { return cmp.Compare(a.Submit, b.Submit) })
	for now, more := r.nextEvent(); more; now, more = r.nextEvent() {
		if err := errors.Join(ctx.Err(), r.step(now)); err != nil {
			return nil, err
		}
		progress(r.next - r.waiting)
	}
	if r.waiting > 0 {
		return nil, fmt.Errorf("%s never started, though nothing else was left to run", job.Count(r.waiting, "job"))
	}
	return &r.Schedule, nil
}

func (r *replayer) nextEvent() (time.Duration, bool) {
	var times []time.Duration
	if r.next < len(r.arrivals) {
		times = append(times, r.arrivals[r.next].Submit)
	}
	if len(r.endings) > 0 {
		times = append(times, r.endings[len(r.endings)-1].at)
	}
	if !r.wake.IsZero() && r.needsPlanning() {
		times = append(times, r.wake.Sub(Origin))
	}
	if len(times) == 0 {
		return 0, false
	}
	return slices.Min(times), true
}

// step takes all that happens at one moment before it plans, as the controller does with a burst.
func (r *replayer) step(now time.Duration) (err error) {
	for len(r.endings) > 0 && r.endings[len(r.endings)-1].at <= now && err == nil {
		err = r.apply(&job.Event{Notice: notice(job.EventEnded, r.endings[len(r.endings)-1].id, now)})
		r.endings = r.endings[:len(r.endings)-1]
	}
	for ; r.next < len(r.arrivals) && r.arrivals[r.next].Submit <= now && err == nil; r.next++ {
		arrival := r.arrivals[r.next]
		request, cause := r.admit(arrival)
		if cause != nil {
			r.Unfit = append(r.Unfit, Unfit{arrival, cause})
			continue
		}
		r.waiting++
		err = r.apply(&job.Event{
			Notice:     notice(job.EventSubmitted, job.ID{Number: job.Number(r.next + 1)}, now),
			Submission: &job.Submission{Owner: job.User{Name: arrival.owner()}, Request: request},
		})
	}
	// A start is an event too, so the controller plans again after one.
	for changed := true; changed && r.needsPlanning() && err == nil; {
		made := r.planner.Make(r.snapshot, Origin.Add(now))
		changed, err = len(made.Starts)+len(made.Refused)+len(made.Evictions) > 0 || slices.ContainsFunc(made.Openings, isDue), r.adopt(made, now)
	}
	if r.waiting == 0 {
		r.snapshot.Reservations = nil
	}
	return err
}

func isDue(opening plan.Opening) bool { return opening.Due }

func (r *replayer) needsPlanning() bool {
	return r.waiting > 0 || slices.ContainsFunc(r.snapshot.Jobs, func(j *job.Job) bool { return plan.MayGrow(j, &r.rules) })
}

// admit knows nobody's groups, so it passes over who may use a queue or an account.
func (r *replayer) admit(arrival *Job) (job.Request, error) {
	request, err := r.rules.Admit(arrival.Request, &policy.Person{Name: arrival.owner(), Operator: true}, plan.Cluster{Nodes: r.snapshot.Nodes, Rules: &r.rules})
	if err != nil {
		return request, err
	}
	return request, cmp.Or(plan.Check(&request, r.snapshot.Nodes, &r.rules), r.checkWaiting(arrival.owner(), &request))
}

func (r *replayer) checkWaiting(user string, request *job.Request) error {
	for _, limit := range r.rules.LimitsOn(user, request.Account, request.Queue) {
		if limit.Kind != policy.OnWaiting || r.waiting < int(limit.Most) {
			continue
		}
		var waiting policy.Amount
		for _, j := range r.snapshot.Jobs {
			if j.State.Waiting() && limit.Covers(policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}) {
				waiting++
			}
		}
		if waiting >= limit.Most {
			return fmt.Errorf("%s may have only %s waiting", limit.Scope, job.Count(int(limit.Most), "job"))
		}
	}
	return nil
}

// stop takes a job to go at once, and to keep only what it had saved.
func (r *replayer) stop(id job.ID, reason job.ReasonCode, now time.Duration) error {
	i := len(r.Runs) - 1
	for r.Runs[i].Job != r.arrivals[id.Number-1] {
		i--
	}
	run := r.Runs[i]
	if position, _ := job.Find(r.snapshot.Jobs, id); run.Checkpoint > 0 {
		request := &r.snapshot.Jobs[position].Request
		r.saved[run.Job] += time.Duration(float64((now - run.Start).Truncate(run.Checkpoint)) / request.Slowdown(request.Size()))
	}
	run.End = now
	r.Preempted, r.Runs = append(r.Preempted, run), slices.Delete(r.Runs, i, i+1)
	r.endings = slices.DeleteFunc(r.endings, func(e ending) bool { return e.id == id })
	r.waiting++
	return r.apply(&job.Event{Notice: notice(job.EventRequeued, id, now), Reason: job.Reason{Code: reason}})
}

// lengthOf is how long a job will run from a start.
func (r *replayer) lengthOf(arrival *Job, start plan.Start) time.Duration {
	request, left := &start.Job.Request, arrival.Runtime-r.saved[arrival]
	if request.Flexible() {
		left = time.Duration(min(float64(left)*request.Slowdown(start.Size), float64(longestReplay/4))).Round(time.Millisecond)
	}
	return min(left, cmp.Or(request.Time, left))
}

func (r *replayer) adopt(made *plan.Plan, now time.Duration) (err error) {
	r.snapshot.Reservations, r.snapshot.Memory, r.wake = made.Reservations, made.Memory, made.Wake
	r.waiting -= len(made.Starts) + len(made.Refused)
	r.Dropped += len(made.Refused)
	for _, refused := range made.Refused {
		err = errors.Join(err, r.apply(&job.Event{Notice: notice(job.EventEnded, refused.ID, now)}))
	}
	for _, eviction := range made.Evictions {
		err = errors.Join(err, r.apply(&job.Event{Notice: notice(job.EventPreempting, eviction.Job.ID, now)}))
		for _, victim := range eviction.Victims {
			err = errors.Join(err, r.stop(victim.ID, job.ReasonPreempted, now))
		}
	}
	for _, opening := range made.Openings {
		if opening.Due {
			err = errors.Join(err, r.stop(opening.Attempt.Job, job.ReasonResized, now))
		}
	}
	for _, start := range made.Starts {
		id := start.Job.ID
		run := Run{Job: r.arrivals[id.Number-1], Start: now, Parts: start.Parts, Forecast: r.snapshot.Runs.Of(start.Job, Origin.Add(now)).Length}
		run.End = now + r.lengthOf(run.Job, start)
		r.Runs = append(r.Runs, run)
		i, _ := slices.BinarySearchFunc(r.endings, run.End, func(e ending, at time.Duration) int { return cmp.Compare(at, e.at) })
		r.endings = slices.Insert(r.endings, i, ending{run.End, id})
		err = errors.Join(err,
			r.apply(&job.Event{Notice: notice(job.EventAssigned, id, now), Parts: start.Parts, Size: start.Size, Standing: start.Standing}),
			r.apply(&job.Event{Notice: notice(job.EventStarted, id, now)}))
		if run.End > longestReplay {
			return errors.New("the schedule runs on for more than 200 years; check the run times")
		}
	}
	return err
}

// longestReplay keeps the clock within what a time.Duration holds.
const longestReplay = 200 * 365 * job.Day

func notice(kind job.EventKind, id job.ID, now time.Duration) job.Notice {
	return job.Notice{Kind: kind, Job: id, At: Origin.Add(now)}
}

func (r *replayer) apply(event *job.Event) error {
	jobs := r.snapshot.Jobs
	i, found := job.Find(jobs, event.Job)
	if !found {
		jobs = append(jobs, nil)
	}
	after, err := job.Apply(jobs[i], event)
	if err != nil {
		return err
	}
	if payer := rank.PayerOf(after); found && jobs[i].State.Placed() && !after.State.Placed() {
		r.snapshot.Uses[payer] = r.snapshot.Uses[payer].Plus(after.Last(), event.At, r.rules.Priority.HalfLife, r.rules.ModelWeights.Weigher())
		r.snapshot.Spending = r.snapshot.Spending.Plus(budget.SpentBy(after, event.At))
		r.snapshot.Runs, _ = r.snapshot.Runs.Learn(after)
	}
	jobs[i] = after
	if after.State.Ended() {
		jobs = slices.Delete(jobs, i, i+1)
	}
	r.snapshot.Jobs = jobs
	return nil
}
