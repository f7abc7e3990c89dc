// Package tuning is the fifth screen: the weights, queue priorities and shares, which operators can change.
package tuning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/shell"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// Screen implements pane.Screen.
type Screen struct {
	env   *pane.Env
	shown bool
	poll  pane.Poll
	*fetched
	cursor pane.Cursor
}

type fetched struct {
	pane.Reply
	settings []rank.Setting
	changes  []rank.Change
	err      error
}

// New fetches nothing until it is in view.
func New(env *pane.Env) *Screen { return &Screen{env: env, fetched: &fetched{}} }

// Update keeps the cursor on its key.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case pane.Shown, pane.Hidden:
		s.shown = msg == pane.Shown{}
	case pane.Click:
		s.cursor.Click(msg.Y - 1)
	case *fetched:
		// If the controller is away the root says so, and what was fetched before stays.
		if before := s.current().Key; s.poll.Take(msg.Reply) && msg.err == nil {
			s.fetched = msg
			s.cursor.Resize(len(s.settings), slices.IndexFunc(s.settings, func(one rank.Setting) bool { return one.Key == before }))
		}
	}
	if _, acted := msg.(pane.Status); s.poll.Due(msg) || acted && s.shown {
		return s.fetch()
	}
	return nil
}

func (s *Screen) current() rank.Setting {
	if s.cursor.At < len(s.settings) {
		return s.settings[s.cursor.At]
	}
	return rank.Setting{}
}

// fetch adds the usual share of each user and account that has a standing, so that it can be changed too.
func (s *Screen) fetch() tea.Cmd {
	f := &fetched{Reply: s.poll.Ask()}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		var changesErr error
		f.settings, f.err = client.Settings(ctx)
		f.changes, changesErr = client.Changes(ctx)
		shares, sharesErr := client.Shares(ctx)
		for table, standings := range map[string][]rank.ShareUsage{"user": shares.Users, "account": shares.Accounts} {
			for _, standing := range standings {
				key := policy.Key(table + "." + standing.Name + ".share")
				if standing.Name != "" && !slices.ContainsFunc(f.settings, func(one rank.Setting) bool { return one.Key == key }) {
					f.settings = append(f.settings, rank.Setting{Key: key, Value: "1"})
				}
			}
		}
		slices.SortFunc(f.settings, func(a, b rank.Setting) int {
			tables := []string{"priority", "scheduler", "limits", "queue", "account", "user"}
			return cmp.Or(slices.Index(tables, tableOf(a.Key))-slices.Index(tables, tableOf(b.Key)), cmp.Compare(a.Key, b.Key))
		})
		f.err = cmp.Or(f.err, changesErr, sharesErr)
		return f
	})
}

func tableOf(key policy.Key) string {
	table, _, _ := strings.Cut(string(key), ".")
	return table
}

// Bindings each open a preview.
func (s *Screen) Bindings() []pane.Binding {
	change := func(do func(rank.Setting) tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			if s.current().Key == "" || s.env.Cluster == nil {
				return nil
			}
			if !s.env.Cluster.Operator {
				return pane.Refuse("Only root and the operators' group may change the policy.")
			}
			return do(s.current())
		}
	}
	by := func(first int) func() tea.Cmd {
		return change(func(setting rank.Setting) tea.Cmd {
			value := setting.Value
			step := func(by int) *dialog.Proposal {
				value = stepped(setting.Key, value, by)
				return proposal(setting, value)
			}
			return dialog.Propose(s.env, step(first), step)
		})
	}
	return append(pane.Group("Change a setting",
		pane.Bind("+", "more", "preview a higher value", by(1), "+", "=", "right", "l"),
		pane.Bind("-", "less", "preview a lower value", by(-1), "-", "_", "left", "h"),
		pane.Bind("enter", "type a value", "type a value, and preview it", change(s.ask), "enter", "e"),
		pane.Bind("x", "unset", "preview the configuration's value", change(func(setting rank.Setting) tea.Cmd {
			return dialog.Propose(s.env, proposal(setting, ""), nil)
		})),
	), s.cursor.Bindings(nil)...)
}

func (s *Screen) ask(setting rank.Setting) tea.Cmd {
	return (&dialog.Input{
		Title: fmt.Sprintf("Set %s, now %s", setting.Key, setting.Value), Prompt: "> ", Help: meaning(setting.Key),
		Enter: func(value string) (tea.Cmd, error) {
			if value == "" {
				return nil, errors.New("type a value, or leave with Esc")
			}
			return dialog.Propose(s.env, proposal(setting, value), nil), nil
		},
	}).Ask(s.env, "")
}

func proposal(setting rank.Setting, value string) *dialog.Proposal {
	p := &dialog.Proposal{
		Title:   fmt.Sprintf("%s from %s to %s", setting.Key, setting.Value, cmp.Or(value, setting.Configured, setting.Value)),
		Command: "tessel policy set " + shell.Quote(string(setting.Key)+"="+value), Tuning: rank.Tuning{Set: policy.Overrides{setting.Key: value}},
	}
	if value == "" {
		p.Command = "tessel policy unset " + shell.Quote(string(setting.Key))
	}
	return p
}

// stepped gives the next value that is worth a look.
func stepped(key policy.Key, value string, by int) string {
	number, _ := strconv.ParseFloat(value, 64)
	switch _, _, field := key.Split(); {
	case field == "order":
		return nextOf(value, by, policy.ByPriority, policy.FIFO, policy.SmallFirst)
	case field == "period":
		return nextOf(value, by, policy.Monthly, policy.Quarterly, policy.Yearly, policy.InTotal)
	case field == "when_spent":
		return nextOf(value, by, policy.Wait, policy.RunPreemptible)
	case field == "budget":
		var amount policy.GPUTime
		_ = amount.UnmarshalTOML(value) // The controller wrote it.
		return fmt.Sprintf("%.0fh", max(usage.GPUSeconds(amount).Hours()+float64(by)*stepFor(usage.GPUSeconds(amount).Hours(), by), 0))
	case isLimit(key):
		number = max(number+float64(by)*stepFor(number, by), 0)
	case key == "priority.half_life":
		length, _ := job.ParseDuration(value)
		return job.FormatDuration(max(time.Duration(float64(length)*math.Pow(2, float64(by))), time.Minute))
	case key == "scheduler.reservations":
		number = max(number+float64(by), 0)
	case strings.HasSuffix(string(key), ".share") && (number < 1 || number == 1 && by < 0):
		number *= math.Pow(2, float64(by))
	case strings.HasSuffix(string(key), ".share"):
		number += float64(by)
	default:
		number += float64(by) * max(1000, 5*stepFor(number, by))
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// stepFor is a tenth of a number's order of magnitude, and at least 1.
func stepFor(number float64, by int) float64 {
	return max(math.Pow(10, math.Floor(math.Log10(math.Abs(number+float64(by))+0.5))-1), 1)
}

func nextOf[T ~string](value string, by int, choices ...T) string {
	return string(choices[(slices.Index(choices, T(value))+by+len(choices))%len(choices)])
}

func isLimit(key policy.Key) bool {
	_, _, field := key.Split()
	return strings.HasPrefix(field, "max_") || strings.Contains(field, "_per_")
}
