package hours

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
		band(theme.Good, "█", a.Whole), band(theme.Carved, "▓", a.MIG), band(theme.Shared, "▒", a.Shard), band(theme.Busy, "░", a.Spare),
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

// View puts the standings and the waste side by side where they fit.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	const sideBySide = 78
	f := s.figures
	switch {
	case f == nil:
		return []theme.Line{nil, theme.Text(theme.Faint, "  Adding up the GPU time…")}
	case f.err != nil:
		return theme.Indent(theme.Gap(2), theme.Wrap(theme.Bad, f.err.Error(), frame.Width-4))
	}
	lines := append(s.report(f, frame.Width-2), nil)
	if half := (frame.Width - 5) / 2; frame.Width >= sideBySide {
		shares, waste := s.shares(f, half), s.waste(f, half)
		lines = append(lines, theme.Beside(shares, waste, half, max(len(shares), len(waste)))...)
	} else {
		lines = slices.Concat(lines, s.shares(f, frame.Width-2), []theme.Line{nil}, s.waste(f, frame.Width-2))
	}
	return s.scroll.Scroll(theme.Indent(theme.Gap(1), lines), frame.Height)
}

func (s *Screen) report(f *figures, width int) []theme.Line {
	by, hardware := f.query.By[0], f.query.OfHardware()
	title := theme.Textf(theme.Strong, "GPU time in the last %s, by %s", f.period.name, by)
	lines := []theme.Line{title.Apart(theme.Textf(theme.Faint, "$ tessel report --by %s --from %s", by, f.period.flag), width)}
	if len(f.report.Rows) == 0 {
		return append(lines, theme.Text(theme.Faint, "No GPU time is recorded for that."))
	}
	var total usage.Amounts
	var most usage.GPUSeconds
	for i := range f.report.Rows {
		total.Add(&f.report.Rows[i].Amounts)
		most = max(most, f.report.Rows[i].Allocated())
	}
	columns := []theme.Column{{Title: strings.ToUpper(string(by))}, {Title: "HELD", Right: true}, {Title: "OF ALL", Right: true}, {Title: "BUSY", Right: true}}
	priced := slices.ContainsFunc(f.report.Rows, func(row usage.Row) bool { return row.Cost != nil })
	if priced {
		columns = append(columns, theme.Column{Title: "COST", Right: true})
	}
	rows := make([][]theme.Line, len(f.report.Rows))
	for i, row := range f.report.Rows {
		name, all := theme.Text(theme.Plain, cmp.Or(row.Keys[0], "(none)")).Cut(20), total.Allocated()
		if hardware {
			all = row.Capacity()
		} else if by == usage.ByUser {
			name = name.In(s.env.Owners.Of(row.Keys[0]))
		}
		rows[i] = []theme.Line{name, length(row.Allocated()), percent(row.Allocated(), all), percent(row.Busy, row.Sampled)}
		if row.Cost != nil {
			rows[i] = append(rows[i], theme.Textf(theme.Plain, "%.2f", *row.Cost))
		} else if priced {
			rows[i] = append(rows[i], theme.Text(theme.Faint, "-"))
		}
	}
	table := theme.Table(columns, rows, width)
	for i, row := range f.report.Rows {
		if hardware {
			most = row.Capacity()
		}
		table[i+1] = theme.Join(table[i+1], theme.Gap(2), theme.Stack(bandsOf(&row.Amounts), float64(most), width-table[0].Width()-2))
	}
	return append(append(lines, table...), legend(&total))
}

func legend(total *usage.Amounts) (line theme.Line) {
	for i, band := range bandsOf(total) {
		if band.Amount > 0 {
			line = theme.Join(line.Add(band.Tone, band.Glyph).Add(theme.Faint, " "+bandNames[i]+" "), percent(usage.GPUSeconds(band.Amount), total.Capacity()), theme.Gap(1))
		}
	}
	return line
}

func (s *Screen) shares(f *figures, width int) []theme.Line {
	title, standings := "USER", f.shares.Users
	if f.query.By[0] == usage.ByAccount {
		title, standings = "ACCOUNT", f.shares.Accounts
	}
	standings = slices.SortedStableFunc(slices.Values(standings), func(a, b rank.ShareUsage) int { return cmp.Compare(b.Used, a.Used) })
	rows := make([][]theme.Line, len(standings))
	for i, one := range standings {
		tone, name := theme.Good, theme.Text(theme.Plain, cmp.Or(one.Name, "(none)")).Cut(width/3)
		if one.Used > one.Due {
			tone = theme.Waiting
		}
		if title == "USER" {
			name = name.In(s.env.Owners.Of(one.Name))
		}
		rows[i] = []theme.Line{name, theme.Textf(theme.Plain, "%.0f%%", 100*one.Due), theme.Textf(tone, "%.0f%%", 100*one.Used), theme.Meter(tone, one.Used, 1, max(width*2/3-14, 4))}
	}
	lines := []theme.Line{theme.Text(theme.Strong, "Fair share")}
	if len(rows) == 0 {
		return append(lines, theme.Text(theme.Faint, "Nobody has used a GPU lately."))
	}
	return append(lines, theme.Table([]theme.Column{{Title: title, Least: 6}, {Title: "DUE", Right: true}, {Title: "USED", Right: true}, {}}, rows, width)...)
}

func (s *Screen) waste(f *figures, width int) []theme.Line {
	rows := make([][]theme.Line, len(f.waste.Jobs))
	for i, w := range f.waste.Jobs {
		rows[i] = []theme.Line{
			theme.Text(theme.Plain, fmt.Sprint(w.Job, " ", w.Name)), theme.Text(s.env.Owners.Of(w.User), w.User), length(w.Unused()).In(theme.Waiting), percent(w.Busy, w.Sampled),
		}
	}
	lines := []theme.Line{theme.Text(theme.Strong, "Held but not used")}
	if len(rows) == 0 {
		return append(lines, theme.Text(theme.Faint, "None was measured."))
	}
	return append(lines, theme.Table([]theme.Column{{Title: "JOB", Least: 10}, {Title: "USER", Least: 6}, {Title: "UNUSED", Right: true}, {Title: "BUSY", Right: true}}, rows, width)...)
}
