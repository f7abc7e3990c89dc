package render

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/hindsight"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Findings are what show works out beside a job's record. Any of them may be missing.
type Findings struct {
	Failures Failures
	Summary  *hindsight.Summary
	Advice   *hindsight.Change
	// Diagnosis is of the job that Diagnosed names, which for an array is one of its members.
	Diagnosis *hindsight.Diagnosis
	Diagnosed job.ID
}

// RerunCommand is empty for a change that has no flags.
func RerunCommand(id job.ID, change *hindsight.Change) string {
	if len(change.Flags) == 0 {
		return ""
	}
	verb := "resubmit"
	if change.Continues {
		verb = "requeue"
	}
	return fmt.Sprint("tessel ", verb, " ", id.Word(), " ", strings.Join(change.Flags, " "))
}

// DiagnosisFor names the member that was diagnosed, if the job is its array.
func (f *Findings) DiagnosisFor(id job.ID) string {
	if f.Diagnosed != id {
		return fmt.Sprintf("Of %s: %s", f.Diagnosed.Word(), f.Diagnosis.Text)
	}
	return f.Diagnosis.Text
}

func (s *Screen) diagnosisAndAdvice(j *job.View, f *Findings) {
	if d := f.Diagnosis; d != nil {
		s.field("Diagnosis", f.DiagnosisFor(j.ID))
		if d.Evidence != "" {
			s.field("", s.paint(faint, d.Evidence))
		}
		if command := RerunCommand(f.Diagnosed, &d.Change); command != "" {
			s.field("", "Run it again: "+s.paint(heading, command))
		}
	}
	if f.Advice != nil {
		s.field("Advice", fmt.Sprintf("%s This would have been enough: %s", f.Advice.Text, s.paint(heading, strings.Join(f.Advice.Flags, " "))))
	}
}

func describeSpread[T hindsight.Amount](spread *hindsight.Spread[T], format func(T) string) string {
	if spread == nil {
		return ""
	}
	return fmt.Sprintf("median %s, highest %s", format(spread.Median), format(spread.Highest))
}

func formatSeconds(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return job.FormatDuration(time.Duration(seconds * float64(time.Second)))
}

// summary prints how far an array has come, and what its members that succeeded have used.
func (s *Screen) summary(j *job.View, summary *hindsight.Summary) {
	const barWidth = 20
	m, all := j.Members, &j.Request.Array
	done, count, unit := m.Succeeded+m.Failed+m.Cancelled, all.Count(), ""
	if all.Chunked() {
		done, count, unit = j.FramesDone(), all.Frames(), " frames"
	}
	if !j.State.Ended() || all.Chunked() {
		filled := barWidth * done / count
		bar := s.paint(busy, strings.Repeat("█", filled)) + s.paint(faint, strings.Repeat("░", barWidth-filled))
		s.field("Progress", fmt.Sprintf("%s %d%%, %d of %d%s", bar, 100*done/count, done, count, unit))
	}
	if !j.State.Ended() {
		s.field("Members", m.Describe())
	}
	if !summary.ForecastEnd.IsZero() {
		s.field("Ends", s.aroundAndIn(summary.ForecastEnd)+", by forecast")
	}
	if hours := summary.GPUTime.Hours(); hours >= 1 {
		s.field("GPU time", fmt.Sprintf("%.1f h in all", hours))
	} else if hours > 0 {
		s.field("GPU time", formatSeconds(float64(summary.GPUTime))+" in all")
	}
	if all.Chunked() {
		s.field("Each frame", describeSpread(summary.FrameSeconds, formatSeconds))
	}
	s.field("Run time", describeSpread(summary.RunSeconds, formatSeconds))
	s.field("GPU memory", describeSpread(summary.GPUMemory, inventory.Bytes.String))
	s.field("GPU busy", describeSpread(summary.SMPercent, func(percent float64) string { return fmt.Sprintf("%.0f%%", percent) }))
	s.field("Memory", describeSpread(summary.HostMemory, inventory.Bytes.String))
}

type diagnosisJSON struct {
	Job      job.ID          `json:"id"`
	Cause    hindsight.Cause `json:"cause"`
	Evidence *string         `json:"evidence"`
	changeJSON
}

type changeJSON struct {
	Text    string   `json:"text"`
	Flags   []string `json:"flags"`
	Command *string  `json:"command"`
}

func changeOf(id job.ID, change *hindsight.Change) changeJSON {
	return changeJSON{change.Text, texts(change.Flags), known(RerunCommand(id, change))}
}

type arraySummaryJSON struct {
	GPUSeconds   float64     `json:"gpu_s"`
	ForecastEnd  stamp       `json:"forecast_end"`
	RunSeconds   *spreadJSON `json:"run_s"`
	Frames       int         `json:"frames"`
	FramesDone   int         `json:"frames_done"`
	FrameSeconds *spreadJSON `json:"frame_s"`
	GPUMemory    *spreadJSON `json:"peak_memory_bytes"`
	HostMemory   *spreadJSON `json:"peak_host_memory_bytes"`
	SMPercent    *spreadJSON `json:"sm_util_pct"`
}

type spreadJSON struct {
	Median  float64 `json:"median"`
	Highest float64 `json:"highest"`
}

func thousandths[T hindsight.Amount](value T) float64 { return math.Round(float64(value)*1000) / 1000 }

func spreadOf[T hindsight.Amount](spread *hindsight.Spread[T]) *spreadJSON {
	if spread == nil {
		return nil
	}
	return &spreadJSON{thousandths(spread.Median), thousandths(spread.Highest)}
}

// ShownJSON is JobJSON with what only show works out.
func (s *Screen) ShownJSON(j *job.View, f *Findings) JobJSON {
	out := s.JobJSON(j)
	if d := f.Diagnosis; d != nil {
		out.Diagnosis = &diagnosisJSON{f.Diagnosed, d.Cause, known(d.Evidence), changeOf(f.Diagnosed, &d.Change)}
	}
	if f.Advice != nil {
		out.Advice = new(changeOf(j.ID, f.Advice))
	}
	if f.Summary != nil {
		out.Cost = f.Summary.Cost
	}
	if u := f.Summary; j.Members != nil {
		out.Summary = &arraySummaryJSON{
			thousandths(u.GPUTime), stamp(u.ForecastEnd), spreadOf(u.RunSeconds), j.Request.Array.Frames(), j.FramesDone(), spreadOf(u.FrameSeconds),
			spreadOf(u.GPUMemory), spreadOf(u.HostMemory), spreadOf(u.SMPercent),
		}
	}
	return out
}
