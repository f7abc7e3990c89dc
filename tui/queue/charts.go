package queue

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// useLines show each GPU: of a job that runs as it is now, and of one that has ended by its mean and its peak.
func (d *detail) useLines(j *job.View, frame pane.Frame) (lines []theme.Line) {
	const mostDevices, barWidth = 8, 8
	last := j.Last()
	if last == nil || j.State.Waiting() || d.env.Cluster == nil {
		return nil
	}
	for _, part := range last.Parts {
		for _, device := range part.Devices {
			record, gauge := j.UsageOf(last, device.GPU), d.env.Cluster.Gauge(device.GPU, j.ID)
			if mean := record.SM.Percent(); j.State.Ended() && mean != nil {
				gauge = &link.Gauge{Recent: []int32{int32(*mean + 0.5)}, Memory: record.Peak}
			}
			use := pane.UseOf(gauge, device.Memory)
			line := theme.Join(label(fmt.Sprintf("%s:%d", part.Node, device.Index)), theme.Text(theme.Plain, cmp.Or(string(device.Profile), string(device.Model))).Left(9),
				use.Utilisation(barWidth, true), theme.Gap(2), use.MemoryBar(barWidth), use.MemoryText().Right(9), theme.Gap(2))
			switch {
			case record.SM.Known == 0 && use.Percent() == theme.Unknown:
				line = line.Add(theme.Faint, record.Missing)
			case j.State.Ended():
				line = line.Add(theme.Faint, "mean and peak")
			default:
				line = theme.Join(line, theme.Spark(theme.Good, gauge.Recent, frame.Width-line.Width()))
			}
			lines = append(lines, line)
		}
	}
	return lines[:min(len(lines), mostDevices)]
}

// life is a job's use from its first start, in equal steps of time. Between its attempts that is unknown.
type life struct {
	from, to time.Time
	// percents is the mean over its GPUs, and memory the most that any one of them held, of capacity.
	percents, memory []float64
	capacity         inventory.Bytes
}

func (d *detail) lifeOf(j *job.View, now time.Time, steps int) (l life) {
	attempts := slices.DeleteFunc(slices.Clone(j.Attempts), func(a job.Attempt) bool { return a.StartedAt.IsZero() || len(a.Parts[0].Devices) == 0 })
	if len(attempts) == 0 {
		return l
	}
	endOf := func(a *job.Attempt) time.Time { return cmp.Or(a.Exit, &job.Exit{At: now}).At }
	l.from, l.to = attempts[0].StartedAt, endOf(&attempts[len(attempts)-1])
	l.percents, l.memory = slices.Repeat([]float64{theme.Unknown}, steps), slices.Repeat([]float64{theme.Unknown}, steps)
	stepAt, counts := func(at time.Time) int {
		return min(max(int(float64(steps)*float64(at.Sub(l.from))/float64(max(l.to.Sub(l.from), 1))), 0), steps)
	}, make([]float64, steps)
	for i := range attempts {
		first, last := stepAt(attempts[i].StartedAt), stepAt(endOf(&attempts[i]))
		for _, part := range attempts[i].Parts {
			for _, device := range part.Devices {
				record := d.historyOf(j, &attempts[i], device.GPU, now)
				l.capacity = max(l.capacity, device.Memory)
				for step := first; step < last && len(record.MemoryHistory) > 0; step++ {
					if percent := float64(record.History[(step-first)*len(record.History)/(last-first)]); percent >= 0 {
						l.percents[step], counts[step] = (l.percents[step]*counts[step]+percent)/(counts[step]+1), counts[step]+1
					}
					l.memory[step] = max(l.memory[step], float64(record.MemoryHistory[(step-first)*len(record.MemoryHistory)/(last-first)]))
				}
			}
		}
	}
	return l
}

// historyOf takes the latest readings for an attempt so young that they cover all of it. What is stored is by the minute.
func (d *detail) historyOf(j *job.View, attempt *job.Attempt, gpu inventory.UUID, now time.Time) usage.Record {
	const covered = 2 * time.Minute
	record := j.UsageOf(attempt, gpu)
	if attempt.Exit != nil || now.Sub(attempt.StartedAt) > covered || d.env.Cluster == nil {
		return record
	}
	if gauge := d.env.Cluster.Gauge(gpu, j.ID); len(gauge.Recent) > 0 {
		if record.History = gauge.Recent; len(record.MemoryHistory) == 0 {
			record.MemoryHistory = []inventory.Bytes{*cmp.Or(gauge.Memory, new(inventory.Bytes(theme.Unknown)))}
		}
	}
	return record
}

// charts gives one of utilisation and one of memory, each the size of the frame, or none.
func (d *detail) charts(j *job.View, frame pane.Frame) [][]theme.Line {
	l := d.lifeOf(j, frame.Now, max(frame.Width-6, 1))
	if !slices.ContainsFunc(slices.Concat(l.percents, l.memory), func(value float64) bool { return value >= 0 }) {
		return nil
	}
	clock := "15:04"
	if length := l.to.Sub(l.from); length > 20*time.Hour {
		clock = "2 Jan 15:04"
	} else if length < 10*time.Minute {
		clock = time.TimeOnly
	}
	chart := func(title string, tone theme.Tone, values []float64, top float64, topLabel string) []theme.Line {
		return slices.Concat([]theme.Line{theme.Join(theme.Gap(6), theme.Text(theme.Strong, title))}, theme.Chart(tone, values, top, topLabel, frame.Width, frame.Height-2),
			[]theme.Line{theme.Axis(l.from.Local().Format(clock), l.to.Local().Format(clock), frame.Width)})
	}
	return [][]theme.Line{chart("Utilisation", theme.Good, l.percents, 100, "100%"), chart("GPU memory", theme.Accent, l.memory, float64(l.capacity), pane.Size(l.capacity))}
}

func (d *detail) chartsSideBySide(j *job.View, frame pane.Frame) []theme.Line {
	if charts := d.charts(j, frame.Sized(frame.Width/2-1, frame.Height)); charts != nil {
		return d.env.Theme.Beside(charts[0], []theme.Line{theme.Gap(1)}, charts[1])
	}
	return nil
}
