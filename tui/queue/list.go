package queue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// The details go beside the list from this width, and else beneath it where so many rows are to spare.
const (
	sideBySide    = 150
	leastBeneath  = 7
	alwaysBeneath = 32
)

// View draws only the rows that are in sight.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	j := s.current()
	switch {
	case j == nil:
		return s.viewEmpty(frame)
	case s.focus == onLog:
		return s.detail.viewLog(j, frame)
	case s.focus == onDetail:
		return s.detail.view(j, frame)
	case frame.Width >= sideBySide:
		list, side := frame, frame
		side.Width = min(frame.Width*2/5, 90)
		list.Width -= side.Width + 3
		return theme.Beside(s.viewList(list), s.detail.view(j, side), list.Width, frame.Height)
	}
	list, beneath := frame, frame
	list.Height = len(s.rows) + 2
	if frame.Height >= alwaysBeneath {
		list.Height = min(list.Height, frame.Height*3/5)
	}
	beneath.Height -= list.Height
	if beneath.Height < leastBeneath {
		return s.viewList(frame)
	}
	return append(s.viewList(list), s.detail.view(j, beneath)...)
}

func (s *Screen) viewEmpty(frame pane.Frame) []theme.Line {
	var lines []theme.Line
	switch {
	case s.jobs == nil:
		lines = []theme.Line{theme.Text(theme.Faint, "Loading the queue…")}
	case s.filter != "" || s.mine && len(s.jobs.List) > 0:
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
		{s.filter != "", "/" + s.filter}, {s.mine, "only mine"}, {s.ended, "with ended"}, {s.order != 0, "by " + orders()[s.order].name},
		{len(s.marked) > 0, fmt.Sprint(len(s.marked), " marked")},
	} {
		if choice.made {
			words = append(words, choice.text)
		}
	}
	return theme.Text(theme.Accent, strings.Join(words, " · "))
}

func (s *Screen) viewList(frame pane.Frame) []theme.Line {
	columns := []theme.Column{
		{Title: "ID", Right: true}, {Title: "NAME", Least: 9}, {Title: "USER", Least: 6}, {Title: "STATE"}, {Title: "GPUS", Right: true},
		{Title: "TIME", Right: true}, {Title: "PRIO", Right: true}, {Title: "WHERE, OR WHY NOT", Least: 16},
	}
	const queueColumn, roomForQueues = 3, 100
	withQueue := s.queues && frame.Width >= roomForQueues
	if withQueue {
		columns = slices.Insert(columns, queueColumn, theme.Column{Title: "QUEUE", Least: 6})
	}
	from, to := s.cursor.Window(frame.Height - 2)
	rows := make([][]theme.Line, 0, to-from)
	for _, j := range s.rows[from:to] {
		row := []theme.Line{
			s.idOf(j), theme.Text(theme.Plain, j.Request.Name).Cut(40), theme.Text(s.env.Owners.Of(j.Owner.Name), j.Owner.Name), stateOf(j),
			theme.Text(theme.Plain, j.BriefGPUs()), timeOf(j, frame.Now), priorityOf(j), whereOrWhy(j, frame.Now),
		}
		if withQueue {
			row = slices.Insert(row, queueColumn, theme.Text(theme.Faint, string(j.Request.Queue)))
		}
		rows = append(rows, row)
	}
	lines := theme.Table(columns, rows, frame.Width-2)
	lines[0] = pane.Row(lines[0], false, false, frame.Width)
	for i := from; i < to; i++ {
		lines[1+i-from] = pane.Row(lines[1+i-from], i == s.cursor.At, s.marked[s.rows[i].ID], frame.Width)
	}
	s.listWidth = frame.Width
	footer := theme.Join(theme.Gap(2), s.choices())
	if to-from < len(s.rows) {
		footer = footer.Apart(theme.Textf(theme.Faint, "%d of %d ", s.cursor.At+1, len(s.rows)), frame.Width)
	}
	return append(theme.Rows(lines, frame.Height-1), footer)
}

func (s *Screen) idOf(j *job.View) theme.Line {
	switch {
	case j.Members != nil:
		return theme.Text(theme.Plain, j.ID.String()+"[]")
	case j.ID.Member:
		return theme.Text(theme.Faint, j.ID.String())
	}
	return theme.Text(theme.Plain, j.ID.String())
}

