package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// UseNodes takes a cluster's own nodes, all in service.
func (w *Workload) UseNodes(nodes []link.NodeView) {
	for _, node := range nodes {
		for i := range node.Hardware.GPUs {
			gpu := &node.Hardware.GPUs[i]
			gpu.Problem = ""
			if gpu.MIG == nil {
				continue
			}
			gpu.MIG.Stuck = ""
			for k := range gpu.MIG.Instances {
				gpu.MIG.Instances[k].Problem = ""
			}
		}
		w.Nodes = append(w.Nodes, plan.Node{Name: node.Name, Hardware: node.Hardware})
	}
}

// UseHistory takes the jobs that were submitted in a period and have run to their end. Times count
// from the first of them. It gives the schedule that they really had.
func (w *Workload) UseHistory(jobs []*job.View, from, to time.Time) *Schedule {
	var recorded Schedule
	var origin time.Time
	skipped := 0
	w.Jobs = make([]Job, 0, len(jobs)) // Never moved, since the runs point into it.
	for _, j := range jobs {
		// An array's members stand for it.
		if j.Members != nil || j.SubmittedAt.Before(from) || !to.IsZero() && !j.SubmittedAt.Before(to) {
			continue
		}
		last := j.Last()
		if !j.State.Ended() || last == nil || last.StartedAt.IsZero() {
			skipped++
			continue
		}
		if origin.IsZero() {
			origin = j.SubmittedAt
		}
		since := func(t time.Time) time.Duration { return max(t.Sub(origin), 0).Round(time.Millisecond) }
		request := j.Request.Preferred()
		request.After = nil // Its start no longer hangs on theirs.
		if request.Routed {
			request.Queue = "" // The rules that are replayed route it afresh.
		}
		if !request.Begin.IsZero() {
			request.Begin = Origin.Add(since(request.Begin))
		}
		start, end := since(last.StartedAt), since(last.Exit.At)
		runtime := time.Duration(float64(end-start) / j.Request.Slowdown(j.Request.Size()))
		w.Jobs = append(w.Jobs, Job{Label: j.ID.String(), User: j.Owner.Name, Request: request, Submit: since(j.SubmittedAt), Runtime: runtime})
		recorded.Runs = append(recorded.Runs, Run{Job: &w.Jobs[len(w.Jobs)-1], Start: start, End: end, Parts: last.Parts})
	}
	if skipped > 0 {
		w.Notes = append(w.Notes, fmt.Sprintf("passed over %s that never ran or have yet to end", job.Count(skipped, "job")))
	}
	return &recorded
}

// FitTo takes from the jobs the queues and licenses that a policy lacks, so that they are replayed all the same.
func (w *Workload) FitTo(rules *policy.Policy) {
	moved, uncounted := 0, 0
	for i := range w.Jobs {
		request := &w.Jobs[i].Request
		known := slices.DeleteFunc(slices.Clone(request.Licenses), func(l job.License) bool { return rules.LicenseIndex(l.Name) < 0 })
		if len(known) < len(request.Licenses) {
			request.Licenses = known
			uncounted++
		}
		if request.Queue != "" && !rules.HasQueue(request.Queue) {
			request.Queue = ""
			moved++
		}
	}
	if uncounted > 0 {
		w.Notes = append(w.Notes, job.Count(uncounted, "job")+" named a license that this configuration lacks, and ran without it; --config FILE gives the site's own")
	}
	if moved > 0 {
		w.Notes = append(w.Notes, fmt.Sprintf("%s named a queue that this configuration lacks, and took the default one; --config FILE gives the site's own",
			job.Count(moved, "job")))
	}
}

// KeepJobsOf leaves out the runs of jobs that did not start in another schedule, so that the two can be compared.
// A run whose devices were not recorded is taken to have held as much as it did there.
func (s *Schedule) KeepJobsOf(other *Schedule) {
	started := make(map[*Job][]job.Part, len(other.Runs))
	for _, run := range other.Runs {
		started[run.Job] = run.Parts
	}
	s.Runs = slices.DeleteFunc(s.Runs, func(run Run) bool { return started[run.Job] == nil })
	for i, run := range s.Runs {
		if run.Parts == nil {
			s.Runs[i].Parts = started[run.Job]
		}
	}
}
