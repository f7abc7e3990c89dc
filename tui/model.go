package tui

import (
	"context"
	"fmt"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/events"
	"github.com/tessel-scheduler/tessel/tui/gpus"
	"github.com/tessel-scheduler/tessel/tui/hours"
	"github.com/tessel-scheduler/tessel/tui/limits"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/queue"
	"github.com/tessel-scheduler/tessel/tui/timeline"
	"github.com/tessel-scheduler/tessel/tui/tuning"
)

// Screens names them, in the order of their keys.
func Screens() []string {
	return []string{"Queue", "GPUs", "Timeline", "Usage", "Policy", "Events", "Limits"}
}

// The screens that others send the user to.
const queueScreen, gpuScreen = 0, 1

// model only routes messages and lays out the screens.
type model struct {
	env           *pane.Env
	feed          *feed
	screens       []pane.Screen
	active        int
	dialog        pane.Dialog
	width, height int

	status   pane.Status
	statusAt time.Time
	// stirredAt is the time of the last key, click or event.
	stirredAt time.Time
	// early holds the keys that came before the cluster was known.
	early []tea.KeyPressMsg
}

func newModel(env *pane.Env, options *Options) *model {
	m := &model{env: env, feed: &feed{env: env, updates: make(chan *update)}, active: options.Screen, width: options.Width, height: options.Height, stirredAt: time.Now()}
	cards, log := gpus.New(env), events.New(env)
	m.screens = []pane.Screen{queue.New(env, cards, log), cards, timeline.New(env), hours.New(env), tuning.New(env), log, limits.New(env)}
	m.status, m.statusAt = pane.Status{Text: options.Greeting}, time.Now()
	env.Open = func(d pane.Dialog) { m.dialog = d }
	return m
}

// tick comes less often when nothing has happened lately, since any message keeps Bubble Tea's renderer awake
// for half a second.
func (m *model) tick() tea.Cmd {
	const attentiveFor, brisk, resting = 10 * time.Second, time.Second, 4 * time.Second
	every := resting
	if time.Since(m.stirredAt) < attentiveFor || m.feed.away() {
		every = brisk
	}
	return tea.Every(every, func(at time.Time) tea.Msg { return pane.Tick(at) })
}

func (m *model) Init() tea.Cmd {
	cmds := []tea.Cmd{m.feed.start(), m.screens[0].Update(pane.Hidden{}), m.screens[m.active].Update(pane.Shown{})}
	if !m.env.Once {
		cmds = append(cmds, m.tick())
	}
	return tea.Batch(cmds...)
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	news, cmds := []tea.Msg{msg}, make([]tea.Cmd, 1)
	switch msg := msg.(type) {
	case tea.KeyPressMsg, tea.MouseMsg:
		m.stirredAt = time.Now()
	case *update:
		if news, cmds[0] = m.feed.apply(msg); msg.changes == nil || len(msg.changes.Events) > 0 {
			m.stirredAt = time.Now()
		}
	case endedRows:
		news[0] = m.env.Queue.AddEnded(msg)
	case pane.WantEnded:
		cmds[0] = m.feed.fetchEnded()
	}
	for _, one := range news {
		cmds = append(cmds, m.route(one))
	}
	for len(m.early) > 0 && !m.starting() {
		cmds, m.early = append(cmds, m.press(m.early[0])), m.early[1:]
	}
	return m, tea.Batch(cmds...)
}

func (m *model) starting() bool { return m.env.Cluster == nil && !m.feed.away() }

func (m *model) route(msg tea.Msg) tea.Cmd {
	var own tea.Cmd
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.MouseMsg:
		return m.point(msg)
	case pane.Tick:
		return tea.Batch(m.tick(), m.toDialog(msg), m.screens[m.active].Update(msg))
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
	case pane.Status:
		m.status, m.statusAt = msg, time.Now()
	case pane.Jump, pane.ShowJobs:
		own = m.show(queueScreen)
	case pane.ShowNodes:
		own = m.show(gpuScreen)
	}
	cmds := []tea.Cmd{own, m.toDialog(msg)}
	for _, screen := range m.screens {
		cmds = append(cmds, screen.Update(msg))
	}
	return tea.Batch(cmds...)
}

