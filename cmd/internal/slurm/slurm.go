// Package slurm has the commands of Slurm's that a job's script may call.
package slurm

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Command is the whole command line of a link with one of the names of job.SlurmTools.
func Command(a *cli.App, name string) *cobra.Command {
	a.Name = name
	return a.WithAction(&cobra.Command{
		Use: name, DisableFlagParsing: true, SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}, func(ctx context.Context, args []string) error {
		if name == "srun" {
			return runStep(ctx, a, args)
		}
		return scontrol(a, args)
	})
}

func scontrol(a *cli.App, args []string) error {
	if len(args) < 2 || args[0] != "show" || args[1] != "hostnames" && args[1] != "hostname" {
		return cli.Usagef("here it does only `scontrol show hostnames [LIST]`; use `tessel show`, `tessel edit` or `tessel requeue`")
	}
	nodes, err := slurm.HostList(cmp.Or(strings.Join(args[2:], ","), os.Getenv("SLURM_JOB_NODELIST")))
	if err != nil {
		return cli.UsageError{Cause: err}
	}
	return a.PrintText(strings.Join(job.Texts[string](nodes), "\n"))
}
