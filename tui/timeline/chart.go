package timeline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/fit"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// axis maps times to columns. Past its last one comes a column of text, for what has no known start.
type axis struct {
	start, now     time.Time
	span           time.Duration
	columns, later int
}

func (a axis) column(at time.Time) int {
	return int(math.Round(max(min(float64(at.Sub(a.start))/float64(a.span), 2), -1) * float64(a.columns)))
}

// extent gives even the briefest bar a column.
func (a axis) extent(b *bar) (from, to int) {
	switch {
	case b.from.IsZero() || !b.to.IsZero() && b.to.Before(a.start):
		return 0, 0
	case b.to.IsZero():
		return max(a.column(b.from), 0), a.columns
	}
	return max(a.column(b.from), 0), min(max(a.column(b.to), a.column(b.from)+1), a.columns)
}

// scale has round times of the clock, and the present.
func (a axis) scale() (line theme.Line) {
	const leastApart = 10
	step, clock := 28*job.Day, "15:04"
	for _, round := range slices.Backward([]time.Duration{
		15 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, job.Day, 2 * job.Day, 7 * job.Day,
	}) {
		if float64(round)/float64(a.span)*float64(a.columns) >= leastApart {
			step = round
		}
	}
	if step < time.Minute {
		clock = time.TimeOnly
	}
	marks, present := map[int]theme.Line{}, a.column(a.now)
	_, east := a.start.Local().Zone()
	for zone, at := time.Duration(east)*time.Second, time.Duration(0); at < a.span+step; at += step {
		tick := a.start.Add(zone).Truncate(step).Add(at - zone).Local()
		text := tick.Format(clock)
		if step >= job.Day || tick.Hour()+tick.Minute()+tick.Second() == 0 {
			text = tick.Format("Mon 2")
		}
		if column := a.column(tick); column+len(text) < a.columns && (column+len(text)+1 < present || column > present+4) {
			marks[column] = theme.Text(theme.Faint, "│"+text)
		}
	}
	marks[present] = theme.Text(theme.Accent, "▾now")
	for column := range a.columns {
		if mark := marks[column]; mark != nil && column >= line.Width() {
			line = theme.Join(line.Left(column), mark)
		}
	}
	return theme.Join(line.Left(a.columns), theme.Text(theme.Faint, "│later").Left(a.later))
}

// View draws only the rows that are in sight, and beneath them the selected GPU's plan in words.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	const tallestRow = 3
	if len(s.rows) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  No GPU matches, so there is nothing to plan. Esc clears the filter.")}
	}
	beneath, labels := max(min(frame.Height/5, 6), 3), 6
	room := frame.Height - 1 - beneath
	s.rowHeight = max(min(room/len(s.rows), tallestRow), 1)
	from, to := s.cursor.Window(room / s.rowHeight)
	a := axis{start: s.startAt(frame.Now), now: frame.Now, span: spans()[s.zoom]}
	for _, r := range s.rows[from:to] {
		labels = max(labels, min(len(r.node.Name), 16)+4)
		if slices.ContainsFunc(s.env.Cluster.Reservations[r.gpu.UUID], func(b pane.Booking) bool { return b.Job.ExpectedStart.IsZero() }) {
			a.later = 12
		}
	}
	a.columns = max(frame.Width-2-labels-a.later-1, 1)
	lines := []theme.Line{theme.Join(theme.Gap(2+labels), a.scale())}
	var above []bar
	for i := from; i < to; i++ {
		r := s.rows[i]
		bars := s.barsOf(r.gpu.UUID, a.now)
		if s.rowHeight == 1 {
			markContinued(bars, above)
		}
		above = bars
		label := theme.Join(theme.Text(theme.Plain, string(r.node.Name)).Cut(labels-4), theme.Textf(theme.Faint, ":%d", r.gpu.Index)).Left(labels - 1)
		if i == s.cursor.At {
			label = label.In(theme.Selected)
		}
		lanes := []theme.Line{theme.Join(pane.Gutter(i == s.cursor.At, false), label, theme.Gap(1), s.lane(r, bars, a, false))}
		if s.rowHeight > 1 {
			lanes = append(lanes, theme.Join(theme.Gap(2), theme.Text(theme.Faint, string(r.gpu.Model)).Left(labels-1), theme.Gap(1), s.lane(r, bars, a, true)))
		}
		lines = append(lines, theme.Rows(lanes, s.rowHeight)...)
	}
	key := theme.Text(theme.Faint, "█ runs  ▒ in part  ░ planned  ~ forecast  ╌┤ up to its limit  ").Add(theme.Accent, job.FormatDuration(a.span)+" across "+s.filter)
	lines = append(theme.Rows(lines, min(len(lines)+1, frame.Height-beneath)), theme.Rule(key, frame.Width))
	return append(lines, s.inWords(s.current(), frame.Now, frame.Width)...)
}

// markContinued finds the jobs that the row above has too. Only their first row has a label, which tells one job on several GPUs from several jobs.
func markContinued(bars, above []bar) {
	for i := range bars {
		b := &bars[i]
		b.continued = !b.share.Partial() && slices.ContainsFunc(above, func(other bar) bool { return other.id == b.id && other.kind == b.kind && other.from.Equal(b.from) })
	}
}

