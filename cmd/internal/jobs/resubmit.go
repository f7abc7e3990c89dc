package jobs

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/enforce/snapshot"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func resubmitCommand(a *cli.App) *cobra.Command {
	s := &submitter{App: a}
	var id job.ID
	command := s.addFlags(a.WithJSON(&cobra.Command{
		Use: "resubmit ID [flags]", Short: "Submit one of your jobs again, and print the new id", Args: cli.OneID(&id),
		Long: `Submit one of your jobs again, and print the new id.

The new job has the same script, command, environment, folder and snapshot as
the old job, but none of its dependencies. Add flags of "tessel submit" to
change what the job asks for. To repeat only some members of a sweep, name them
with --array. To run your code as it is now, add --snapshot.`,
		Example: "  tessel resubmit 12\n  tessel resubmit 12 --mem 64G\n  tessel resubmit 14_3   # only that member",
	}, func(ctx context.Context, _ []string) error {
		submission, err := a.Client().Submitted(ctx, id)
		caller, callerErr := cli.Caller()
		if err := cmp.Or(err, callerErr); err != nil {
			return err
		}
		wantsSnapshot, err := submit.Again(submission, s.flags, caller)
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		if wantsSnapshot || submission.Files.Snapshot.Root == "" {
			submission.Files.Git = snapshot.Describe(string(submission.Files.Folder))
		}
		if wantsSnapshot {
			if err := cli.TakeSnapshot(submission); err != nil {
				return cli.UsageError{Cause: err}
			}
		}
		return s.send(ctx, submission, false, func() {
			if hasChanged(&submission.Files) {
				cli.Say("Note: %s has changed since job %s was submitted, and the new job runs the old copy.", submission.Files.Source, id)
			}
		})
	}))
	command.Flags().SetInterspersed(true)
	command.Flags().BoolVar(&s.wait, "wait", false, "wait for the job, and exit with its status")
	for _, name := range []string{"grid", "each-line", "chdir"} {
		cli.Hide(command.Flags().Lookup(name))
	}
	return command
}
