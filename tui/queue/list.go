package queue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// A terminal of at least this size has panels beneath the list.
const largeWidth, largeHeight = 120, 30

// View draws only the rows that are in sight.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	row := s.current()
	switch {
	case s.focus == onLog:
		return s.detail.viewLog(row, frame)
	case s.focus == onDetail:
		return s.detail.viewPage(row, frame)
	case frame.Width >= largeWidth && frame.Height >= largeHeight:
		return s.viewLarge(frame)
	case row == nil:
		return s.viewEmpty(frame)
	}
	// The details have the room that the list leaves, and always enough for the whole reason.
	const leastLines, leastRows = 3, 4
	beneath := 1 + max(len(s.detail.reasonLines(row, frame)), leastLines)
	height := max(min(len(s.rows)+2, frame.Height-max(beneath, frame.Height/4)), min(leastRows, len(s.rows)+2))
	return slices.Concat(s.viewList(frame.Sized(frame.Width, height)), []theme.Line{theme.Rule(s.detail.title(row, frame.Width/2), frame.Width)},
		s.detail.viewBrief(row, frame.Sized(frame.Width, frame.Height-height-1)))
}

// viewLarge has the list across the top, and beneath it the selected job beside the GPUs and the latest events.
func (s *Screen) viewLarge(frame pane.Frame) []theme.Line {
	const leastList, leastEvents = 12, 6
	look, row := s.env.Theme, s.current()
	box := func(title theme.Line, room pane.Frame, body []theme.Line) []theme.Line {
		return look.Box(theme.Faint, title, body, room.Width, room.Height)
	}
	top := frame.Sized(frame.Width, min(max(len(s.rows)+2, leastList), frame.Height*11/20))
	left := frame.Sized(frame.Width/2, frame.Height-top.Height)
	right := frame.Sized(frame.Width-left.Width, left.Height-leastEvents)
	cards := s.gpus.Panel(right.Inside())
	right.Height = max(len(cards), 1) + theme.BoxRows
	rest := frame.Sized(right.Width, left.Height-right.Height)
	side := append(box(theme.Text(theme.Strong, "GPUs"), right, cards), box(theme.Text(theme.Strong, "Events"), rest, s.events.Panel(rest.Inside()))...)
	if row == nil {
		return append(theme.Rows(s.viewEmpty(top), top.Height), look.Beside(box(nil, left, nil), side)...)
	}
	return append(s.viewList(top), look.Beside(box(s.detail.title(row, left.Width/2), left, s.detail.viewBrief(row, left.Inside())), side)...)
}

func (s *Screen) viewEmpty(frame pane.Frame) []theme.Line {
	var lines []theme.Line
	switch {
	case !s.env.Queue.Whole:
		lines = []theme.Line{theme.Text(theme.Faint, "Loading the queue…")}
	case s.filter != "" || s.mine && len(s.env.Queue.Rows) > 0:
		lines = []theme.Line{theme.Text(theme.Strong, "No job matches."), nil, s.choices(), theme.Text(theme.Faint, "Esc clears the filter, and m shows everyone's jobs.")}
	default:
		lines = []theme.Line{theme.Text(theme.Strong, "No job runs or waits. Submit one from another terminal:"), nil}
		for _, example := range [][2]string{
			{"tessel submit -g 1 python train.py", "a whole GPU"}, {"tessel submit --gpu-mem 10G job.sh", "part of one"}, {"tessel run -g 1", "a shell with a GPU"},
		} {
			lines = append(lines, theme.Text(theme.Accent, example[0]).Left(38).Add(theme.Faint, example[1]))
		}
		lines = append(lines, nil, theme.Text(theme.Faint, "a shows the jobs that have ended."))
	}
	return append(make([]theme.Line, max((frame.Height-len(lines))/3, 0)), theme.Indent(theme.Gap(max((frame.Width-58)/2, 1)), lines)...)
}

// choices says how the list differs from the usual one.
func (s *Screen) choices() theme.Line {
	var words []string
	for _, choice := range []struct {
		made bool
		text string
	}{
		{s.filter != "", "/" + s.filter}, {s.mine, "only mine"}, {s.ended, "with ended"}, {s.order != 0, "by " + orders[s.order].name}, {s.reversed, "reversed"},
		{len(s.marked) > 0, fmt.Sprint(len(s.marked), " marked")},
		{len(s.columns.chosen) > len(s.columns.shown), "no room for " + job.Count(len(s.columns.chosen)-len(s.columns.shown), "column")},
	} {
		if choice.made {
			words = append(words, choice.text)
		}
	}
	return theme.Text(theme.Accent, strings.Join(words, " · "))
}

// table draws each column of some rows, to learn which of them fit, and then lays out those.
func (s *Screen) table(shown []*link.Row, width int, now time.Time) []theme.Line {
	const roomForBars, barWidth = 140, 8
	all, rows, drawers := make([]theme.Column, len(columns)), make([][]theme.Line, len(shown)), make([]cells, len(shown))
	for i, one := range columns {
		if all[i] = one.Column; one.key == orders[s.order].column {
			all[i].Title, all[i].Tone = one.Title+map[bool]string{false: "▾", true: "▴"}[s.reversed], theme.Accent
		}
	}
	for r, row := range shown {
		if drawers[r] = (cells{Row: row, env: s.env, now: now}); row.State.Placed() && s.env.Cluster != nil {
			drawers[r].use = s.env.Cluster.JobUse(row.ID)
		}
		if width >= roomForBars {
			drawers[r].barWidth = barWidth
		}
		for _, one := range columns {
			rows[r] = append(rows[r], one.cell(&drawers[r]))
		}
	}
	picked := s.columns.pick(theme.Widths(all, rows), orders[s.order].column, width)
	for r := range rows {
		if drawers[r].withForecast = !slices.Contains(s.columns.shown, "forecast"); drawers[r].withForecast {
			rows[r][len(columns)-1] = drawers[r].whereOrWhy()
		}
		rows[r] = those(rows[r], picked)
	}
	return theme.Table(those(all, picked), rows, width)
}

func those[T any](items []T, positions []int) (picked []T) {
	for _, i := range positions {
		picked = append(picked, items[i])
	}
	return picked
}

func (s *Screen) viewList(frame pane.Frame) []theme.Line {
	from, to := s.cursor.Window(frame.Height - 2)
	lines := s.table(s.rows[from:to], frame.Width-2, frame.Now)
	lines[0] = pane.Row(lines[0], false, false, frame.Width)
	for i := from; i < to; i++ {
		lines[1+i-from] = pane.Row(lines[1+i-from], i == s.cursor.At, s.marked[s.rows[i].ID], frame.Width)
	}
	footer := theme.Join(theme.Gap(2), s.choices())
	if !s.env.Queue.Whole {
		footer = footer.Apart(theme.Text(theme.Faint, "loading the rest… "), frame.Width)
	} else if to-from < len(s.rows) {
		footer = footer.Apart(theme.Textf(theme.Faint, "%d of %d ", s.cursor.At+1, len(s.rows)), frame.Width)
	}
	return append(theme.Rows(lines, frame.Height-1), footer)
}

func labelOf(row *link.Row) string { return fmt.Sprint(row.ID, " ", row.Name) }
