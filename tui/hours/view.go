package hours

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

var bandNames = [...]string{"whole", "MIG", "shard", "spare", "planned", "idle", "down"}

func bandsOf(a *usage.Amounts) []theme.Band {
	band := func(tone theme.Tone, glyph string, amount usage.GPUSeconds) theme.Band {
		return theme.Band{Tone: tone, Glyph: glyph, Amount: float64(amount)}
	}
	return []theme.Band{
		band(theme.Good, "■", a.Whole), band(theme.Good, "▓", a.MIG), band(theme.Good, "▒", a.Shard), band(theme.Faint, "░", a.Spare),
		band(theme.Waiting, "+", a.Planned), band(theme.Faint, "·", a.Idle), band(theme.Bad, "x", a.Down),
	}
}

func length(amount usage.GPUSeconds) theme.Line {
	switch {
	case amount < 120:
		return theme.Textf(theme.Plain, "%.0fs", amount)
	case amount < 3600:
		return theme.Textf(theme.Plain, "%.0fm", amount/60)
	case amount < 100*3600:
		return theme.Textf(theme.Plain, "%.1fh", amount.Hours())
	}
	return theme.Textf(theme.Plain, "%.0fh", amount.Hours())
}

func percent(part, whole usage.GPUSeconds) theme.Line {
	if whole <= 0 {
		return theme.Text(theme.Faint, "-")
	}
	return theme.Textf(theme.Plain, "%.0f%%", 100*min(part/whole, 1))
}

func cost(row *usage.Row) theme.Line {
	if row.Cost == nil {
		return theme.Text(theme.Faint, "-")
	}
	return theme.Textf(theme.Plain, "%.2f", *row.Cost)
}

const noWaste = "No job left its GPUs mostly unused for ten minutes or more."

// View has the report on top, and beneath it the selected row by day, the waste and, if there is room, fair share.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	const roomForThree, leastBeneath = 120, 9
	f, look := s.figures, s.env.Theme
	switch {
	case s.jobs != nil:
		return s.jobs.view(s.env.Owners, frame)
	case f == nil:
		return []theme.Line{nil, theme.Text(theme.Faint, "  Adding up the GPU time…")}
	case f.err != nil:
		return theme.Indent(theme.Gap(2), theme.Wrap(theme.Bad, f.err.Error(), frame.Width-4))
	}
	lines := s.report(f, frame.Sized(frame.Width, max(frame.Height-max(leastBeneath, frame.Height*2/5), 4)))
	box := func(title string, room pane.Frame, body func(*figures, pane.Frame) []theme.Line) []theme.Line {
		return look.Box(theme.Faint, theme.Text(theme.Strong, title), body(f, room.Inside()), room.Width, room.Height)
	}
	byDay := "GPU hours by day"
	if row := s.selected(); row != nil && f.query.By[0] != usage.ByDay {
		byDay += ": " + cmp.Or(row.Keys[0], "(none)")
	}
	left := frame.Sized(frame.Width/2, frame.Height-len(lines))
	if frame.Width >= roomForThree {
		left.Width = frame.Width * 2 / 5
		middle := left.Sized((frame.Width-left.Width)/2, left.Height)
		right := left.Sized(frame.Width-left.Width-middle.Width, left.Height)
		return append(lines, look.Beside(box(byDay, left, s.daily), box("Fair share", middle, s.shares), box("Held but not used", right, s.waste))...)
	}
	upper := left.Sized(frame.Width-left.Width, max(left.Height-min(max(len(f.waste.Jobs)+3, 3), left.Height/2), 3))
	lower := upper.Sized(upper.Width, left.Height-upper.Height)
	return append(lines, look.Beside(box(byDay, left, s.daily), append(box("Fair share", upper, s.shares), box("Held but not used", lower, s.waste)...))...)
}

func (s *Screen) report(f *figures, frame pane.Frame) []theme.Line {
	by, hardware := f.query.By[0], f.query.OfHardware()
	title := theme.Textf(theme.Strong, " GPU time in the last %s, by %s", f.period.name, by)
	lines := []theme.Line{title.Apart(theme.Textf(theme.Faint, "$ tessel report --by %s --from %s ", by, f.period.flag), frame.Width)}
	if len(f.report.Rows) == 0 {
		return append(lines, theme.Text(theme.Faint, " No GPU time is recorded for that."))
	}
	var total usage.Amounts
	var most usage.GPUSeconds
	for i := range f.report.Rows {
		total.Add(&f.report.Rows[i].Amounts)
		most = max(most, f.report.Rows[i].Allocated())
	}
	columns := []theme.Column{{Title: strings.ToUpper(string(by))}, {Title: "HELD", Right: true}, {Title: "OF ALL", Right: true}, {Title: "BUSY", Right: true}}
	if slices.ContainsFunc(f.report.Rows, func(row usage.Row) bool { return row.Cost != nil }) {
		columns = append(columns, theme.Column{Title: "COST", Right: true})
	}
	from, to := s.cursor.Window(frame.Height - 3)
	var rows [][]theme.Line
	for _, row := range f.report.Rows[from:to] {
		name, all := theme.Text(theme.Plain, cmp.Or(row.Keys[0], "(none)")).Cut(20), total.Allocated()
		if hardware {
			all = row.Capacity()
		} else if by == usage.ByUser {
			name = name.In(s.env.Owners.Of(row.Keys[0]))
		}
		rows = append(rows, []theme.Line{name, length(row.Allocated()), percent(row.Allocated(), all), percent(row.Busy, row.Sampled), cost(&row)}[:len(columns)])
	}
	table := theme.Table(columns, rows, frame.Width-2)
	lines = append(lines, theme.Join(theme.Gap(2), table[0]))
	for i, row := range f.report.Rows[from:to] {
		if hardware {
			most = row.Capacity()
		}
		width := table[0].Width() + 2 // The cursor's bar ends there, so that it hides no colour.
		lines = append(lines, theme.Join(pane.Row(table[i+1], from+i == s.cursor.At, false, width), theme.Gap(2), theme.Stack(bandsOf(&row.Amounts), float64(most), frame.Width-width-3)))
	}
	footer := theme.Join(theme.Gap(2), legend(&total))
	if to-from < len(f.report.Rows) {
		footer = footer.Apart(theme.Textf(theme.Faint, "%d of %d ", s.cursor.At+1, len(f.report.Rows)), frame.Width)
	}
	return append(lines, footer)
}

