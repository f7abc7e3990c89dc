package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

const labelWidth = 11

func field(label string, tone theme.Tone, text string, width int) []theme.Line {
	if text == "" {
		return nil
	}
	return theme.Indent(theme.Text(theme.Faint, " "+label).Left(labelWidth), theme.Wrap(tone, text, width-labelWidth))
}

func (d *detail) title(j *job.View, widest int) theme.Line {
	return theme.Join(theme.Text(theme.Strong, pane.Label(j)).Cut(widest), theme.Gap(2), stateOf(j), theme.Gap(2), theme.Text(d.env.Owners.Of(j.Owner.Name), j.Owner.Name))
}

// view puts what matters most first, since there may be few rows.
func (d *detail) view(listed *job.View, frame pane.Frame) []theme.Line {
	j, known := listed, &facts{}
	if d.subject != nil && d.facts != nil && d.id == listed.ID && d.facts.full.State == listed.State {
		j, known = d.facts.full, d.facts
	}
	lines := slices.Concat(d.whyLines(j, known.why, frame), field("Forecast", theme.Plain, j.DescribeForecast(frame.Now), frame.Width),
		priorityLines(known.priority, frame.Width), d.useLines(j, frame), aboutLines(j, frame))
	room := frame.Height - 1
	if hasLog(j) {
		// The log has a third of the room at least, and all that is left.
		room = min(len(lines), room-max(room/3, min(room/2, 3)))
	}
	lines = append([]theme.Line{theme.Rule(d.title(j, frame.Width/2), frame.Width)}, theme.Rows(d.scroll.Scroll(lines, room), room)...)
	frame.Height -= len(lines)
	if hasLog(j) && frame.Height > 1 {
		lines = append(append(lines, theme.Rule(theme.Text(theme.Faint, "log"), frame.Width)), d.logLines(frame.Height-1, cut)...)
	}
	return lines
}

func (d *detail) whyLines(j *job.View, why *job.Explanation, frame pane.Frame) (lines []theme.Line) {
	if j.Members != nil {
		lines = []theme.Line{theme.Join(theme.Text(theme.Faint, " Members").Left(labelWidth), progress(j, 16), theme.Text(theme.Faint, "  "+j.Members.Describe()))}
	}
	switch {
	case j.State == job.Failed || j.Reason.Code == job.ReasonIdle:
		return append(lines, field("Why", theme.Bad, j.Reason.Text, frame.Width)...)
	case j.State != job.Queued && why == nil || j.State == job.Held:
		return append(lines, field("Why", theme.Plain, j.Reason.Text, frame.Width)...)
	case why == nil:
		why = &job.Explanation{Reason: j.Reason, ExpectedStart: j.ExpectedStart, IsForecast: j.StartIsForecast}
	}
	if why.Reason.Text != "" {
		lines = append(lines, field("Why", theme.Strong, "It "+why.Reason.Text+".", frame.Width)...)
	}
	if start := why.ExpectedStart; why.IsForecast {
		lines = append(lines, field("Starts", theme.Plain, job.FormatAround(start, frame.Now.Local())+", by forecast", frame.Width)...)
	} else if !start.IsZero() {
		lines = append(lines, field("Starts", theme.Plain, fmt.Sprintf("in %s, at %s", pane.Roughly(start.Sub(frame.Now)), start.Local().Format("Mon 15:04")), frame.Width)...)
	}
	for _, suggestion := range why.Suggestions {
		when := "now"
		if suggestion.IsForecast {
			when = job.FormatAround(suggestion.Start, frame.Now.Local())
		} else if !suggestion.Now {
			when = "in " + pane.Roughly(suggestion.Start.Sub(frame.Now))
		}
		lines = append(lines, field("Sooner", theme.Good, suggestion.Flags+" it would start "+when, frame.Width)...)
	}
	// In a low pane these would push the priority out of sight.
	for i, label := 0, "Details"; i < len(why.Details) && frame.Height > 14; i, label = i+1, "" {
		lines = append(lines, field(label, theme.Faint, why.Details[i], frame.Width)...)
	}
	return lines
}

func priorityLines(p *rank.Priority, width int) []theme.Line {
	if p == nil {
		return nil
	}
	lines := field("Priority", theme.Plain, fmt.Sprintf("%d, number %d of %d that wait", p.Total, p.Position, p.Waiting), width)
	largest, digits := 1.0, 1
	for _, term := range p.Terms {
		largest, digits = max(largest, math.Abs(float64(term.Points))), max(digits, len(fmt.Sprint(term.Points)))
	}
	for _, term := range p.Terms {
		tone := theme.Accent
		if term.Points < 0 {
			tone = theme.Bad
		}
		lines = append(lines, theme.Join(
			theme.Gap(labelWidth), theme.Text(theme.Plain, strings.ReplaceAll(term.Name, "_", " ")).Left(11), theme.Textf(theme.Plain, "%*d ", digits, term.Points),
			theme.Meter(tone, math.Abs(float64(term.Points)), largest, 12), theme.Text(theme.Faint, " "+term.Why),
		))
	}
	return lines
}

