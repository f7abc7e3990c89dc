// Package jobs has the commands with which users run, watch and order jobs.
package jobs

import (
	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
)

// RunCommands start jobs and act on them.
func RunCommands(a *cli.App) []*cobra.Command {
	return append([]*cobra.Command{
		SubmitCommand(a), resubmitCommand(a), runCommand(a), execCommand(a), forwardCommand(a), parseCommand(a), waitCommand(a),
	}, controlCommands(a)...)
}

// LookCommands change nothing.
func LookCommands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		topCommand(a), queueCommand(a), showCommand(a), whyCommand(a), statusCommand(a), logsCommand(a), eventsCommand(a),
		nodesCommand(a), reportCommand(a), limitsCommand(a), licensesCommand(a),
	}
}

// OrderCommands show and change the order of the queue.
func OrderCommands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		priorityCommand(a), moveCommand(a), sharesCommand(a), policyCommand(a), changesCommand(a), undoCommand(a),
	}
}
