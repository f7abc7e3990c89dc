// Package rank works out priorities and fair share, and what a move does to them. It is pure.
package rank

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Ranker ranks jobs at one moment. It is not safe for concurrent use.
type Ranker struct {
	Shares Shares
	rules  *policy.Policy
	now    time.Time
	// fair spares most of the work, since a queue has few payers.
	fair map[Payer]standing
	// runs is nil if forecasts do not count.
	runs *forecast.History
}

// Past is what the jobs that have ended came to.
type Past struct {
	Uses Uses
	Runs *forecast.History
}

func newRanker(past Past, rules *policy.Policy, now time.Time) *Ranker {
	r := &Ranker{rules: rules, now: now, fair: map[Payer]standing{}}
	if rules.UsesForecasts() && past.Runs.Informed() {
		r.runs = past.Runs
	}
	return r
}

// New takes all the jobs that have not ended.
func New(past Past, jobs []*job.Job, rules *policy.Policy, now time.Time) *Ranker {
	everyone := newCensus(&rules.Site, now)
	for _, j := range jobs {
		everyone.count(j)
	}
	r := newRanker(past, rules, now)
	r.Shares = everyone.shares(past)
	return r
}

// Terms add up to a priority.
type Terms struct {
	Queue, Age, FairShare, Size, RunTime, Adjustment job.Points
}

// Total is the priority.
func (t Terms) Total() job.Points {
	return t.Queue + t.Age + t.FairShare + t.Size + t.RunTime + t.Adjustment
}

// Terms gives a job's.
func (r *Ranker) Terms(j *job.Job) Terms {
	place := j.QueuePosition()
	terms := r.fixedTerms(j, place)
	own := r.standingOf(PayerOf(j))
	terms.FairShare, terms.Age = own.fairShare, job.Points(math.Floor(r.age(j, place)))
	terms.RunTime = own.runTimeTerm(r.runTimeCost(j, place, r.shapeForecast(j)))
	return terms
}

// fixedTerms are those that time does not change.
func (r *Ranker) fixedTerms(j *job.Job, place job.Place) (t Terms) {
	t.Adjustment = place.Own + place.Given + place.Traded
	if r.rules.Order != policy.FIFO {
		t.Queue = job.Points(r.rules.Queue(j.Request.Queue).Priority)
	}
	if size := r.rules.Priority.Size; size != 0 && r.rules.Order == policy.ByPriority {
		t.Size = job.Points(math.Round(float64(size) * r.gpusOf(&j.Request)))
	}
	return t
}

func (r *Ranker) age(j *job.Job, place job.Place) float64 {
	if r.rules.Order != policy.ByPriority {
		return 0
	}
	return float64(r.rules.Priority.Age) * float64(r.waited(j, place)) / float64(job.Day)
}

// waited stops at a job's start or end.
func (r *Ranker) waited(j *job.Job, place job.Place) time.Duration {
	until := r.now
	if !j.State.Waiting() {
		until = j.EndedAt
		if j.Last() != nil {
			until = j.Last().AssignedAt
		}
	}
	return time.Duration(max(until.UnixMilli()-place.Since.UnixMilli(), 0)) * time.Millisecond
}

// gpusOf is an estimate where the share depends on where the job runs.
func (r *Ranker) gpusOf(request *job.Request) float64 {
	const usualSlices = 7
	each := request.GPUs.Float()
	switch {
	case request.Shards > 0:
		each = min(float64(request.Shards)/float64(cmp.Or(r.rules.ShardsPerGPU, policy.Default().ShardsPerGPU)), 1)
	case request.MIG != "":
		each = float64(min(max(request.MIG[0], '1')-'0', usualSlices)) / usualSlices
	case request.GPUs == 0 && request.Devices() > 0:
		each = 0.25
	}
	return each * float64(request.Nodes)
}

// area is a request's GPU time, by a forecast if that is above zero.
func (r *Ranker) area(request *job.Request, expected time.Duration) float64 {
	return r.widthOf(request) * cmp.Or(expected, request.Time, job.MaxDuration).Seconds()
}

// widthOf counts a CPU as an eighth of a GPU, for a request that has none.
func (r *Ranker) widthOf(request *job.Request) float64 {
	width := r.gpusOf(request)
	if width == 0 {
		width = max(request.CPUs, inventory.OneCPU).Float() / 8 * float64(request.Nodes)
	}
	return width
}

// Term is one part of a priority, with where it comes from.
type Term struct {
	Name   string
	Points job.Points
	Why    string
}

// Priority is a job's, term by term.
type Priority struct {
	Total job.Points
	Terms []Term
	// Position counts from 1 among all that wait, and is 0 for a job that does not.
	Position, Waiting int
}

// Explain gives a job's priority among all that have not ended.
func (r *Ranker) Explain(j *job.Job, jobs []*job.Job) Priority {
	t, place, weights, waiting := r.Terms(j), j.QueuePosition(), &r.rules.Priority, r.Waiting(jobs)
	waited := "has waited "
	if !j.Place.Since.IsZero() {
		waited = "its place is from a move or a requeue, and has waited "
	}
	fair := describeShareUsage("", Find(r.Shares.Users, j.Owner.Name))
	if r.Shares.ByAccount {
		fair += "; " + describeShareUsage("account ", Find(r.Shares.Accounts, j.Request.Account))
	}
	if lift := r.standingOf(PayerOf(j)).lift; lift > 0 {
		fair += fmt.Sprintf("; and %d more, to pass the backlog of a heavier user", lift)
	}
	adjusted := "none"
	if place.Own != 0 || place.Given != 0 || place.Traded != 0 {
		adjusted = fmt.Sprintf("%+d by its owner, %+d by an operator or a move", place.Own, place.Given+place.Traded)
	}
	terms := []Term{
		{"queue", t.Queue, "the queue " + string(j.Request.Queue)},
		{"age", t.Age, fmt.Sprintf("%s%s, at %d a day", waited, job.FormatDuration(r.waited(j, place)), weights.Age)},
		{"fair_share", t.FairShare, fmt.Sprintf("of at most %d: %s", weights.FairShare, fair)},
		{"size", t.Size, fmt.Sprintf("%d a GPU, and it asks for %.4g", weights.Size, r.gpusOf(&j.Request))},
		{"run_time", t.RunTime, r.describeRunTime(j, place)},
		{"adjustment", t.Adjustment, adjusted},
	}
	for i := range terms[:5] {
		if r.rules.Order == policy.FIFO || r.rules.Order == policy.SmallFirst && i > 0 {
			terms[i].Why = fmt.Sprintf("does not count under the order %q", r.rules.Order)
		}
	}
	return Priority{t.Total(), terms, 1 + slices.IndexFunc(waiting, func(other *job.Job) bool { return other.ID == j.ID }), len(waiting)}
}

func describeShareUsage(kind string, s ShareUsage) string {
	return fmt.Sprintf("%s%s has %.0f%% of recent use, and is due %.0f%%", kind, cmp.Or(s.Name, "(none)"), 100*s.Used, 100*s.Due)
}
