package tui

import (
	"fmt"
	"math"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// tabText has only the key of a screen that is not in view, in a narrow window.
func (m *model) tabText(n int) string {
	const roomForNames = 77
	if m.width < roomForNames && n != m.active {
		return fmt.Sprintf(" %d ", n+1)
	}
	return fmt.Sprintf(" %d %s ", n+1, Screens()[n])
}

// tabAt gives the screen whose tab is at a column, or -1.
func (m *model) tabAt(column int) int {
	for n, edge := 0, len(brand); n < len(Screens()) && column >= edge; n++ {
		edge += len(m.tabText(n))
		if column < edge {
			return n
		}
	}
	return -1
}

func (m *model) tabs(now time.Time) theme.Line {
	line := theme.Text(theme.Accent, brand)
	for n := range Screens() {
		switch text := m.tabText(n); {
		case n == m.active && m.env.Theme.Bare:
			line = line.Add(theme.Plain, "["+text[1:len(text)-1]+"]")
		case n == m.active:
			line = line.Add(theme.Selected, text)
		default:
			line = line.Add(theme.Faint, text[:2]).Add(theme.Plain, text[2:])
		}
	}
	who := ""
	if m.env.Cluster != nil {
		who = m.env.Cluster.Caller.Name + "  "
	}
	return line.Apart(theme.Text(theme.Faint, who+now.Format("15:04 ")), m.width)
}

// outages names each kind apart, since a dead card needs an operator and a drained node has had one.
func outages(c *pane.Cluster, inFull bool) (line theme.Line) {
	for _, kind := range []struct {
		tone       theme.Tone
		count      int
		noun, what string
	}{
		{theme.Bad, c.Dead, "GPU", "dead"}, {theme.Bad, c.NodesIn[link.NodeDown], "node", "down"}, {theme.Bad, c.NodesIn[link.NodeUnknown], "node", "silent"},
		{theme.Waiting, c.Drained, "GPU", "drained"}, {theme.Waiting, c.NodesIn[link.NodeDrained], "node", "drained"},
		{theme.Accent, c.NodesIn[link.NodeMaintenance], "node", "in maintenance"},
	} {
		if kind.count > 0 && (inFull || kind.what == "dead" || kind.what == "drained") {
			line = line.Add(kind.tone, "  "+job.Count(kind.count, kind.noun)+" "+kind.what)
		} else if kind.count > 0 {
			line = line.Add(kind.tone, fmt.Sprint("  ", kind.count, " ", kind.what))
		}
	}
	return line
}

// summary leaves out first the bar and then some words, to keep the outages in sight.
func (m *model) summary(now time.Time) theme.Line {
	if m.feed.away() {
		text := " The controller does not answer. Reconnecting…"
		if !m.feed.freshAt.IsZero() {
			text += " This data is " + job.FormatDuration(now.Sub(m.feed.freshAt)) + " old."
		}
		return theme.Text(theme.Alarm, text).Left(m.width).In(theme.Alarm)
	}
	c := m.env.Cluster
	if c == nil {
		return nil
	}
	held, running := theme.Textf(theme.Strong, " %.4g", math.Round(c.Held.Float()*10)/10), theme.Textf(theme.Good, "  %d running", m.env.Queue.Running)
	waiting := theme.Textf(theme.Waiting, "  %d waiting", m.env.Queue.Waiting)
	line := theme.Join(held, theme.Text(theme.Faint, " of "+job.Count(c.GPUs, "GPU")+" held"), running, waiting, outages(c, true))
	if line.Width() > m.width {
		return theme.Join(held, theme.Textf(theme.Faint, "/%d held", c.GPUs), waiting, outages(c, false))
	}
	if room := min(m.width-line.Width()-2, m.width/5); room >= 8 {
		return theme.Join(theme.Gap(1), theme.Stack([]theme.Band{
			{Tone: theme.Good, Glyph: "━", Amount: c.Held.Float()}, {Tone: theme.Faint, Glyph: "·", Amount: float64(c.GPUs) - (c.Held + c.Out).Float()},
			{Tone: theme.Faint, Glyph: "x", Amount: c.Out.Float()},
		}, float64(c.GPUs), room), line)
	}
	return line
}
