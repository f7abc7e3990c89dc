package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// bar is one claim on a GPU. A zero from is after a job with no time limit, and a zero to is for good.
type bar struct {
	from, to time.Time
	share    inventory.Share
	// endIsForecast means that to is no time limit.
	endIsForecast bool
	// One of job and aside is set.
	job   *job.View
	aside *job.SetAside
}

func (b *bar) runs() bool { return b.job != nil && b.job.State.Placed() }

// setEnd goes by the job's forecast, or else by its time limit.
func (b *bar) setEnd(began time.Time) {
	if length := cmp.Or(b.job.Forecast, b.job.Request.Time); length > 0 && !began.IsZero() {
		b.to, b.endIsForecast = began.Add(length), length != b.job.Request.Time
	}
}

func running(j *job.View, now time.Time) bar {
	b, began := bar{from: now, job: j}, j.Last().StartedAt
	if began.IsZero() {
		began = now
	}
	b.setEnd(began)
	if !b.to.IsZero() && b.to.Before(now) {
		b.to = now
	}
	return b
}

func (s *Screen) barsOf(gpu inventory.UUID, now time.Time) (bars []bar) {
	for _, booking := range s.cluster.Tenants[gpu] {
		bars = append(bars, running(booking.Job, now))
		bars[len(bars)-1].share = booking.Device.Share
	}
	for _, booking := range slices.Concat(s.cluster.Reservations[gpu], s.cluster.Prospects[gpu]) {
		b := bar{from: booking.Job.ExpectedStart, share: booking.Device.Share, job: booking.Job}
		b.setEnd(b.from)
		bars = append(bars, b)
	}
	for _, aside := range s.cluster.Asides[gpu] {
		bars = append(bars, bar{from: aside.From, to: aside.To, share: inventory.WholeGPU, aside: aside})
	}
	return bars
}

// axis maps times to columns. Past its last one comes a column of text, for what has no known start.
type axis struct {
	start          time.Time
	span           time.Duration
	columns, later int
}

func (a axis) column(at time.Time) int {
	return int(max(min(float64(at.Sub(a.start))/float64(a.span), 2), -1)*float64(a.columns) + 0.5)
}

// covers gives even the briefest bar a column.
func (a axis) covers(b *bar, column int) bool {
	if b.from.IsZero() {
		return false
	}
	from := a.column(b.from)
	return column >= from && (b.to.IsZero() || column < max(a.column(b.to), from+1)) && (b.to.IsZero() || !b.to.Before(a.start))
}

// View draws only the rows that are in sight, and beneath them the selected GPU's plan in words.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	if len(s.rows) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  No GPU matches, so there is nothing to plan. Esc clears the filter.")}
	}
	beneath, labels := max(min(frame.Height/5, 8), 3), 6
	from, to := s.cursor.Window(frame.Height - 1 - beneath)
	a := axis{start: frame.Now.Add(s.offset), span: spans()[s.zoom]}
	for _, r := range s.rows[from:to] {
		labels = max(labels, min(len(r.node.Name), 16)+4)
		if slices.ContainsFunc(s.cluster.Reservations[r.gpu.UUID], func(b pane.Booking) bool { return b.Job.ExpectedStart.IsZero() }) {
			a.later = 12
		}
	}
	a.columns = max(frame.Width-2-labels-a.later-1, 1)
	lines := []theme.Line{theme.Join(theme.Gap(2+labels), s.scale(a))}
	for i := from; i < to; i++ {
		r := s.rows[i]
		label := theme.Join(theme.Text(theme.Plain, string(r.node.Name)).Cut(labels-4), theme.Textf(theme.Faint, ":%d", r.gpu.Index)).Left(labels - 1)
		if i == s.cursor.At {
			label = label.In(theme.Selected)
		}
		lines = append(lines, theme.Join(pane.Gutter(i == s.cursor.At, false), label, theme.Gap(1), s.lane(r, a, frame.Now)))
	}
	key := theme.Text(theme.Faint, "█ runs  ▒ on part of it  ░ planned  ~ by forecast  · free  ").Add(theme.Accent, job.FormatDuration(a.span)+" across "+s.filter)
	lines = append(theme.Rows(lines, min(len(lines)+1, frame.Height-beneath)), theme.Rule(key, frame.Width))
	return append(lines, s.inWords(s.current(), frame.Now)...)
}

func (s *Screen) scale(a axis) (line theme.Line) {
	marks := 4
	if a.columns >= 100 {
		marks = 8
	}
	for i := range marks {
		text := "now"
		if ahead := s.offset + a.span*time.Duration(i)/time.Duration(marks); ahead > 0 {
			text = "+" + job.FormatDuration(ahead)
		}
		line = line.Left(a.columns*i/marks).Add(theme.Faint, "│"+text)
	}
	return theme.Join(line.Left(a.columns), theme.Text(theme.Faint, "│later").Left(a.later))
}

