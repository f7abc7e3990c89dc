// Package pane is what the screens share: their interface, the cluster's state, and the messages between them and the root.
package pane

import (
	"context"
	"os/exec"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Host is what the commands lend to the TUI, so that both do the same.
type Host struct {
	// ParseEdit reads the flags of `tessel edit`.
	ParseEdit func(flags string) (*job.Edit, error)
	// Inspect gives what `tessel show` does.
	Inspect func(ctx context.Context, id job.ID) (*Inspection, error)
	// Command gives `tessel` with some arguments, on the same instance.
	Command func(args ...string) *exec.Cmd
	// Zone is the name of the user's time zone, or is empty for the controller's.
	Zone string
	// Columns are those that the user has chosen for the queue, or nil. SaveColumns keeps a choice for the next time.
	Columns     []string
	SaveColumns func(keys []string) error
}

// Inspection is a job with its steps, and what has been worked out about it. Any text may be empty.
type Inspection struct {
	*job.View
	Diagnosis, Evidence, Rerun, Advice string
	Cost                               *float64
}

// Env is what every screen is made with.
type Env struct {
	Host
	Context context.Context
	Client  *api.Client
	Theme   *theme.Theme
	Owners  theme.Owners
	// Queue and Cluster are the latest that are known. Cluster is nil at first.
	Queue   *cache.Queue
	Cluster *Cluster
	// Open shows a dialog at once, so that no key that was typed ahead misses it.
	Open func(Dialog)
	// Once means that one frame is drawn, so nothing is to be followed.
	Once bool
}

// patience is how long a call may take before it counts as failed.
const patience = time.Minute

// Call runs a request off the update loop.
func (e *Env) Call(request func(context.Context, *api.Client) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(e.Context, patience)
		defer cancel()
		return request(ctx, e.Client)
	}
}

// Frame is the room that a screen has, and the time that it is drawn at.
type Frame struct {
	Width, Height int
	Now           time.Time
}

// Sized gives a frame of another size.
func (f Frame) Sized(width, height int) Frame { return Frame{width, height, f.Now} }

// Inside is the room within a box that fills the frame.
func (f Frame) Inside() Frame { return f.Sized(f.Width-theme.BoxMargin, f.Height-theme.BoxRows) }

// Panel is a screen in brief, for the first screen of a large terminal.
type Panel interface {
	Panel(frame Frame) []theme.Line
}

// Commander is a screen with more commands for the command line than its keys.
type Commander interface {
	Commands() []Binding
}

// Screen is one tab. It gets every message but keys, which go to its bindings, and is drawn only while it is in view.
type Screen interface {
	Update(msg tea.Msg) tea.Cmd
	View(frame Frame) []theme.Line
	Bindings() []Binding
}

// Binding is a key with what it does. Help is made from these.
type Binding struct {
	key.Binding
	// Hint is its word in the footer, or "" to leave it to the help.
	Hint string
	// Group is its heading in the help.
	Group string
	Do    func() tea.Cmd
}

// Bind takes how the keys are shown, what they do in a word and in a phrase, and the keys.
func Bind(shown, hint, help string, do func() tea.Cmd, keys ...string) Binding {
	if len(keys) == 0 {
		keys = []string{shown}
	}
	return Binding{key.NewBinding(key.WithKeys(keys...), key.WithHelp(shown, help)), hint, "", do}
}

// Command is a binding with no key.
func Command(text string, do func() tea.Cmd) Binding { return Bind("", "", text, do) }

// Group puts bindings under a heading of the help.
func Group(heading string, bindings ...Binding) []Binding {
	for i := range bindings {
		bindings[i].Group = heading
	}
	return bindings
}

// Just is the action of a key that only changes a screen.
func Just(change func()) func() tea.Cmd {
	return func() tea.Cmd {
		change()
		return nil
	}
}

// Dialog takes all keys while it is open.
type Dialog interface {
	// Update reports whether the dialog stays open.
	Update(msg tea.Msg) (tea.Cmd, bool)
	// View gives the lines to lay over the bottom of the screen.
	View(env *Env, frame Frame) []theme.Line
	Hints() [][2]string
}

// These go to the screen that is in view.
type (
	// Shown comes when it comes into view.
	Shown struct{}
	// Hidden comes when it leaves.
	Hidden struct{}
	// Tick comes each second, or every few while nothing happens.
	Tick time.Time
	// Click is within the screen's own frame.
	Click struct{ X, Y int }
)

// These go to the root.
type (
	// Status is the outcome of an action, with the command that would do the same.
	Status struct {
		Text, Command string
		Failed        bool
	}
	// Jump shows a job in the queue.
	Jump job.ID
	// ShowJobs shows the queue with a filter.
	ShowJobs string
	// ShowNodes shows the GPUs with a filter.
	ShowNodes string
	// WantEnded has the jobs that ended before the watch began fetched too.
	WantEnded struct{}
)

// Send makes a message a command.
func Send(msg tea.Msg) tea.Cmd { return func() tea.Msg { return msg } }

// Refuse says why a key does nothing here.
func Refuse(text string) tea.Cmd { return Send(Status{Text: text, Failed: true}) }

// Outcome is the status of an action that has been tried.
func Outcome(done, command string, err error) Status {
	if err != nil {
		return Status{err.Error(), command, true}
	}
	return Status{done, command, false}
}