// daily draws the selected row. In a report that is itself by day, it draws all of them.
func (s *Screen) daily(f *figures, frame pane.Frame) []theme.Line {
	hours, selected := map[string]float64{}, s.selected()
	for _, row := range f.daily.Rows {
		if last := len(row.Keys) - 1; last == 0 || selected != nil && row.Keys[0] == selected.Keys[0] {
			hours[row.Keys[last]] += row.Allocated().Hours()
		}
	}
	var values []float64
	first, last := f.daily.From.Local(), f.daily.To.Local()
	days := max(int(last.Sub(first)/job.Day)+1, 1)
	// A day has several columns where there is room, and the last of them is a gap.
	each := max((frame.Width-6)/(days+1), 1)
	for day := first; day.Format(time.DateOnly) <= last.Format(time.DateOnly); day = day.AddDate(0, 0, 1) {
		values = append(values, slices.Repeat([]float64{hours[day.Format(time.DateOnly)]}, max(each-1, 1))...)
		if each > 1 {
			values = append(values, theme.Unknown)
		}
	}
	top, width := max(slices.Max(append(values, 0)), 1), min(len(values)+6, frame.Width)
	return append(theme.Chart(theme.Good, values, top, fmt.Sprintf("%.0fh", top), width, frame.Height-1), theme.Axis(first.Format("2 Jan"), last.Format("2 Jan"), width))
}

func legend(total *usage.Amounts) (line theme.Line) {
	for i, band := range bandsOf(total) {
		if band.Amount > 0 {
			line = theme.Join(line.Add(band.Tone, band.Glyph).Add(theme.Faint, " "+bandNames[i]+" "), percent(usage.GPUSeconds(band.Amount), total.Capacity()), theme.Gap(2))
		}
	}
	return line
}

func (s *Screen) shares(f *figures, frame pane.Frame) []theme.Line {
	title, standings := "USER", f.shares.Users
	if f.query.By[0] == usage.ByAccount {
		title, standings = "ACCOUNT", f.shares.Accounts
	}
	standings = slices.SortedStableFunc(slices.Values(standings), func(a, b rank.ShareUsage) int { return cmp.Compare(b.Used, a.Used) })
	var rows [][]theme.Line
	for _, one := range standings[:min(len(standings), max(frame.Height, 0))] {
		tone, name := theme.Good, theme.Text(theme.Plain, cmp.Or(one.Name, "(none)")).Cut(frame.Width/3)
		if one.Used > one.Due {
			tone = theme.Waiting
		}
		if title == "USER" {
			name = name.In(s.env.Owners.Of(one.Name))
		}
		rows = append(rows, []theme.Line{
			name, theme.Textf(theme.Plain, "%.0f%%", 100*one.Due), theme.Textf(tone, "%.0f%%", 100*one.Used), theme.Meter(tone, one.Used, standings[0].Used, max(frame.Width*2/3-14, 4)),
		})
	}
	if len(rows) == 0 {
		return theme.Wrap(theme.Faint, "Nobody has used a GPU lately.", frame.Width)
	}
	return theme.Table([]theme.Column{{Title: title, Least: 6}, {Title: "DUE", Right: true}, {Title: "USED", Right: true}, {}}, rows, frame.Width)
}

func (s *Screen) waste(f *figures, frame pane.Frame) []theme.Line {
	rows := make([][]theme.Line, len(f.waste.Jobs))
	for i, w := range f.waste.Jobs {
		rows[i] = []theme.Line{theme.Text(theme.Plain, fmt.Sprint(w.Job, " ", w.Name)), s.env.Owners.Name(w.User), length(w.Unused()).In(theme.Waiting), percent(w.Busy, w.Sampled)}
	}
	if len(rows) == 0 {
		return theme.Wrap(theme.Faint, noWaste, frame.Width)
	}
	return theme.Table([]theme.Column{{Title: "JOB", Least: 10}, {Title: "USER", Least: 6}, {Title: "UNUSED", Right: true}, {Title: "BUSY", Right: true}}, rows, frame.Width)
}
