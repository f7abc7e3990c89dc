// Package cli is what all commands share: their instance, flags, messages and exit statuses.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// App is what all commands share.
type App struct {
	// Name begins each complaint.
	Name, Folder       string
	JSON, wide, DryRun bool
	Instance           instance.Instance
	// Running is set once the arguments have been accepted.
	Running bool
}

// Complain is safe for any text.
func (a *App) Complain(message string) {
	lines := strings.Split(strings.ReplaceAll(message, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = job.Printable(line)
	}
	fmt.Fprintln(os.Stderr, a.Name+":", strings.Join(lines, "\n"))
}

// Say is for messages. Data goes to standard output.
func Say(format string, values ...any) {
	render.NewScreen(os.Stderr).Paragraph("", job.Printable(fmt.Sprintf(format, values...)))
}

// IsTerminal reports whether a file is one.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Action is what a command does, once its flags are read.
type Action func(ctx context.Context, args []string) error

// WithAction gives a command its action, which runs with the instance found.
func (a *App) WithAction(command *cobra.Command, act Action) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		a.Running = true
		if a.Instance, err = instance.Find(a.Folder); err != nil {
			return err
		}
		return act(command.Context(), args)
	}
	return command
}

// WithJSON is does for a command that takes --json.
func (a *App) WithJSON(command *cobra.Command, act Action) *cobra.Command {
	command.Flags().BoolVar(&a.JSON, "json", false, "print JSON")
	return a.WithAction(command, act)
}

// WithTable is reads for a command that also takes --wide.
func (a *App) WithTable(command *cobra.Command, act Action) *cobra.Command {
	command.Flags().BoolVarP(&a.wide, "wide", "w", false, "do not shorten columns to fit the screen")
	return a.WithJSON(command, act)
}

// Group groups commands, and refuses a word that is none of them.
func Group(command *cobra.Command, children ...*cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(children...)
	return command
}

// Interruptible lets an action clean up after Ctrl-C or SIGTERM. A second one ends the process.
func Interruptible(act Action) Action {
	return func(ctx context.Context, args []string) error {
		heeded := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
		if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
			heeded = append(heeded, syscall.SIGHUP)
		}
		ctx, stop := signal.NotifyContext(ctx, heeded...)
		defer stop()
		context.AfterFunc(ctx, stop)
		return act(ctx, args)
	}
}

// Client talks to the instance's controller, and tells the user of delays.
func (a *App) Client() *api.Client {
	client := api.NewClient(a.Instance.Endpoint())
	client.OnRetry = func() { Say("The connection was lost; trying again.") }
	client.OnSilence = daemon.TellOfSilence
	client.OnNotes = a.Warn
	return client
}

// Screen prints to standard output.
func (a *App) Screen() *render.Screen {
	screen := render.NewScreen(os.Stdout)
	if a.wide {
		screen.Width = 0
	}
	return screen
}

// PrintText prints one piece of data, as a JSON string if asked.
func (a *App) PrintText(text string) error {
	if a.JSON {
		return render.JSONLine(os.Stdout, text)
	}
	_, err := fmt.Println(text)
	return err
}

// Warn prints warnings to standard error.
func (a *App) Warn(lines []string) {
	for _, line := range lines {
		a.Complain("warning: " + line)
	}
}
