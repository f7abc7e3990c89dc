package render

import (
	"fmt"
	"math"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

// Replay prints how a schedule served its jobs, beside the recorded one if there is one.
func (s *Screen) Replay(workload *replay.Workload, schedule, recorded *replay.Schedule) error {
	s.Paragraph("", fmt.Sprintf("Replayed %s on %s: %d started, %d fit no node, %d could not start at once.",
		job.Count(len(workload.Jobs), "job"), job.Count(len(workload.Nodes), "node"), len(schedule.Runs), len(schedule.Unfit), schedule.Dropped))
	if len(schedule.Preempted) > 0 {
		s.Paragraph("", fmt.Sprintf("Preemption cut short %s, which the figures leave out.", job.Count(len(schedule.Preempted), "run")))
	}
	if len(schedule.Unfit) > 0 {
		first := schedule.Unfit[0]
		s.Paragraph("", s.paint(waiting, "First left out: ")+job.Printable(fmt.Sprintf("job %s, since %v.", first.Label, first.Cause)))
	}
	summaries, columns := []*replay.Summary{schedule.Summarize(workload)}, []column{{title: "MEASURE"}, {title: "REPLAYED", right: true}}
	if summaries[0] == nil {
		return nil
	}
	if recorded != nil && len(recorded.Runs) > 0 {
		summaries, columns = append(summaries, recorded.Summarize(workload)), append(columns, column{title: "RECORDED", right: true})
	}
	var rows [][]cell
	for _, name := range []string{"mean wait", "median wait", "95th percentile wait", "longest wait", "mean bounded slowdown", "GPU allocation", "span"} {
		rows = append(rows, []cell{{text: name}})
	}
	for _, m := range summaries {
		allocation := "-"
		if !math.IsNaN(m.Allocation) {
			allocation = fmt.Sprintf("%.1f%%", 100*m.Allocation)
		}
		for i, text := range []string{
			job.FormatDuration(m.MeanWait), job.FormatDuration(m.MedianWait), job.FormatDuration(m.Wait95), job.FormatDuration(m.LongestWait),
			fmt.Sprintf("%.1f", m.Slowdown), allocation, job.FormatDuration(m.Span),
		} {
			rows[i] = append(rows[i], cell{text: text})
		}
	}
	s.Paragraph("", "")
	if err := s.table(columns, rows); err != nil {
		return err
	}
	s.Paragraph("", "")
	s.Paragraph("", describeAccuracy("Forecasts", schedule.ForecastAccuracy(), len(schedule.Runs)))
	s.Paragraph("", describeAccuracy("Time limits", schedule.LimitAccuracy(), len(schedule.Runs)))
	return nil
}

func describeAccuracy(what string, a *replay.Accuracy, started int) string {
	if a == nil {
		return what + ": no job had one."
	}
	return fmt.Sprintf("%s: %d of %d jobs had one. The median error was a factor of %.1f; %.0f%% were within a factor of 2, and %.0f%% ran over twice as long.",
		what, a.Jobs, started, a.MedianFactor, 100*a.WithinDouble, 100*a.Underestimated)
}

// ReplayJSON is what replay gives.
type ReplayJSON struct {
	Jobs    int `json:"jobs"`
	Started int `json:"started"`
	Unfit   int `json:"unfit"`
	Dropped int `json:"dropped"`
	summaryJSON
	Recorded  *summaryJSON  `json:"recorded"`
	Forecasts *accuracyJSON `json:"forecasts"`
	Limits    *accuracyJSON `json:"time_limits"`
}

type accuracyJSON struct {
	Jobs           int     `json:"jobs"`
	MedianFactor   float64 `json:"median_error_factor"`
	WithinDouble   float64 `json:"within_factor_2_pct"`
	Underestimated float64 `json:"ran_over_twice_as_long_pct"`
}

func accuracyOf(a *replay.Accuracy) *accuracyJSON {
	if a == nil {
		return nil
	}
	return &accuracyJSON{a.Jobs, a.MedianFactor, 100 * a.WithinDouble, 100 * a.Underestimated}
}

type summaryJSON struct {
	MeanWait    *float64 `json:"mean_wait_s"`
	MedianWait  *float64 `json:"median_wait_s"`
	Wait95      *float64 `json:"p95_wait_s"`
	LongestWait *float64 `json:"max_wait_s"`
	Slowdown    *float64 `json:"mean_bounded_slowdown"`
	Allocation  *float64 `json:"allocation_pct"`
	Span        *float64 `json:"span_s"`
}

// ReplayOf converts a replay's result.
func ReplayOf(workload *replay.Workload, schedule, recorded *replay.Schedule) ReplayJSON {
	out := ReplayJSON{len(workload.Jobs), len(schedule.Runs), len(schedule.Unfit), schedule.Dropped, summaryOf(schedule.Summarize(workload)), nil,
		accuracyOf(schedule.ForecastAccuracy()), accuracyOf(schedule.LimitAccuracy())}
	if recorded != nil {
		out.Recorded = new(summaryOf(recorded.Summarize(workload)))
	}
	return out
}

func summaryOf(m *replay.Summary) summaryJSON {
	if m == nil {
		return summaryJSON{}
	}
	seconds := func(d time.Duration) *float64 { return new(d.Seconds()) }
	out := summaryJSON{seconds(m.MeanWait), seconds(m.MedianWait), seconds(m.Wait95), seconds(m.LongestWait), &m.Slowdown, nil, seconds(m.Span)}
	if !math.IsNaN(m.Allocation) {
		out.Allocation = new(100 * m.Allocation)
	}
	return out
}