// toDialog lets one dialog open the next as it closes.
func (m *model) toDialog(msg tea.Msg) tea.Cmd {
	open := m.dialog
	if open == nil {
		return nil
	}
	cmd, stays := open.Update(msg)
	if !stays && m.dialog == open {
		m.dialog = nil
	}
	return cmd
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	switch {
	case msg.String() == "ctrl+c":
		return tea.Quit
	case msg.String() == "ctrl+z":
		return tea.Suspend
	case m.tooSmall() && msg.String() == "q":
		return tea.Quit
	case m.tooSmall(): // No key may act on what cannot be seen.
		return nil
	case m.dialog != nil:
		return m.toDialog(msg)
	case m.starting() && (len(m.early) > 0 || msg.String() != "q"):
		m.early = append(m.early, msg)
		return nil
	}
	// A refusal stays until it has been seen.
	if m.status.Failed {
		m.status = pane.Status{}
	}
	for _, binding := range m.bindings() {
		if key.Matches(msg, binding.Binding) {
			return binding.Do()
		}
	}
	if n := int(msg.Code - '1'); msg.Mod == 0 && n >= 0 && n < len(m.screens) {
		return m.show(n)
	}
	return nil
}

func (m *model) point(msg tea.MouseMsg) tea.Cmd {
	_, clicks := msg.(tea.MouseClickMsg)
	switch mouse := msg.Mouse(); {
	case mouse.Button == tea.MouseWheelUp:
		return m.press(tea.KeyPressMsg{Code: tea.KeyUp})
	case mouse.Button == tea.MouseWheelDown:
		return m.press(tea.KeyPressMsg{Code: tea.KeyDown})
	case !clicks || mouse.Button != tea.MouseLeft || m.dialog != nil || m.tooSmall():
	case mouse.Y >= headerRows:
		return m.screens[m.active].Update(pane.Click{X: mouse.X, Y: mouse.Y - headerRows})
	case mouse.Y == 0 && m.tabAt(mouse.X) >= 0:
		return m.show(m.tabAt(mouse.X))
	}
	return nil
}

func (m *model) show(n int) tea.Cmd {
	if n == m.active {
		return nil
	}
	left := m.screens[m.active].Update(pane.Hidden{})
	m.active = n
	return tea.Batch(left, m.screens[n].Update(pane.Shown{}))
}

func (m *model) bindings() []pane.Binding {
	turn := func(by int) func() tea.Cmd {
		return func() tea.Cmd { return m.show((m.active + by + len(m.screens)) % len(m.screens)) }
	}
	return append(m.screens[m.active].Bindings(), pane.Group("Everywhere",
		pane.Bind(":", "", "find an action, job or node", pane.Just(func() { dialog.OpenCommandLine(m.env, m.commands) })),
		pane.Bind("u", "undo move", "undo my last move or setting", m.undo),
		pane.Bind("tab", "", fmt.Sprintf("the next screen; or 1 to %d", len(m.screens)), turn(1)),
		pane.Bind("S-tab", "", "the screen before", turn(-1), "shift+tab"),
		pane.Bind("?", "", "help", pane.Just(func() { m.dialog = &dialog.Help{Title: "Keys: " + Screens()[m.active], Bindings: m.bindings()} })),
		pane.Bind("q", "", "quit", func() tea.Cmd { return tea.Quit }),
	)...)
}

func (m *model) undo() tea.Cmd {
	return m.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		tuned, err := client.Tune(ctx, &rank.Tuning{Undo: new(rank.ChangeID)}, false)
		return pane.Outcome("You "+tuned.Text+".", "tessel undo", err)
	})
}