func stateOf(j *job.View) theme.Line {
	tone := theme.Faint
	switch {
	case j.State.Waiting():
		tone = theme.Waiting
	case j.State.Placed():
		tone = theme.Busy
	case j.State == job.Succeeded:
		tone = theme.Good
	case j.State == job.Failed:
		tone = theme.Bad
	}
	return theme.Text(tone, string(j.State))
}

func priorityOf(j *job.View) theme.Line {
	switch {
	case !pane.Waits(j):
		return nil
	case j.Priority >= 1_000_000 || j.Priority <= -100_000:
		return theme.Textf(theme.Plain, "%dk", j.Priority/1000)
	}
	return theme.Textf(theme.Plain, "%d", j.Priority)
}

// ran is how long the latest attempt has run, and false if the job has yet to start.
func ran(j *job.View, now time.Time) (time.Duration, bool) {
	last := j.Last()
	if last == nil || last.StartedAt.IsZero() || j.State.Waiting() {
		return 0, false
	}
	if last.Exit != nil {
		now = last.Exit.At
	}
	return max(now.Sub(last.StartedAt), 0), true
}

func timeOf(j *job.View, now time.Time) (line theme.Line) {
	if length, started := ran(j, now); started && length >= time.Minute && length < time.Hour {
		line = theme.Textf(theme.Plain, "%dm", length/time.Minute)
	} else if started {
		line = theme.Text(theme.Plain, job.FormatDuration(length))
	} else {
		line = theme.Text(theme.Faint, "-")
	}
	if j.Request.Time > 0 {
		line = line.Add(theme.Faint, "/"+job.FormatDuration(j.Request.Time))
	}
	return line
}

func progress(j *job.View, width int) theme.Line {
	m, count := j.Members, j.Request.Array.Count()
	return theme.Join(theme.Stack([]theme.Band{
		{Tone: theme.Good, Glyph: "█", Amount: float64(m.Succeeded)}, {Tone: theme.Bad, Glyph: "x", Amount: float64(m.Failed)},
		{Tone: theme.Faint, Glyph: "░", Amount: float64(m.Cancelled)}, {Tone: theme.Busy, Glyph: "▒", Amount: float64(m.Running)},
		{Tone: theme.Faint, Glyph: "·", Amount: float64(m.Waiting)},
	}, float64(count), width), theme.Textf(theme.Plain, " %d/%d", count-m.Waiting-m.Running, count))
}

func whereOrWhy(j *job.View, now time.Time) (line theme.Line) {
	switch m := j.Members; {
	case m != nil && (m.Waiting < j.Request.Array.Count() || j.State.Ended()):
		line = progress(j, 8)
		if m.Failed > 0 {
			line = line.Add(theme.Bad, fmt.Sprint(" ", m.Failed, " failed"))
		}
		if m.Running > 0 {
			line = line.Add(theme.Faint, fmt.Sprint(" ", m.Running, " running"))
		}
		return line
	case j.Reason.Code == job.ReasonIdle && j.State.Placed():
		return theme.Text(theme.Bad, j.Reason.Text)
	case (j.State == job.Running || j.State == job.Starting || j.State == job.Succeeded) && j.Last() != nil:
		for _, part := range j.Last().Parts[:min(len(j.Last().Parts), 20)] {
			line = line.Add(theme.Plain, part.Place()+" ")
		}
		if j.Forecast > 0 && j.Ran(now) > 0 {
			line = line.Add(theme.Faint, job.FormatTimeLeft(j.Forecast, j.Last().StartedAt, now))
		}
		return line
	case j.WasPreempted():
		line = theme.Text(theme.Shared, "preempted, ")
	}
	if j.StartIsForecast {
		line = line.Add(theme.Plain, job.FormatAround(j.ExpectedStart, now.Local())+": ")
	} else if !j.ExpectedStart.IsZero() {
		line = line.Add(theme.Plain, "in "+pane.Roughly(j.ExpectedStart.Sub(now))+": ")
	}
	return line.Add(theme.Faint, j.Reason.Text)
}
