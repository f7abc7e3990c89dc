// Package cli is the command line: flags, wiring and printing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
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

// Exit statuses.
const (
	statusDone = iota
	statusFailed
	statusRefused
)

// usageError is the caller's mistake.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, values ...any) error { return usageError{fmt.Errorf(format, values...)} }

// quietExit ends a command that has said all that it has to.
type quietExit int

func (e quietExit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// app is what all commands share.
type app struct {
	// name begins each complaint.
	name, folder       string
	json, wide, dryRun bool
	instance           instance.Instance
	// running is set once the arguments have been accepted.
	running bool
}

// Main runs a command line, and gives its exit status.
func Main(program string, args []string) int {
	adoptPOSIXZone()
	a := &app{name: "tessel"}
	var root *cobra.Command
	switch link := filepath.Base(program); {
	case slices.Contains(PBSNames(), link):
		args = append([]string{link}, args...)
	case slices.Contains(job.SlurmTools(), link):
		root = a.slurmTool(link)
	case len(args) > 0 && args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	case len(args) > 0 && commandFor(args[0]) != "":
		a.complain(fmt.Sprintf("there is no command %q; use `tessel %s`", args[0], commandFor(args[0])))
		return statusRefused
	}
	if root == nil {
		root = a.commandsFor(args)
	}
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		a.addCompletions(root)
	}
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if status, quiet := errors.AsType[quietExit](err); quiet || err == nil {
		return int(status)
	}
	message, status := err.Error(), statusFailed
	switch {
	case !a.running:
		message, status = fmt.Sprintf("%s\nSee `%s --help`.", strings.TrimSpace(message), command.CommandPath()), statusRefused
	case errors.As(err, new(usageError)) || errors.As(err, new(daemon.ConfigError)) || errors.Is(err, api.ErrRefused):
		status = statusRefused
	case errors.Is(err, api.ErrNoLink), errors.Is(err, api.ErrSilent), errors.Is(err, api.ErrNodeAway):
	case errors.Is(err, api.ErrUnreachable) && a.instance.Exists():
		message += fmt.Sprintf("; if the instance in %s is stopped, `tessel up` starts it", a.instance.Folder)
	case errors.Is(err, api.ErrUnreachable):
		message = fmt.Sprintf("there is no instance in %s; `tessel up` starts one", a.instance.Folder)
	}
	if own, hasOwn := errors.AsType[statusError](err); hasOwn {
		status = own.status
	}
	a.complain(message)
	return status
}

// Commands gives them all, for their documentation.
func Commands() *cobra.Command { return (&app{}).rootCommand() }

// complain is safe for any text.
func (a *app) complain(message string) {
	lines := strings.Split(strings.ReplaceAll(message, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = job.Printable(line)
	}
	fmt.Fprintln(os.Stderr, a.name+":", strings.Join(lines, "\n"))
}

// say is for messages. Data goes to standard output.
func say(format string, values ...any) {
	render.NewScreen(os.Stderr).Paragraph("", job.Printable(fmt.Sprintf(format, values...)))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// commandsFor makes only the one that is called, if it is one that scripts call thousands of times.
func (a *app) commandsFor(args []string) *cobra.Command {
	frequent := map[string]func() *cobra.Command{"submit": a.submitCommand, "qsub": a.qsubCommand}
	if len(args) == 0 || frequent[args[0]] == nil {
		return a.rootCommand()
	}
	root := a.bareRoot()
	root.AddCommand(frequent[args[0]]())
	return root
}

func (a *app) bareRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "tessel",
		Short: "Share the GPUs of one machine, or a few, from the terminal",
		Example: `  tessel demo                        # see it work, on simulated GPUs
  sudo tessel up                     # serve this machine's GPUs
  tessel submit -g 1 python train.py`,
		SilenceErrors: true, SilenceUsage: true,
	}
	a.does(root, interruptible(func(ctx context.Context, _ []string) error {
		if !canTakeOverTerminal() || !a.instance.Exists() {
			return root.Help()
		}
		return runTop(ctx, a.topOptions(false))
	}))
	tidyHelp(root)
	root.PersistentFlags().StringVar(&a.folder, "dir", "", "use the self-contained instance in this `folder` (or set "+instance.Variable+")")
	return root
}

func (a *app) rootCommand() *cobra.Command {
	root := a.bareRoot()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run jobs:", append([]*cobra.Command{a.submitCommand(), a.runCommand(), a.execCommand(), a.parseCommand(), a.waitCommand()}, a.controlCommands()...)},
		{"Look:", []*cobra.Command{
			a.topCommand(), a.queueCommand(), a.showCommand(), a.whyCommand(), a.statusCommand(), a.logsCommand(), a.eventsCommand(), a.nodesCommand(), a.reportCommand(),
		}},
		{"Order the queue:", []*cobra.Command{
			a.priorityCommand(), a.moveCommand(), a.sharesCommand(), a.policyCommand(), a.changesCommand(), a.undoCommand(),
		}},
		{"Operate:", []*cobra.Command{
			a.upCommand(), a.downCommand(), a.drainCommand(), a.resumeCommand(), a.reserveCommand(), a.configCommand(), a.reloadCommand(),
			a.doctorCommand(), a.selfTestCommand(), a.backupCommand(), a.storeCommand(), a.controllerCommand(), a.shimCommand(), a.versionCommand(),
		}},
		{"Add machines:", []*cobra.Command{a.tokenCommand(), a.joinCommand(), a.machinesCommand(), a.declareDeadCommand(), a.removeCommand()}},
		{"As in PBS:", append(a.pbsCommands(), a.linksCommand())},
		{"Try:", []*cobra.Command{a.demoCommand(), a.simCommand(), a.replayCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

type action func(ctx context.Context, args []string) error

// does gives a command its action, which runs with the instance found.
func (a *app) does(command *cobra.Command, act action) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		a.running = true
		if a.instance, err = instance.Find(a.folder); err != nil {
			return err
		}
		return act(command.Context(), args)
	}
	return command
}

// reads is does for a command that takes --json.
func (a *app) reads(command *cobra.Command, act action) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return a.does(command, act)
}

// tabulates is reads for a command that also takes --wide.
func (a *app) tabulates(command *cobra.Command, act action) *cobra.Command {
	command.Flags().BoolVarP(&a.wide, "wide", "w", false, "cut nothing to fit the screen")
	return a.reads(command, act)
}

// parent groups commands, and refuses a word that is none of them.
func parent(command *cobra.Command, children ...*cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(children...)
	return command
}

// interruptible lets an action clean up after Ctrl-C or SIGTERM. A second one ends the process.
func interruptible(act action) action {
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

func (a *app) client() *api.Client {
	client := api.NewClient(a.instance.Endpoint())
	client.OnRetry = func() { say("The connection was lost; trying again.") }
	client.OnSilence = daemon.TellOfSilence
	return client
}

func (a *app) screen() *render.Screen {
	screen := render.NewScreen(os.Stdout)
	if a.wide {
		screen.Width = 0
	}
	return screen
}
