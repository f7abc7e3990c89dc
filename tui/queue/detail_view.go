package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/shell"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

const labelWidth = 11

func label(text string) theme.Line { return theme.Text(theme.Faint, " "+text).Left(labelWidth) }

func field(name string, tone theme.Tone, text string, width int) []theme.Line {
	if text == "" {
		return nil
	}
	return theme.Indent(label(name), theme.Wrap(tone, text, width-labelWidth))
}

func (d *detail) title(row *link.Row, widest int) theme.Line {
	return theme.Join(theme.Text(theme.Strong, labelOf(row)).Cut(widest), theme.Gap(2), stateOf(row.State), theme.Gap(2), d.env.Owners.Name(row.User))
}

// known gives what has been fetched of a row, unless that is of an earlier state.
func (d *detail) known(row *link.Row) *facts {
	if d.subject != nil && d.facts != nil && d.id == row.ID && d.facts.full.State == row.State {
		return d.facts
	}
	return &facts{}
}

// reasonLines say why a job waits or how it ended, in full.
func (d *detail) reasonLines(row *link.Row, frame pane.Frame) (lines []theme.Line) {
	text, known := strings.TrimPrefix(row.Why, "preempted, "), d.known(row)
	if row.Array {
		lines = []theme.Line{theme.Join(label("Members"), progress(row.Line, 16), theme.Text(theme.Faint, "  "+row.Members.Describe()))}
	}
	if known.why != nil {
		text = known.why.Reason.Text
	}
	switch {
	case row.State == job.Failed || row.Code == job.ReasonIdle:
		return append(lines, field("Why", theme.Bad, text, frame.Width)...)
	case text != "" && row.Waits() && row.State != job.Held:
		return append(lines, field("Why", theme.Strong, "It "+text+".", frame.Width)...)
	}
	return append(lines, field("Why", theme.Plain, text, frame.Width)...)
}

// factLines put what matters most first, since there may be few rows. The charts, if any, come after the findings.
func (d *detail) factLines(row *link.Row, frame pane.Frame, charts []theme.Line) []theme.Line {
	lines, known := d.reasonLines(row, frame), d.known(row)
	if known.full == nil {
		return lines
	}
	j, width := known.full, frame.Width
	lines = slices.Concat(lines, field("Values", theme.Plain, j.Parameters.String(), width),
		field("Diagnosis", theme.Strong, j.Diagnosis, width), field("", theme.Faint, j.Evidence, width), field("Rerun", theme.Accent, j.Rerun, width),
		field("Advice", theme.Plain, j.Advice, width), startLines(known.why, frame), field("Forecast", theme.Plain, j.DescribeForecast(frame.Now), width),
		priorityLines(known.priority, width), d.useLines(j.View, frame), charts, stepLines(j.View, frame))
	if j.Cost != nil && *j.Cost > 0 {
		lines = append(lines, field("Cost", theme.Plain, fmt.Sprintf("%.2f", *j.Cost), width)...)
	}
	for i, name := 0, "Details"; known.why != nil && i < len(known.why.Details); i, name = i+1, "" {
		lines = append(lines, field(name, theme.Faint, known.why.Details[i], width)...)
	}
	return append(lines, aboutLines(j.View, frame)...)
}

func (d *detail) hasLog(row *link.Row) bool {
	return d.known(row).full != nil && hasLog(d.facts.full.View)
}

// withLog gives the end of the log a third of the room at least, and all that is left.
func (d *detail) withLog(row *link.Row, lines []theme.Line, frame pane.Frame) []theme.Line {
	const leastForBoth = 6
	if !d.hasLog(row) || frame.Height < leastForBoth {
		return theme.Rows(d.scroll.Scroll(lines, frame.Height), frame.Height)
	}
	room := min(len(lines), frame.Height-max(frame.Height/3, 3))
	return slices.Concat(theme.Rows(d.scroll.Scroll(lines, room), room), []theme.Line{theme.Rule(theme.Text(theme.Faint, "log"), frame.Width)},
		d.logLines(frame.Height-room-1, cut))
}

// viewBrief is for beneath the list.
func (d *detail) viewBrief(row *link.Row, frame pane.Frame) []theme.Line {
	const roomForCharts, chartHeight = 19, 5
	var charts []theme.Line
	if full := d.known(row).full; full != nil && frame.Height >= roomForCharts {
		charts = d.chartsSideBySide(full.View, frame.Sized(frame.Width, chartHeight))
	}
	return d.withLog(row, d.factLines(row, frame, charts), frame)
}

