package plan

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

var proposedID = job.ID{Number: math.MaxInt64}

// Proposed gives a snapshot with one more job at the end of its queue, and that job.
func Proposed(snapshot Snapshot, owner job.User, request job.Request, now time.Time) (Snapshot, *job.Job) {
	j := &job.Job{ID: proposedID, State: job.Queued, SubmittedAt: now}
	j.Owner, j.Request = owner, request
	j.Request.Array = job.Array{} // An array is planned as its first member.
	snapshot.Jobs = append(slices.Clip(snapshot.Jobs), j)
	return snapshot, j
}

// requestChange alters one thing in a request, and gives the flags that make the same change.
type requestChange func(*job.Request) string

// suggest tries changes to a request with the planner itself. Each is made as `tessel edit` would make it, so the job
// keeps its id, its place and the nodes that it keeps off.
func (e *explainer) suggest(subject *job.Job, d diagnosis, admit Admit) (suggestions []job.Suggestion) {
	j, snapshot := nextMember(subject), e.pass.snapshot
	position, recorded := job.Find(snapshot.Jobs, subject.ID)
	snapshot.Jobs = slices.Clone(snapshot.Jobs)
	if !recorded { // An edit gives a member a record of its own.
		array, _ := job.Find(snapshot.Jobs, subject.ID.Array())
		snapshot.Jobs[array] = snapshot.Jobs[array].Count(subject, subject)
		snapshot.Jobs = slices.Insert(snapshot.Jobs, position, subject)
	}
	try := func(apply requestChange) job.Suggestion {
		changed := *subject
		changed.Request.Now = false
		suggestion := job.Suggestion{Flags: apply(&changed.Request)}
		var err error
		if changed.Request, err = admit(changed.Request); err != nil {
			return suggestion
		}
		if place := subject.QueuePosition(); changed.Request.Begin.IsZero() && place.Since.After(e.pass.now) {
			changed.Place = place
			changed.Place.Since = e.pass.now
		}
		snapshot.Jobs[position] = &changed
		plan := Make(snapshot, *e.pass.rules, e.pass.now)
		suggestion.Now = plan.startOf(j) != nil
		if own := plan.explainer.reservationOf(j); own != nil && !suggestion.Now {
			suggestion.Start, suggestion.IsForecast = e.pass.timeOf(own.start), own.isForecast
		}
		return suggestion
	}
	unchanged := d.ExpectedStart
	sooner := func(s job.Suggestion) bool {
		return !s.Start.IsZero() && (unchanged.IsZero() || s.Start.Before(unchanged.Add(-time.Minute)))
	}
	for _, adjust := range e.adjustments(j, d) {
		if len(adjust.values) == 0 {
			continue
		}
		at := func(i int) requestChange {
			return func(r *job.Request) string { return adjust.apply(r, adjust.values[i]) }
		}
		// The values go from the smallest change to the largest, so the last one shows whether any of them helps.
		best := try(at(len(adjust.values) - 1))
		helps := func(s job.Suggestion) bool { return s.Now || !best.Now && sooner(s) }
		if helps(best) {
			// The search ends on a value that it has seen to help, even where more change does not always help more.
			least := sort.Search(len(adjust.values)-1, func(i int) bool { return helps(try(at(i))) })
			suggestions = append(suggestions, try(at(least)))
		}
	}
	slices.SortStableFunc(suggestions, func(a, b job.Suggestion) int { return int(oneIf(b.Now) - oneIf(a.Now)) })
	return suggestions
}

// adjustment is one kind of change, in growing amounts.
type adjustment struct {
	values []int64
	apply  func(request *job.Request, value int64) string
}

