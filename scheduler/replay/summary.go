package replay

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// shortestRun keeps jobs that end at once from swamping a ratio.
const shortestRun = 10 * time.Second

// Summary is how well a schedule served its jobs.
type Summary struct {
	MeanWait, MedianWait, Wait95, LongestWait time.Duration
	// Slowdown is the mean of (wait + run) / run, where a run counts as at least ten seconds, and a
	// job's figure as at least 1.
	Slowdown float64
	// Span runs from the first submission to the last end.
	Span time.Duration
	// Allocation is the part of all GPU time in the span that jobs held and did not lose, from 0 to 1. It is NaN if there is none.
	Allocation float64
}

// Summarize gives nil if no job started.
func (s *Schedule) Summarize(workload *Workload) *Summary {
	if len(s.Runs) == 0 {
		return nil
	}
	var summary Summary
	var waited, gpuSeconds, gpus float64
	waits := make([]time.Duration, len(s.Runs))
	first, last := s.Runs[0].Submit, s.Runs[0].End
	kept := map[*Job]time.Duration{}
	for _, run := range s.Preempted {
		if run.Checkpoint > 0 {
			saved := (run.End - run.Start).Truncate(run.Checkpoint)
			kept[run.Job] += saved
			gpuSeconds += rank.Held(run.Parts).Float() * saved.Seconds()
		}
	}
	for i, run := range s.Runs {
		eligible := run.Submit
		if !run.Request.Begin.IsZero() {
			eligible = max(eligible, run.Request.Begin.Sub(Origin))
		}
		waits[i] = run.Start - eligible - kept[run.Job]
		waited += waits[i].Seconds()
		summary.Slowdown += max(1, (run.End-eligible).Seconds()/max(run.End-run.Start+kept[run.Job], shortestRun).Seconds())
		gpuSeconds += rank.Held(run.Parts).Float() * (run.End - run.Start).Seconds()
		first, last = min(first, run.Submit), max(last, run.End)
	}
	for _, node := range workload.Nodes {
		gpus += float64(len(node.GPUs))
	}
	slices.Sort(waits)
	percentile := func(fraction float64) time.Duration { return waits[int(math.Ceil(fraction*float64(len(waits))))-1] }
	summary.MeanWait = time.Duration(waited / float64(len(waits)) * float64(time.Second)).Round(time.Millisecond)
	summary.MedianWait, summary.Wait95, summary.LongestWait = percentile(0.5), percentile(0.95), percentile(1)
	summary.Slowdown /= float64(len(waits))
	summary.Span = last - first
	summary.Allocation = gpuSeconds / (gpus * summary.Span.Seconds())
	return &summary
}

// WriteCSV writes a row for each node of each job that started.
func (s *Schedule) WriteCSV(out io.Writer) error {
	seconds := func(d time.Duration) string { return strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64) }
	rows := [][]string{{"id", "start", "end", "node", "gpus"}}
	for _, run := range s.Runs {
		for _, part := range run.Parts {
			indices := make([]string, len(part.Devices))
			for i, device := range part.Devices {
				indices[i] = strconv.Itoa(device.Index)
			}
			rows = append(rows, []string{run.Label, seconds(run.Start), seconds(run.End), string(part.Node), strings.Join(indices, "|")})
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
