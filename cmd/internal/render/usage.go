package render

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func (s *Screen) held(attempt *job.Attempt, node inventory.NodeName) time.Duration {
	end := s.Now
	if exit := attempt.EndOn(node); exit != nil {
		end = exit.At
	}
	return max(end.Sub(attempt.AssignedAt), 0).Round(time.Millisecond)
}

// unavailable says, for each figure that is null, why.
func unavailable(j *job.View, r *usage.Record) map[string]string {
	const brief = "it was not sampled: the job was too brief, or has only just begun"
	why := func(otherwise string) string {
		if r.GPU == "" && len(j.Usage) == 0 && j.Files == (job.Files{}) {
			return "only `tessel show` and `tessel wait` give measured figures, where there are any"
		} else if r.GPU == "" {
			return brief
		}
		return otherwise
	}
	reasons := map[string]string{}
	for field, reason := range map[string]struct {
		missing bool
		why     string
	}{
		"sm_util_pct":       {r.SM.Known == 0, cmp.Or(r.Missing, brief)},
		"mem_util_pct":      {r.Memory.Known == 0, cmp.Or(r.Missing, "the driver gave no figure")},
		"peak_memory_bytes": {r.Peak == nil, "the driver does not report memory by process"},
		"energy_j":          {r.Energy == nil, "the GPU reports neither energy nor power"},
	} {
		if reason.missing {
			reasons[field] = why(reason.why)
		}
	}
	return reasons
}

// describeEnergy keeps to watt-hours, so that the figures in a column compare at a glance.
func describeEnergy(joules usage.Joules) string {
	switch wh := joules / 3600; {
	case wh >= 1e6:
		return fmt.Sprintf("%.1f MWh", wh/1e6)
	case wh >= 1e3:
		return fmt.Sprintf("%.1f kWh", wh/1e3)
	case wh >= 1:
		return fmt.Sprintf("%.1f Wh", wh)
	case wh >= 0.01 || wh == 0:
		return fmt.Sprintf("%.2f Wh", wh)
	default:
		return "<0.01 Wh"
	}
}

func (s *Screen) describeUse(j *job.View, attempt *job.Attempt, node inventory.NodeName, device job.Device) []string {
	r, held := j.UsageOf(attempt, device.GPU), s.held(attempt, node)
	facts := []string{fmt.Sprintf("held %s, %.0f GPU-s", job.FormatDuration(held), math.Floor(held.Seconds()*device.Share.Float()))}
	if sm := r.SM.Percent(); sm != nil {
		facts = append(facts, fmt.Sprintf("SM %.0f%%", *sm))
	}
	if memory := r.Memory.Percent(); memory != nil {
		facts = append(facts, fmt.Sprintf("memory bandwidth %.0f%%", *memory))
	}
	if r.Peak != nil {
		facts = append(facts, fmt.Sprint("peak ", r.Peak))
	}
	if r.Energy != nil {
		facts = append(facts, describeEnergy(*r.Energy)+map[bool]string{true: " (estimate)"}[r.Estimated])
	}
	lines := []string{strings.Join(facts, ", ")}
	if now := describeCurrentUse(r.Now); now != "" {
		lines = append(lines, "now "+now)
	}
	if r.SM.Known == 0 && r.Missing != "" {
		lines = append(lines, s.paint(faint, "Utilisation is not available: "+r.Missing))
	} else if len(r.History) > 2 {
		var graph []rune
		for _, percent := range r.History {
			graph = append(graph, []rune("·▁▂▃▄▅▆▇█")[min(1+percent*8/101, 8)*min(percent+1, 1)])
		}
		lines = append(lines, "SM over time "+s.paint(busy, string(graph)))
	}
	return lines
}

func describeCurrentUse(now *usage.Current) string {
	var facts []string
	if now == nil {
		return ""
	}
	if now.SMPercent != nil {
		facts = append(facts, fmt.Sprintf("SM %d%%", *now.SMPercent))
	}
	if now.Memory != nil {
		facts = append(facts, fmt.Sprint(now.Memory, " of memory"))
	}
	if now.Watts != nil {
		facts = append(facts, fmt.Sprintf("%.0f W", *now.Watts))
	}
	return strings.Join(facts, ", ")
}

func describeHostUse(r usage.Record) (text string) {
	if r.CPU != nil {
		text = r.CPU.Round(10*time.Millisecond).String() + " of CPU time"
	}
	if r.Peak != nil {
		text += fmt.Sprint(", peak memory ", r.Peak)
	}
	return text
}

// efficiency sets what a job used beside what it asked for, as far as that is known.
func (s *Screen) efficiency(j *job.View, attempt *job.Attempt) string {
	var facts []string
	var asked, peak inventory.Bytes
	var sm usage.Mean
	var devices []job.Device
	for _, part := range attempt.Parts {
		devices = append(devices, part.Devices...)
	}
	for _, device := range devices {
		r := j.UsageOf(attempt, device.GPU)
		sm.Busy, sm.Known = sm.Busy+r.SM.Busy, sm.Known+r.SM.Known
		if r.Peak != nil {
			asked, peak = max(asked, cmp.Or(j.Request.GPUMemory, device.Memory)), max(peak, *r.Peak)
		}
	}
	if asked > 0 {
		facts = append(facts, fmt.Sprintf("peaked at %s of %s of GPU memory", peak, asked))
	}
	if percent := sm.Percent(); percent != nil {
		facts = append(facts, fmt.Sprintf("GPU %.0f%% busy", *percent))
	}
	host := j.UsageOf(attempt, "")
	if ran, _ := s.ran(attempt); host.CPU != nil && j.Request.CPUs > 0 && ran > time.Second {
		facts = append(facts, fmt.Sprintf("used %.1f of %s CPUs", host.CPU.Seconds()/ran.Seconds(), j.Request.CPUs*inventory.MilliCPU(len(attempt.Parts))))
	}
	if host.Peak != nil && j.Request.Memory > 0 {
		facts = append(facts, fmt.Sprintf("asked for %s on the host, peaked at %s", j.Request.Memory, host.Peak))
	}
	return strings.Join(facts, "; ")
}
