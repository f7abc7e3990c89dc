// Package pbs has qsub, qstat and PBS's other commands.
package pbs

import (
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/pbsout"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// OpenPBS's exit statuses: the low byte of its error numbers.
const (
	pbsFinished     = 35
	pbsUnknownJob   = 153
	pbsForbidden    = 159
	pbsBadState     = 168
	pbsUnknownQueue = 170
)

// Commands gives them all.
func Commands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		QsubCommand(a), qstatCommand(a), qdelCommand(a), qholdCommand(a), qrlsCommand(a), qalterCommand(a),
		qsigCommand(a), qrerunCommand(a), qmoveCommand(a), pbsnodesCommand(a), pbsdshCommand(a),
	}
}

// likePBS makes a command whose options are single letters, among which -h is not for help.
func likePBS(a *cli.App, command *cobra.Command, act cli.Action) *cobra.Command {
	return a.Foreign(command, func(ctx context.Context, args []string) error {
		switch help := slices.Index(args, "--help"); {
		case help >= 0 && !slices.Contains(args[:help], "--"):
			return command.Help()
		case len(args) > 0 && args[0] == "--version":
			return a.PrintText("pbs_version = " + pbsout.Version)
		}
		return act(ctx, args)
	})
}

func parseIDs(operands []string) ([]job.ID, error) {
	ids, err := pbs.ParseIDs(operands)
	if err != nil {
		return nil, cli.UsageError{Cause: err}
	}
	return ids, nil
}