// useLines draws the last two minutes of a job that runs, and the whole of one that has ended.
func (d *detail) useLines(j *job.View, frame pane.Frame) (lines []theme.Line) {
	const mostDevices = 16
	last := j.Last()
	if last == nil || j.State.Waiting() || d.cluster == nil {
		return nil
	}
	for _, part := range last.Parts {
		for _, device := range part.Devices {
			var record usage.Record
			if i := slices.IndexFunc(j.Usage, func(r usage.Record) bool { return r.GPU == device.GPU && r.Attempt == int32(last.Number) }); i >= 0 {
				record = j.Usage[i]
			}
			gauge := *d.cluster.Gauge(device.GPU, j.ID)
			if mean := record.SM.Percent(); !j.State.Placed() && mean != nil {
				gauge.Recent = append(slices.Clone(record.History), int32(math.Round(*mean)))
			}
			memory := "-"
			if held := cmp.Or(gauge.Memory, record.Peak); held != nil {
				memory = held.String()
			}
			line := theme.Join(
				theme.Textf(theme.Faint, " %s:%d", part.Node, device.Index).Left(labelWidth), theme.Text(theme.Plain, cmp.Or(string(device.Profile), string(device.Model))).Left(9),
				theme.Text(theme.Plain, memory+"/"+device.Memory.String()).Right(12), pane.Percent(&gauge).Right(5), theme.Gap(1),
			)
			if len(gauge.Recent) == 0 || record.Missing != "" && record.SM.Known == 0 {
				line = line.Add(theme.Faint, record.Missing)
			}
			lines = append(lines, theme.Join(line, theme.Spark(theme.Busy, gauge.Recent, frame.Width-line.Width())))
		}
	}
	return lines[:min(len(lines), mostDevices)]
}

func aboutLines(j *job.View, frame pane.Frame) []theme.Line {
	account := ""
	if j.Request.Account != "" {
		account = ", charged to " + j.Request.Account
	}
	lines := slices.Concat(
		field("Asks for", theme.Plain, j.Request.Flags(), frame.Width),
		field("Queue", theme.Plain, fmt.Sprintf("%s%s; submitted %s ago", j.Request.Queue, account, pane.Roughly(frame.Now.Sub(j.SubmittedAt))), frame.Width),
	)
	if len(j.Args) > 0 {
		words := job.Texts[string](j.Args[:min(len(j.Args), 100)])
		for i := range words {
			words[i] = pane.Quote(words[i][:min(len(words[i]), 500)])
		}
		lines = append(lines, theme.Text(theme.Faint, " Command").Left(labelWidth).Add(theme.Plain, strings.Join(words, " ")))
	}
	for _, attempt := range slices.Backward(j.Attempts[max(len(j.Attempts)-4, 0):]) {
		if attempt.Exit != nil && (attempt.Number != j.Last().Number || !j.State.Ended()) {
			text := fmt.Sprintf("%d ended at %s: %s", attempt.Number, attempt.Exit.At.Local().Format(time.TimeOnly), attempt.Exit.Reason.Text)
			lines = append(lines, field("Attempt", theme.Plain, text, frame.Width)...)
		}
		for _, note := range attempt.Notes {
			lines = append(lines, field("Note", theme.Waiting, note, frame.Width)...)
		}
	}
	return lines
}

func (d *detail) viewLog(j *job.View, frame pane.Frame) []theme.Line {
	fold := func(text string) []theme.Line {
		return theme.Indent(theme.Gap(1), theme.Fold(theme.Plain, text, frame.Width-1))
	}
	lines, title := d.logLines(frame.Height-1, fold), d.title(j, frame.Width/3).Add(theme.Faint, "  $ tessel logs -f "+j.ID.Word())
	if d.logScroll > 0 {
		title = title.Add(theme.Waiting, fmt.Sprintf("  %s more below", job.Count(d.logScroll, "line")))
	}
	if j.Members != nil {
		lines = []theme.Line{theme.Text(theme.Faint, " Each member has its own log. In the list, → shows those that run.")}
	}
	return append([]theme.Line{theme.Rule(title, frame.Width)}, lines...)
}

// cut gives a line of a log one row, where rows are few.
func cut(text string) []theme.Line { return []theme.Line{theme.Text(theme.Plain, " "+text)} }

func (d *detail) logLines(height int, draw func(text string) []theme.Line) []theme.Line {
	d.logPage = height
	if d.subject == nil || d.log == nil {
		return []theme.Line{theme.Text(theme.Faint, " There is no output yet.")}
	}
	lines, back, err := d.log.view(height, d.logScroll, draw)
	d.logScroll = back
	if err != nil {
		lines = append(lines, draw(err.Error())...)
		lines = lines[max(len(lines)-height, 0):]
	}
	return lines
}