// lane draws each run of columns that have the same claims as one bar. What runs hides what is only reserved.
func (s *Screen) lane(r row, a axis, now time.Time) (line theme.Line) {
	bars := s.barsOf(r.gpu.UUID, now)
	at := func(column int) (shown []*bar) {
		for i := range bars {
			// They are listed with those that run first, and set-asides last.
			if b := &bars[i]; a.covers(b, column) && (len(shown) == 0 || b.job != nil && b.runs() == shown[0].runs() && b.share.Partial() && shown[0].share.Partial()) {
				shown = append(shown, b)
			}
		}
		return shown
	}
	for from, shown := 0, at(0); from < a.columns; {
		to, next := from+1, at(from+1)
		for ; to < a.columns && slices.Equal(next, shown); next = at(to) {
			to++
		}
		line, from, shown = append(line, s.draw(r, shown, to-from)...), to, next
	}
	if i := slices.IndexFunc(bars, func(b bar) bool { return b.from.IsZero() }); i >= 0 {
		return theme.Join(line, theme.Text(theme.Faint, "│"), s.draw(r, []*bar{&bars[i]}, a.later-1))
	} else if a.later > 0 {
		return line.Add(theme.Faint, "│")
	}
	return line
}

func (s *Screen) draw(r row, shown []*bar, width int) theme.Line {
	patterned := func(tone theme.Tone, glyph, label string) theme.Line {
		if width < 4 {
			return theme.Fill(tone, glyph, width)
		}
		if tight := strings.TrimSpace(label); theme.Width(label) > width-2 && theme.Width(tight) <= width-2 {
			label = tight
		}
		line := theme.Join(theme.Fill(tone, glyph, 1), theme.Text(tone, label).Cut(width-2))
		return theme.Join(line, theme.Fill(tone, glyph, width-1-line.Width()), theme.Gap(1))
	}
	switch {
	case len(shown) == 0 && pane.Trouble(r.node, r.gpu) != "":
		return patterned(theme.Bad, "x", " "+pane.Trouble(r.node, r.gpu)+" ")
	case len(shown) == 0:
		return theme.Fill(theme.Faint, "·", width)
	case shown[0].aside != nil:
		return patterned(theme.Waiting, "░", " for "+shown[0].aside.Purpose()+" ")
	}
	first, label := shown[0], pane.Label(shown[0].job)
	if len(shown) > 1 {
		ids := make([]string, len(shown))
		for i, b := range shown {
			ids[i] = b.job.ID.String()
		}
		label = strings.Join(ids, " ")
	}
	// A part of an id would read as another job's.
	const margins, leastOfName = 4, 3
	if id := first.job.ID.String(); len(shown) == 1 && width < margins+len(id)+leastOfName {
		label = id
		if width < margins+len(id) {
			label = fmt.Sprint(first.job.ID.Number)
		}
	}
	if (first.endIsForecast || first.job.StartIsForecast) && width >= margins+theme.Width(label)+2 {
		label += " ~"
	}
	switch tone := s.env.Owners.Of(first.job.Owner.Name); {
	case !first.runs():
		return patterned(tone, "░", " "+label+" ")
	case first.share.Partial():
		return patterned(tone, "▒", " "+label+" ")
	default:
		return s.env.Theme.Block(tone, label, width)
	}
}

func (s *Screen) inWords(r row, now time.Time) (lines []theme.Line) {
	var freeFrom time.Time
	bars, forGood := s.barsOf(r.gpu.UUID, now), now.Add(2*job.MaxDuration)
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Or(a.from, forGood).Compare(cmp.Or(b.from, forGood)) })
	for _, b := range bars {
		hole := ""
		if freeFrom.Before(now) {
			freeFrom = now
		}
		if gap := b.from.Sub(freeFrom); !b.from.IsZero() && gap >= time.Minute {
			hole = fmt.Sprintf(", after a hole of %s", pane.Roughly(gap))
		}
		if b.to.After(freeFrom) {
			freeFrom = b.to
		} else if b.to.IsZero() {
			freeFrom = forGood
		}
		if b.aside != nil {
			text := strings.TrimSpace(fmt.Sprintf("reserved for %s, %s %s", b.aside.Purpose(), b.when(now), b.aside.Reason))
			lines = append(lines, theme.Text(theme.Waiting, "  "+text).Add(theme.Good, hole))
			continue
		}
		lines = append(lines, theme.Join(theme.Gap(2), theme.Text(theme.Plain, pane.Label(b.job)).Left(20),
			theme.Text(s.env.Owners.Of(b.job.Owner.Name), " "+b.job.Owner.Name).Left(10), theme.Text(theme.Plain, " "+b.when(now)), theme.Text(theme.Good, hole)))
	}
	if len(lines) == 0 {
		return []theme.Line{theme.Textf(theme.Faint, "  Nothing runs on %s:%d, and nothing has reserved it.", r.node.Name, r.gpu.Index)}
	}
	return lines
}

func (b *bar) when(now time.Time) string {
	switch {
	case b.from.IsZero():
		return "waits behind a job with no time limit"
	case !b.from.After(now) && b.to.IsZero() && b.runs():
		return "has it with no time limit"
	case b.runs() && b.endIsForecast:
		return "has " + job.FormatTimeLeft(b.to.Sub(now), now, now) + ", by forecast"
	case !b.from.After(now) && (b.runs() || b.job == nil):
		return "has it for up to " + pane.Roughly(b.to.Sub(now)) + " more"
	}
	text := "starts in " + pane.Roughly(b.from.Sub(now))
	if b.job != nil && b.job.StartIsForecast {
		text = "starts " + job.FormatAround(b.from, now.Local())
	}
	switch {
	case b.endIsForecast:
		return text + ", for about " + job.FormatForecast(b.to.Sub(b.from))
	case b.to.IsZero():
		return text
	}
	return text + ", for " + pane.Roughly(b.to.Sub(b.from))
}
