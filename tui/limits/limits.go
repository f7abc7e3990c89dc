// Package limits is the seventh screen: budgets, limits, licenses and reservations, each beside its use.
package limits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Screen implements pane.Screen.
type Screen struct {
	env  *pane.Env
	poll pane.Poll
	*fetched
	scroll pane.Cursor
}

type fetched struct {
	pane.Reply
	limits   []policy.LimitUse
	budgets  []*budget.Standing
	licenses []policy.LicenseUse
	err      error
}

// New fetches nothing until it is in view.
func New(env *pane.Env) *Screen { return &Screen{env: env} }

// Update keeps the figures fresh while they are in view.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	// If the controller is away the header says so, and what was fetched before stays.
	if f, is := msg.(*fetched); is && s.poll.Take(f.Reply) && f.err == nil {
		s.fetched = f
	}
	if !s.poll.Due(msg) {
		return nil
	}
	f := &fetched{Reply: s.poll.Ask()}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		if f.limits, f.budgets, f.err = client.Limits(ctx); f.err == nil {
			f.licenses, f.err = client.Licenses(ctx, job.Period{From: time.Now().Add(-job.Day)})
		}
		// Those that are nearest to holding a job back come first.
		slices.SortStableFunc(f.limits, func(a, b policy.LimitUse) int {
			return cmp.Compare(partOf(float64(b.Used), float64(b.Most)), partOf(float64(a.Used), float64(a.Most)))
		})
		return f
	})
}

// Bindings scroll.
func (s *Screen) Bindings() []pane.Binding {
	bindings := s.scroll.Bindings(nil)
	bindings[1].Hint = "scroll"
	return bindings
}

func partOf(used, most float64) float64 {
	if most <= 0 {
		return 1
	}
	return used / most
}

func fullness(used, most float64, width int) theme.Line {
	part, tone := partOf(used, most), theme.Good
	if part >= 1 {
		tone = theme.Bad
	} else if part >= budget.WarnAt {
		tone = theme.Waiting
	}
	return theme.Join(theme.Meter(tone, min(part, 1), 1, max(width/6, 6)), theme.Textf(tone, "%.0f%%", 100*part).Right(5))
}

func plain[T ~string](text T) theme.Line { return theme.Text(theme.Plain, string(text)) }

// section is a table in a box. If it has no rows, its hint says how to get some.
type section struct {
	title, hint string
	columns     []theme.Column
	rows        [][]theme.Line
}

func (s *Screen) sections(width int, now time.Time) []section {
	budgets := section{title: "Budgets", hint: "There are none. An [[account]] or a [[user]] table can have one.", columns: []theme.Column{
		{Title: "OF", Least: 12}, {Title: "USED", Right: true}, {}, {Title: "RENEWS"}, {Title: "THEN", Least: 4},
	}}
	for _, b := range s.budgets {
		budgets.rows = append(budgets.rows, []theme.Line{
			plain(b.Label()), plain(b.Used.String()).Add(theme.Faint, "/"+b.GPUTime.String()), fullness(float64(b.Used), float64(*b.GPUTime), width), plain(b.Renewal()), plain(b.WhenSpent),
		})
	}
	limits := section{title: "Limits", hint: "There are none. `tessel policy set gpus_per_user=8` would set one.", columns: []theme.Column{
		{Title: "OF", Least: 14}, {Title: "ON", Least: 10}, {Title: "USED", Right: true}, {},
	}}
	for _, l := range s.limits {
		used, most := l.Number(l.Used), l.Number(l.Most)
		limits.rows = append(limits.rows, []theme.Line{
			plain(l.Label()), plain(l.Unit() + "s"), theme.Textf(theme.Plain, "%.4g", used).Add(theme.Faint, fmt.Sprintf("/%.6g", most)), fullness(used, most, width),
		})
	}
	licenses := section{title: "Licenses", hint: "None is counted. A [[license]] table adds one.", columns: []theme.Column{
		{Title: "NAME", Least: 8}, {Title: "PER"}, {Title: "IN USE", Right: true}, {}, {Title: "WAITING", Right: true}, {Title: "DAY'S PEAK", Right: true},
	}}
	for _, l := range s.licenses {
		licenses.rows = append(licenses.rows, []theme.Line{
			plain(l.Name), plain(l.Per), plain(fmt.Sprint(l.InUse)).Add(theme.Faint, fmt.Sprint("/", l.Count)), fullness(float64(l.InUse), float64(l.Count), width),
			plain(fmt.Sprint(l.Waiting)), plain(fmt.Sprint(l.Peak)),
		})
	}
	reserved := section{title: "Reservations", hint: "Nothing is reserved. `tessel reserve add` sets GPUs aside.", columns: []theme.Column{
		{Title: "FOR", Least: 11}, {Title: "WHERE", Least: 8}, {Title: "FROM"}, {Title: "LASTS"}, {Title: "REASON", Least: 12},
	}}
	for _, aside := range s.env.Cluster.SetAsides {
		from := plain(aside.From.Local().Format("Mon 2 Jan 15:04"))
		if aside.Active(now) {
			from = theme.Text(theme.Waiting, aside.From.Local().Format("Mon 15:04"))
		}
		reserved.rows = append(reserved.rows, []theme.Line{plain(aside.Purpose()), plain(aside.Where()), from, plain(aside.Length()), theme.Text(theme.Faint, aside.Reason)})
	}
	return []section{budgets, licenses, reserved, limits}
}

// View has the limits last, or beside the rest, since there can be some for each user.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	const sideBySide = 150
	if s.fetched == nil || s.env.Cluster == nil {
		return []theme.Line{nil, theme.Text(theme.Faint, "  Loading the limits…")}
	}
	width := frame.Width
	if width >= sideBySide {
		width /= 2
	}
	var boxes [][]theme.Line
	for _, one := range s.sections(width, frame.Now) {
		body := theme.Wrap(theme.Faint, one.hint, width-theme.BoxMargin)
		if len(one.rows) > 0 {
			body = theme.Table(one.columns, one.rows, width-theme.BoxMargin)
		}
		boxes = append(boxes, s.env.Theme.Box(theme.Faint, theme.Text(theme.Strong, one.title), body, width, len(body)+theme.BoxRows))
	}
	if last := len(boxes) - 1; width < frame.Width {
		return s.scroll.Scroll(s.env.Theme.Beside(slices.Concat(boxes[:last]...), boxes[last]), frame.Height)
	}
	return s.scroll.Scroll(slices.Concat(boxes...), frame.Height)
}
