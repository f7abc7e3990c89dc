// Package root puts the commands together, and turns their errors into messages and exit statuses.
package root

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/admin"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/jobs"
	"github.com/tessel-scheduler/tessel/cmd/internal/lsf"
	"github.com/tessel-scheduler/tessel/cmd/internal/pbs"
	"github.com/tessel-scheduler/tessel/cmd/internal/simulate"
	"github.com/tessel-scheduler/tessel/cmd/internal/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Main runs a command line, and gives its exit status.
func Main(program string, args []string) int {
	adoptPOSIXZone()
	a := &cli.App{Name: "tessel"}
	switch link := filepath.Base(program); {
	case isLink(link) || link == dialect.RemoteShell:
		args = append([]string{link}, args...)
	case len(args) > 0 && args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	case len(args) > 0 && commandFor(args[0]) != "":
		a.Complain(fmt.Sprintf("there is no command %q; use `tessel %s`", args[0], commandFor(args[0])))
		return cli.StatusRefused
	}
	root := commandsFor(a, args)
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		addCompletions(a, root)
	}
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if status, quiet := errors.AsType[cli.QuietExit](err); quiet || err == nil {
		return int(status)
	}
	message, status := err.Error(), cli.StatusFailed
	switch {
	case !a.Running:
		message, status = fmt.Sprintf("%s\nSee `%s --help`.", strings.TrimSpace(message), command.CommandPath()), cli.StatusRefused
	case errors.As(err, new(cli.UsageError)) || errors.As(err, new(daemon.ConfigError)) || errors.Is(err, api.ErrRefused):
		status = cli.StatusRefused
	case errors.Is(err, api.ErrNoLink), errors.Is(err, api.ErrSilent), errors.Is(err, api.ErrNodeAway):
	case errors.Is(err, api.ErrUnreachable) && a.Instance.Exists():
		message += fmt.Sprintf("; if the instance in %s is stopped, `tessel up` starts it", a.Instance.Folder)
	case errors.Is(err, api.ErrUnreachable):
		message = fmt.Sprintf("there is no instance in %s; `tessel up` starts one", a.Instance.Folder)
	}
	if own, hasOwn := errors.AsType[cli.StatusError](err); hasOwn {
		status = own.Status
	}
	a.Complain(message)
	return status
}

// Commands gives them all, for their documentation.
func Commands() *cobra.Command { return rootCommand(&cli.App{}) }

// commandsFor makes only the one that is called, if scripts call it thousands of times, or only programs do.
func commandsFor(a *cli.App, args []string) *cobra.Command {
	frequent := map[string]func(*cli.App) *cobra.Command{"submit": jobs.SubmitCommand, "qsub": pbs.QsubCommand, dialect.RemoteShell: jobs.RemoteShellCommand}
	root := bareRoot(a)
	switch name := append(slices.Clip(args), "")[0]; {
	case frequent[name] != nil:
		root.AddCommand(frequent[name](a))
	case slices.Contains(Links()[job.Slurm], name):
		root.AddCommand(slurm.Commands(a)...)
	default:
		return rootCommand(a)
	}
	return root
}

func bareRoot(a *cli.App) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "tessel",
		Short: "Share the GPUs of one machine, or a few, from the terminal",
		Example: `  tessel demo                        # see it work, on simulated GPUs
  sudo tessel up                     # serve this machine's GPUs
  tessel submit -g 1 python train.py`,
		SilenceErrors: true, SilenceUsage: true,
	}
	a.WithAction(root, cli.Interruptible(func(ctx context.Context, _ []string) error {
		if !jobs.CanTakeOverTerminal() || !a.Instance.Exists() {
			return root.Help()
		}
		return jobs.RunTop(ctx, jobs.TopOptions(a, false))
	}))
	tidyHelp(root)
	root.PersistentFlags().StringVar(&a.Folder, "dir", "", "use the self-contained instance in this `folder`\n(or set "+instance.Variable+")")
	return root
}

func rootCommand(a *cli.App) *cobra.Command {
	root := bareRoot(a)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run jobs:", jobs.RunCommands(a)},
		{"Look:", jobs.LookCommands(a)},
		{"Order the queue:", jobs.OrderCommands(a)},
		{"Operate:", admin.OperateCommands(a)},
		{"Add machines:", admin.MachineCommands(a)},
		{"Move from another scheduler:", []*cobra.Command{linksCommand(a), importCommand(a)}},
		{"As in Slurm:", slurm.Commands(a)},
		{"As in PBS:", pbs.Commands(a)},
		{"As in LSF:", lsf.Commands(a)},
		{"Try:", simulate.Commands(a, Commands)},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}