// stretch is a run of columns that have the same bars.
type stretch struct {
	row
	// bars are several only for jobs that share the GPU, and for maintenance with the jobs that run into it.
	bars  []*bar
	width int
	// isPast means that it ends by now, and reachesEnd that its first bar ends with it.
	isPast, reachesEnd bool
}

func goTogether(first, other *bar) bool {
	if first.kind == maintenance {
		return other.kind == runs
	}
	return first.kind != slack && first.kind == other.kind && first.share.Partial() && other.share.Partial()
}

// lane draws a GPU's bars with their jobs, or as a second line with their owners.
func (s *Screen) lane(r row, bars []bar, a axis, second bool) (line theme.Line) {
	shown, present := make([][]*bar, a.columns), a.column(a.now)
	for i := range bars {
		for column, to := a.extent(&bars[i]); column < to; column++ {
			if len(shown[column]) == 0 || goTogether(shown[column][0], &bars[i]) {
				shown[column] = append(shown[column], &bars[i])
			}
		}
	}
	for from, to := 0, 1; from < a.columns; from, to = to, to+1 {
		for to < a.columns && slices.Equal(shown[to], shown[from]) && (to != present || len(shown[from]) > 0) {
			to++
		}
		one := stretch{row: r, bars: shown[from], width: to - from, isPast: to <= present}
		one.reachesEnd = len(one.bars) > 0 && !one.bars[0].to.IsZero() && a.column(one.bars[0].to) <= to
		line = append(line, s.draw(one, second)...)
	}
	if i := slices.IndexFunc(bars, func(b bar) bool { return b.from.IsZero() }); i >= 0 {
		return theme.Join(line, theme.Text(theme.Faint, "│"), s.draw(stretch{row: r, bars: []*bar{&bars[i]}, width: a.later - 1}, second))
	} else if a.later > 0 {
		return line.Add(theme.Faint, "│")
	}
	return line
}

// patterned ends with a gap, which keeps it apart from the next bar.
func patterned(tone theme.Tone, glyph, label string, width int) theme.Line {
	if width < 4 || label == "" {
		return theme.Fill(tone, glyph, max(width-1, 1)).Left(width)
	}
	if fit.Width(label) <= width-4 {
		label = " " + label + " "
	} else if fit.Width(label) != width-2 {
		label = " " + label
	}
	line := theme.Join(theme.Fill(tone, glyph, 1), theme.Text(tone, label).Cut(width-2))
	return theme.Join(line, theme.Fill(tone, glyph, width-1-line.Width()), theme.Gap(1))
}

// firstThatFits never gives part of an id, which would read as another job's.
func firstThatFits(room int, labels ...string) string {
	if i := slices.IndexFunc(labels, func(label string) bool { return fit.Width(label) <= room }); i >= 0 {
		return labels[i]
	}
	return ""
}

func (s *Screen) draw(one stretch, second bool) theme.Line {
	if len(one.bars) == 0 {
		if trouble := pane.Trouble(one.node, one.gpu); trouble != "" && !one.isPast {
			return patterned(map[bool]theme.Tone{true: theme.Bad, false: theme.Waiting}[one.gpu.Fault() != "" || one.node.Drained("") == ""], "x", map[bool]string{false: trouble}[second], one.width)
		}
		return theme.Fill(theme.Faint, map[bool]string{false: "·", true: " "}[second], one.width)
	}
	first, ids := one.bars[0], make([]string, len(one.bars))
	for i, b := range one.bars {
		ids[i] = b.id.String()
	}
	switch room := one.width - 2; {
	case first.kind == maintenance && len(ids) > 1:
		label := firstThatFits(room, "maintenance over "+strings.Join(ids[1:], " "), "over "+strings.Join(ids[1:], " "))
		return patterned(theme.Bad, "▓", map[bool]string{false: label, true: first.user}[second], one.width)
	case first.kind == maintenance || first.kind == setAside:
		return patterned(theme.Accent, "▓", map[bool]string{false: "for " + first.name, true: first.user}[second], one.width)
	case first.kind == slack && second:
		return theme.Gap(one.width)
	case first.kind == slack:
		tone := s.env.Owners.Of(first.user)
		return theme.Join(theme.Fill(tone, "╌", one.width-1), theme.Fill(tone, map[bool]string{false: "╌", true: "┤"}[one.reachesEnd], 1))
	}
	return s.drawJobs(one, ids, second)
}

func (s *Screen) drawJobs(one stretch, ids []string, second bool) theme.Line {
	first, room := one.bars[0], one.width-2
	tone, mark := s.env.Owners.Of(first.user), ""
	if first.endIsForecast || first.startIsForecast {
		mark = " ~"
	}
	cutName := fmt.Sprintf("%s %s", ids[0], theme.Text(theme.Plain, first.name).Cut(max(room-len(mark)-len(ids[0])-2, 4)))
	label := firstThatFits(room, cutName+mark, ids[0]+mark, ids[0]+strings.TrimSpace(mark), ids[0], fmt.Sprint(first.id.Number))
	if len(ids) > 1 {
		label = firstThatFits(room, strings.Join(ids, " ")+mark, job.Count(len(ids), "job"))
	}
	if second {
		label = firstThatFits(room, first.user)
	} else if first.continued && s.env.Theme.Colour {
		label = ""
	}
	switch {
	case first.kind == planned:
		return patterned(tone, "░", label, one.width)
	case first.share.Partial():
		return patterned(tone, "▒", label, one.width)
	default:
		return s.env.Theme.Block(tone, label, one.width)
	}
}