func (e *explainer) adjustments(j *job.Job, d diagnosis) []adjustment {
	request := &j.Request
	booked := timeline.Host(request.CPUs, request.Memory)
	if len(d.placements) > 0 {
		booked = d.placements[0].Resources
	}
	gpuStep := inventory.WholeGPU
	if request.GPUs.Partial() {
		gpuStep /= 20
	}
	return []adjustment{
		{e.backfillLimits(request), func(r *job.Request, length int64) string {
			r.Time = time.Duration(length)
			return "with --time " + job.FormatDuration(r.Time)
		}},
		{multiplesBelow(request.GPUs, gpuStep), func(r *job.Request, gpus int64) string {
			r.Fix(job.FieldGPUs)
			r.GPUs = inventory.Share(gpus)
			return fmt.Sprint("with --gpus ", r.GPUs)
		}},
		{multiplesBelow(request.Shards, 1), func(r *job.Request, shards int64) string {
			r.Shards = int(shards)
			return fmt.Sprint("with --shards ", shards)
		}},
		{multiplesBelow(request.GPUMemory, inventory.GiB), func(r *job.Request, memory int64) string {
			r.GPUMemory = inventory.Bytes(memory)
			return fmt.Sprintf("with --gpu-mem %dG", r.GPUMemory/inventory.GiB)
		}},
		{multiplesBelow(request.Nodes, 1), func(r *job.Request, nodes int64) string {
			r.Fix(job.FieldNodes)
			r.Nodes = int(nodes)
			return fmt.Sprint("with --nodes ", nodes)
		}},
		{multiplesBelow(booked.CPUs(), inventory.OneCPU), func(r *job.Request, cpus int64) string {
			r.Fix(job.FieldCPUs)
			r.CPUs = inventory.MilliCPU(cpus)
			return fmt.Sprint("with --cpus ", r.CPUs)
		}},
		{multiplesBelow(booked.Memory(), inventory.GiB), func(r *job.Request, memory int64) string {
			r.Fix(job.FieldMemory)
			r.Memory = inventory.Bytes(memory)
			return fmt.Sprintf("with --mem %dG", r.Memory/inventory.GiB)
		}},
		dropFlag(len(request.Models) > 0, "--model", func(r *job.Request) { r.Models = nil }),
		dropFlag(request.Hard, "--isolation hard", func(r *job.Request) { r.Hard = false }),
		dropFlag(len(request.On) > 0, "--on", func(r *job.Request) { r.On = nil }),
		dropFlag(len(request.NotOn) > 0, "--not-on", func(r *job.Request) { r.NotOn = nil }),
		{make([]int64, oneIf(request.Preemptible == "" && d.Reason.Code == job.ReasonReservation)), func(r *job.Request, _ int64) string {
			r.Preemptible = job.PreemptNow
			return "with --preemptible"
		}},
		dropFlag(request.Begin.After(e.pass.now), "--begin", func(r *job.Request) { r.Begin = time.Time{} }),
	}
}

func dropFlag(given bool, name string, drop func(*job.Request)) adjustment {
	return adjustment{make([]int64, oneIf(given)), func(r *job.Request, _ int64) string {
		drop(r)
		return "without " + name
	}}
}

// multiplesBelow lists the multiples of a step that are less than an amount, from the largest.
func multiplesBelow[T ~int | ~int64](amount, step T) (values []int64) {
	for rung := (amount - 1) / step * step; rung > 0; rung -= step {
		values = append(values, int64(rung))
	}
	return values
}

// backfillLimits lists the time limits that end just before a reservation starts, from the longest.
func (e *explainer) backfillLimits(request *job.Request) (values []int64) {
	add := func(length time.Duration) {
		// A length is offered as it is printed, so that the user can type it.
		if printed, err := job.ParseDuration(job.FormatDuration(length - extraGrace(request))); err == nil &&
			printed > 0 && (request.Time == 0 || printed < request.Time) {
			values = append(values, int64(printed))
		}
	}
	starts := slices.Clone(e.pass.decided)
	for _, aside := range e.pass.snapshot.SetAsides {
		starts = append(starts, decision{start: e.pass.instantOf(aside.From)})
	}
	for _, d := range starts {
		// The gap shrinks while the user reads the suggestion, so leave some seconds to spare.
		switch gap := d.start.Duration(); {
		case d.start >= timeline.Horizon:
			add(time.Duration(e.pass.rules.OpenBackfill))
		case gap > 2*time.Minute:
			add((gap - 10*time.Second).Truncate(time.Minute))
		default:
			add((gap - 10*time.Second).Truncate(5 * time.Second))
		}
	}
	slices.Sort(values)
	slices.Reverse(values)
	return slices.Compact(values)
}
