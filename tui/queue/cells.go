package queue

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// cells draws those of one row.
type cells struct {
	*link.Row
	env *pane.Env
	now time.Time
	use pane.Use
	// barWidth is that of the bar of utilisation, and is 0 in a narrow list.
	barWidth int
	// withForecast means that the last column has the forecast too, since that has no column of its own.
	withForecast bool
}

func (c *cells) id() theme.Line {
	switch {
	case c.Array:
		return theme.Text(theme.Plain, c.ID.String()+"[]")
	case c.ID.Member:
		return theme.Text(theme.Faint, c.ID.String())
	}
	return theme.Text(theme.Plain, c.ID.String())
}

func (c *cells) name() theme.Line {
	const widest = 40
	if c.ID.Member {
		return theme.Text(theme.Faint, "└ ").Add(theme.Plain, cmp.Or(c.Parameters, c.Name)).Cut(widest)
	}
	return theme.Text(theme.Plain, c.Name).Cut(widest)
}

func stateOf(state job.State) theme.Line {
	tone := theme.Faint
	switch {
	case state.Waiting():
		tone = theme.Waiting
	case state.Placed():
		tone = theme.Good
	case state == job.Failed:
		tone = theme.Bad
	}
	return theme.Text(tone, string(state))
}

func (c *cells) utilisation() theme.Line {
	if !c.use.Any() {
		return nil
	}
	return c.use.Utilisation(c.barWidth, true)
}

func (c *cells) memory() theme.Line {
	if !c.use.Any() {
		return nil
	}
	return c.use.MemoryText()
}

func (c *cells) priority() theme.Line {
	switch {
	case !c.Waits():
		return nil
	case c.Priority >= 1_000_000 || c.Priority <= -100_000:
		return theme.Textf(theme.Plain, "%dk", c.Priority/1000)
	}
	return theme.Textf(theme.Plain, "%d", c.Priority)
}

func (c *cells) hasStarted() bool { return !c.StartedAt.IsZero() && !c.State.Waiting() }

func (c *cells) time() theme.Line {
	line := theme.Text(theme.Faint, "-")
	if length := max(cmp.Or(c.EndedAt, c.now).Sub(c.StartedAt), 0); c.hasStarted() && length >= time.Minute && length < time.Hour {
		line = theme.Textf(theme.Plain, "%dm", length/time.Minute)
	} else if c.hasStarted() {
		line = theme.Text(theme.Plain, job.FormatDuration(length))
	}
	if c.Limit > 0 {
		line = line.Add(theme.Faint, "/"+job.FormatDuration(c.Limit))
	}
	return line
}

func (c *cells) forecast() theme.Line {
	starts := map[bool]string{false: "starts "}[c.withForecast]
	switch {
	case c.StartIsForecast:
		return theme.Text(theme.Plain, starts+job.FormatAround(c.ExpectedStart, c.now.Local()))
	case !c.ExpectedStart.IsZero():
		return theme.Text(theme.Plain, starts+"in "+job.FormatRoughly(max(c.ExpectedStart.Sub(c.now), 0)))
	case c.Forecast > 0 && c.hasStarted() && !c.Array:
		return theme.Text(theme.Faint, job.FormatTimeLeft(c.Forecast, c.StartedAt, c.now))
	case c.Forecast > 0 && !c.withForecast:
		return theme.Text(theme.Faint, map[bool]string{false: "runs about ", true: "each about "}[c.Array]+job.FormatForecast(c.Forecast))
	}
	return nil
}

func progress(array *job.Line, width int) theme.Line {
	m := &array.Members
	done := m.Succeeded + m.Failed + m.Cancelled
	count := done + m.Running + m.Waiting
	text := fmt.Sprintf(" %d/%d", done, count)
	if array.Frames > 0 {
		text = fmt.Sprintf(" %d/%d frames", array.FramesDone, array.Frames)
	}
	return theme.Stack([]theme.Band{
		{Tone: theme.Good, Glyph: "█", Amount: float64(m.Succeeded)}, {Tone: theme.Bad, Glyph: "x", Amount: float64(m.Failed)},
		{Tone: theme.Faint, Glyph: "░", Amount: float64(m.Cancelled)}, {Tone: theme.Good, Glyph: "▒", Amount: float64(m.Running)},
		{Tone: theme.Faint, Glyph: "·", Amount: float64(m.Waiting)},
	}, float64(count), width).Add(theme.Plain, text)
}

func (c *cells) whereOrWhy() (line theme.Line) {
	var forecast theme.Line
	if c.withForecast {
		forecast = c.forecast()
	}
	switch m := &c.Members; {
	case c.Array && m.Running+m.Succeeded+m.Failed+m.Cancelled > 0:
		line = progress(c.Line, 6+c.barWidth)
		if m.Failed > 0 {
			line = line.Add(theme.Bad, fmt.Sprint(" ", m.Failed, " failed"))
		}
		if m.Running > 0 {
			return line.Add(theme.Faint, fmt.Sprint(" ", m.Running, " running"))
		}
		_, why, _ := strings.Cut(c.Where, ": ")
		return line.Add(theme.Faint, " "+why)
	case c.Where != "":
		line = theme.Text(theme.Plain, c.Where+" ")
		if unused, all := c.use.Unused(); unused > 0 && !all {
			line = line.Add(theme.Waiting, fmt.Sprint(unused, " idle "))
		}
		return theme.Join(line, forecast)
	case c.State == job.Failed || c.Code == job.ReasonIdle:
		return theme.Text(theme.Bad, c.Why)
	}
	why, preempted := strings.CutPrefix(c.Why, "preempted, ")
	if preempted {
		line = theme.Text(theme.Waiting, "preempted, ")
	}
	if forecast != nil {
		line = theme.Join(line, forecast, theme.Text(theme.Plain, ": "))
	}
	return line.Add(theme.Faint, why)
}
