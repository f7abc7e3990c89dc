package jobs

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func runCommand(a *cli.App) *cobra.Command {
	s := &submitter{App: a}
	command := s.addFlags(a.WithAction(&cobra.Command{
		Use: "run [flags] [-- COMMAND...]", Short: "Run a command or a shell in a job, on this terminal",
		Long: `Run a command or a shell in a job, on this terminal. The flags are those of
"tessel submit".

The job gets a terminal of its own, or pipes if you are not at a terminal. The
job ends if "tessel run" ends.

The exit status is the job's own, except for these:
  124    the job reached its time limit
  125    Tessel itself failed
  128+N  signal N killed the job`,
		Example: "  tessel run -g 1                     # a shell\n  tessel run --gpu-mem 10G -- python eval.py\n  tessel run -g 1 --now -- nvidia-smi",
	}, func(ctx context.Context, args []string) error {
		if s.flags.Given("output") || s.flags.Given("error") {
			return cli.Usagef("the output of `tessel run` comes here; redirect it with > or 2>, or use `tessel submit`")
		}
		if len(args) == 0 {
			args = []string{cli.UsersShell()}
		}
		d, err := s.draft(args)
		if err != nil {
			return err
		}
		d.Request.Interactive = true
		submission, err := cli.SubmissionOf(d, script.ExportAll)
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		s.pointOut(d, args)
		client := api.NewClient(a.Instance.Endpoint())
		client.OnSilence = daemon.TellOfSilence
		id, err := a.Submit(ctx, client, submission)
		if err != nil {
			return cli.OwnFailure(err)
		}
		return cli.FollowInteractive(ctx, &attach.Run{Client: client, Job: id, Shell: cli.IsShell(args), Prefix: "tessel: "})
	}))
	for _, name := range []string{"array", "chunk", "grid", "each-line", "stall", "throttle", "after-each", "each-node", "output", "error"} {
		cli.Hide(command.Flags().Lookup(name))
	}
	return command
}