// viewPage has the whole screen. If that is large, the charts are beside the facts, and the log beneath both.
func (d *detail) viewPage(row *link.Row, frame pane.Frame) []theme.Line {
	const chartHeight = 6
	look, title, full := d.env.Theme, d.title(row, frame.Width/3), d.known(row).full
	if frame.Width < largeWidth || frame.Height < largeHeight || !d.hasLog(row) {
		var charts []theme.Line
		if full != nil {
			charts = d.chartsSideBySide(full.View, frame.Sized(frame.Width, chartHeight))
		}
		return append([]theme.Line{theme.Rule(title, frame.Width)}, d.withLog(row, d.factLines(row, frame, charts), frame.Sized(frame.Width, frame.Height-1))...)
	}
	left := frame.Sized(frame.Width/2, frame.Height*11/20)
	right, log := frame.Sized(frame.Width-left.Width, left.Height), frame.Sized(frame.Width, frame.Height-left.Height)
	charts := slices.Concat(d.charts(full.View, right.Sized(right.Inside().Width, right.Inside().Height/2))...)
	if len(charts) == 0 {
		left.Width = frame.Width
	}
	top := look.Box(theme.Faint, title, d.scroll.Scroll(d.factLines(row, left.Inside(), nil), left.Inside().Height), left.Width, left.Height)
	if len(charts) > 0 {
		top = look.Beside(top, look.Box(theme.Faint, theme.Text(theme.Strong, "Its whole life"), charts, right.Width, right.Height))
	}
	return append(top, look.Box(theme.Faint, theme.Text(theme.Strong, "Log"), d.logLines(log.Inside().Height, cut), log.Width, log.Height)...)
}

func startLines(why *job.Explanation, frame pane.Frame) (lines []theme.Line) {
	if why == nil {
		return nil
	}
	if start := why.ExpectedStart; why.IsForecast {
		lines = field("Starts", theme.Plain, job.FormatAround(start, frame.Now.Local())+", by forecast", frame.Width)
	} else if !start.IsZero() {
		lines = field("Starts", theme.Plain, fmt.Sprintf("in %s, at %s", job.FormatRoughly(start.Sub(frame.Now)), start.Local().Format("Mon 15:04")), frame.Width)
	}
	for _, suggestion := range why.Suggestions {
		when := "now"
		if suggestion.IsForecast {
			when = job.FormatAround(suggestion.Start, frame.Now.Local())
		} else if !suggestion.Now {
			when = "in " + job.FormatRoughly(suggestion.Start.Sub(frame.Now))
		}
		lines = append(lines, field("Sooner", theme.Good, suggestion.Flags+" it would start "+when, frame.Width)...)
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

// stepLines list the latest steps of the latest attempt.
func stepLines(j *job.View, frame pane.Frame) []theme.Line {
	const most = 12
	var rows [][]theme.Line
	for _, step := range j.Steps[max(len(j.Steps)-most, 0):] {
		if step.Attempt == j.Last().Number {
			rows = append(rows, []theme.Line{
				theme.Textf(theme.Plain, "%v %s", step.ID, step.Name), stateOf(step.State()), theme.Text(theme.Plain, job.FormatDuration(cmp.Or(step.EndedAt, frame.Now).Sub(step.StartedAt))),
				theme.Text(theme.Faint, job.Count(step.Tasks, "task")+", "+job.Count(step.GPUs, "GPU")),
			})
		}
	}
	return theme.Indent(label("Steps"), theme.Table([]theme.Column{{Least: 8}, {}, {Right: true}, {}}, rows, frame.Width-labelWidth)[1:])
}

func aboutLines(j *job.View, frame pane.Frame) []theme.Line {
	account := ""
	if j.Request.Account != "" {
		account = ", charged to " + j.Request.Account
	}
	lines := slices.Concat(
		field("Asks for", theme.Plain, j.Request.Flags(), frame.Width),
		field("Queue", theme.Plain, fmt.Sprintf("%s%s; submitted %s ago", j.Request.Queue, account, job.FormatRoughly(frame.Now.Sub(j.SubmittedAt))), frame.Width),
	)
	if len(j.Args) > 0 {
		words := job.Texts[string](j.Args[:min(len(j.Args), 100)])
		for i := range words {
			words[i] = shell.Quote(words[i][:min(len(words[i]), 500)])
		}
		lines = append(lines, label("Command").Add(theme.Plain, strings.Join(words, " ")))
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
