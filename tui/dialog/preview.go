package dialog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Proposal is a change to the order, with the command that would make it.
type Proposal struct {
	Title, Command string
	Tuning         rank.Tuning
	// Job, if set, is the one that is being moved.
	Job job.ID
}

// preview shows what the real planner makes of a proposal, before it is applied.
type preview struct {
	env *pane.Env
	*Proposal
	// step gives the proposal for one more press of + or -, or nil.
	step   func(by int) *Proposal
	answer *previewed
	cancel context.CancelFunc
	scroll pane.Cursor
	// applying means that Enter came before the planner's answer.
	applying bool
	// stale means that the queue has changed since the planner was asked. It is not asked again before restUntil,
	// which is zero while it works.
	stale     bool
	restUntil time.Time
}

type previewed struct {
	of *Proposal
	rank.Tuned
	took time.Duration
	err  error
}

// Propose opens a preview. step may be nil.
func Propose(env *pane.Env, proposal *Proposal, step func(by int) *Proposal) tea.Cmd {
	p := &preview{env: env, step: step, cancel: func() {}}
	env.Open(p)
	return p.ask(proposal)
}

func (p *preview) ask(proposal *Proposal) tea.Cmd {
	p.cancel()
	ctx, cancel := context.WithCancel(p.env.Context)
	if proposal != p.Proposal {
		p.answer = nil
	}
	p.Proposal, p.cancel, p.stale, p.restUntil = proposal, cancel, false, time.Time{}
	return func() tea.Msg {
		began := time.Now()
		tuned, err := p.env.Client.Tune(ctx, &proposal.Tuning, true)
		return &previewed{proposal, tuned, time.Since(began), err}
	}
}

func (p *preview) Update(msg tea.Msg) (tea.Cmd, bool) {
	const restPerCost = 10
	switch msg := msg.(type) {
	case *previewed:
		if msg.of == p.Proposal {
			p.answer, p.restUntil = msg, time.Now().Add(restPerCost*msg.took)
		}
	case cache.Delta:
		p.stale = true
	}
	key := keyOf(msg)
	by := map[string]int{"+": 1, "=": 1, "-": -1, "_": -1}[key]
	p.applying = p.applying || key == "enter"
	switch {
	case key == "esc" || key == "q":
		p.cancel()
		return pane.Send(pane.Status{Text: "Nothing was changed."}), false
	case p.applying && p.answer != nil:
		p.cancel()
		return p.apply(), false
	case by != 0 && p.step != nil && !p.applying:
		if next := p.step(by); next != nil {
			return p.ask(next), true
		}
	default:
		p.scroll.Move(map[string]int{"down": 1, "j": 1, "up": -1, "k": -1, "pgdown": 10, "pgup": -10}[key])
	}
	if p.stale && !p.restUntil.IsZero() && time.Now().After(p.restUntil) {
		return p.ask(p.Proposal), true
	}
	return nil, true
}

func (p *preview) apply() tea.Cmd {
	proposal := p.Proposal
	if p.answer.err != nil {
		return pane.Send(pane.Outcome("", proposal.Command, p.answer.err))
	}
	return p.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		tuned, err := client.Tune(ctx, &proposal.Tuning, false)
		if tuned.Note != "" {
			return pane.Outcome(tuned.Note, proposal.Command, err)
		}
		if tuned.Empty {
			return pane.Outcome("That changes nothing.", proposal.Command, err)
		}
		return pane.Outcome("Applied; u undoes it.", proposal.Command, err)
	})
}

func (p *preview) View(env *pane.Env, frame pane.Frame) []theme.Line {
	width, tone := frame.Inside().Width, theme.Accent
	var body []theme.Line
	switch answer := p.answer; {
	case answer == nil:
		body = []theme.Line{theme.Text(theme.Faint, "Asking the planner…")}
	case answer.err != nil:
		tone, body = theme.Bad, theme.Wrap(theme.Bad, answer.err.Error(), width)
	default:
		body = p.effects(&answer.Preview, width, frame.Height-8)
	}
	return box(env, tone, "Preview: "+p.Title, append(append(body, nil), commandLines(p.Command, width)...), frame)
}

