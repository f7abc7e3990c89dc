// Package tui is the full-screen view of a cluster. It uses the same API as the commands.
package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// framesPerSecond is Bubble Tea's most. At its usual 60, a key could wait 16 ms for the next frame alone.
const framesPerSecond = 120

// Options say what to show, and on what.
type Options struct {
	Client *api.Client
	Theme  *theme.Theme
	pane.Host
	// Screen is a place among the Screens.
	Screen int
	// Width and Height hold until the terminal gives its own.
	Width, Height int
	// Greeting is the first status.
	Greeting string
}

func (o *Options) model(ctx context.Context, once bool) *model {
	return newModel(&pane.Env{Context: ctx, Client: o.Client, Theme: o.Theme, Owners: theme.Owners{}, Host: o.Host, Queue: cache.NewQueue(), Once: once}, o)
}

// Run has the terminal until the user leaves or ctx ends, and restores it whatever happens.
func Run(ctx context.Context, options Options, extra ...tea.ProgramOption) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := tea.NewProgram(options.model(ctx, false), append(extra, tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))...)
	// Quitting, unlike a context of the program's own, lets it finish what it is writing.
	context.AfterFunc(ctx, program.Quit)
	_, err := program.Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

// Once gives one frame, when all that it shows has been fetched.
func Once(ctx context.Context, options Options) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := options.model(ctx, true)
	for cmds := []tea.Cmd{m.Init()}; len(cmds) > 0; cmds = cmds[1:] {
		if cmds[0] == nil {
			continue
		}
		switch msg := cmds[0]().(type) {
		case nil:
		case tea.BatchMsg:
			cmds = append(cmds, msg...)
		default:
			_, next := m.Update(msg)
			cmds = append(cmds, next)
		}
	}
	return m.render(time.Now()), m.feed.err
}
