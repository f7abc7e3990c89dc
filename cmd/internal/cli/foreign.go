package cli

import (
	"context"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Foreign makes another scheduler's command, which reads its own options. Only a leading --dir is taken from them.
func (a *App) Foreign(command *cobra.Command, act Action) *cobra.Command {
	command.DisableFlagParsing, command.DisableFlagsInUseLine = true, true
	command.Flags().Bool("help", false, "show this")
	run := a.WithAction(command, act).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		a.Name = command.Name()
		if len(args) > 1 && args[0] == "--dir" {
			a.Folder, args = args[1], args[2:]
		} else if len(args) > 0 && strings.HasPrefix(args[0], "--dir=") {
			a.Folder, args = strings.TrimPrefix(args[0], "--dir="), args[1:]
		}
		return run(command, args)
	}
	return command
}

// NamedJobs reads ids, among which may be spans of an array's members.
func (a *App) NamedJobs(ctx context.Context, args []string) (ids []job.ID, err error) {
	for _, arg := range args {
		some, err := a.named(ctx, arg)
		if err != nil {
			return nil, err
		}
		ids = append(ids, some...)
	}
	return ids, nil
}

func (a *App) named(ctx context.Context, arg string) ([]job.ID, error) {
	span, err := job.ParseSpan(arg)
	if err != nil {
		return nil, UsageError{Cause: err}
	}
	if span == nil {
		return ParseIDs([]string{arg})
	}
	array, err := a.Client().Job(ctx, span.Array)
	if err != nil {
		return nil, err
	}
	ids, err := span.Members(&array.Job)
	if err != nil {
		return nil, UsageError{Cause: err}
	}
	return ids, nil
}

// ControlInParts is Control for any number of ids.
func ControlInParts(ctx context.Context, client *api.Client, selector job.Selector, action job.Action, signal job.Signal) (all []job.Outcome, err error) {
	const mostIDs = 10_000
	for part := range slices.Chunk(selector.IDs, mostIDs) {
		selector.IDs = part
		outcomes, err := client.Control(ctx, &selector, action, signal)
		if all = append(all, outcomes...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// UserOrUID gives a user's uid if this machine knows the name, since the controller finds old jobs by that far sooner.
func UserOrUID(name string) string {
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return name
	}
	if known, err := user.Lookup(name); err == nil {
		return known.Uid
	}
	return name
}