func (p *preview) effects(effects *rank.Preview, width, height int) []theme.Line {
	rows := make([][]theme.Line, len(effects.Effects))
	var sooner, later int
	for i := range rows {
		e := &effects.Effects[i]
		place := theme.Textf(theme.Plain, "%d", e.After.Position)
		if moved := e.Before.Position - e.After.Position; moved > 0 {
			place = theme.Join(place, theme.Textf(theme.Good, " ↑%d", moved))
		} else if moved < 0 {
			place = theme.Join(place, theme.Textf(theme.Waiting, " ↓%d", -moved))
		}
		change, name := theme.Text(theme.Faint, "-"), theme.Text(theme.Plain, e.Name)
		switch shift := e.After.Start.Sub(e.Before.Start); {
		case shift.Abs() < time.Second:
		case e.Before.Start.IsZero():
			change, sooner = theme.Text(theme.Good, "sooner"), sooner+1
		case e.After.Start.IsZero():
			change, later = theme.Text(theme.Bad, "later"), later+1
		case shift < 0:
			change, sooner = theme.Text(theme.Good, job.FormatRoughly(-shift)+" sooner"), sooner+1
		default:
			change, later = theme.Text(theme.Bad, job.FormatRoughly(shift)+" later"), later+1
		}
		if e.Job == p.Job {
			name = name.In(theme.Strong)
		}
		rows[i] = []theme.Line{
			place, theme.Text(theme.Plain, e.Job.String()), name, p.env.Owners.Name(e.User),
			theme.Text(theme.Faint, job.FormatStart(effects.At, e.Before.Start)), theme.Text(theme.Plain, job.FormatStart(effects.At, e.After.Start)), change,
		}
	}
	summary := theme.Text(theme.Plain, "No job's place or start would move.")
	var lines []theme.Line
	if len(rows) > 0 {
		summary = theme.Text(theme.Strong, job.Count(effects.Moved, "job")+" would move: ").
			Add(theme.Good, fmt.Sprint(sooner, " sooner")).Add(theme.Plain, ", ").Add(theme.Bad, fmt.Sprint(later, " later")).Add(theme.Plain, ".")
		table := theme.Table([]theme.Column{
			{Title: "PLACE"}, {Title: "ID", Right: true}, {Title: "NAME", Least: 8}, {Title: "USER", Least: 5},
			{Title: "STARTS", Right: true}, {Title: "WOULD START", Right: true}, {Title: "CHANGE"},
		}, rows, width)
		shown := p.scroll.Scroll(table[1:], max(height, 1))
		if len(rows) < effects.Moved {
			summary = summary.Add(theme.Faint, fmt.Sprintf(" Those are of the first %d.", len(rows)))
		}
		lines = append(table[:1:1], shown[:min(len(shown), max(height, 1))]...)
	}
	preempted := theme.Text(theme.Faint, "Nobody would be preempted.")
	if len(effects.Preempted) > 0 {
		preempted = theme.Text(theme.Bad, "Would be preempted: "+p.names(effects.Preempted)+".")
	}
	return append(append([]theme.Line{summary}, lines...), preempted)
}

// names says whose some running jobs are.
func (p *preview) names(ids []job.ID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
		if at := slices.IndexFunc(p.env.Cluster.Placed, func(j *job.View) bool { return j.ID == id }); at >= 0 {
			names[i] = fmt.Sprintf("%s (%s)", pane.Label(p.env.Cluster.Placed[at]), p.env.Cluster.Placed[at].Owner.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (p *preview) Hints() [][2]string {
	hints := [][2]string{{"enter", "apply"}, {"esc", "drop it"}}
	if p.step != nil {
		hints = append(hints, [2]string{"+ -", "further"})
	}
	return append(hints, [2]string{"↑ ↓", "scroll"})
}
