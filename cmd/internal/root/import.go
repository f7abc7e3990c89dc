package root

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/slurmconf"
)

func importCommand(a *cli.App) *cobra.Command {
	fromSlurm := a.WithJSON(&cobra.Command{
		Use: "slurm SLURM_CONF", Short: "Print a tessel.toml for a slurm.conf, and list what it leaves out", Args: cobra.ExactArgs(1),
		Long: `Print a tessel.toml for a slurm.conf, and list what it leaves out.

The files that slurm.conf includes are read too, as is the gres.conf beside it.
Each partition becomes a queue with the same nodes, time limits, allowed groups,
priority tier and preemption.`,
		Example: "  tessel import slurm /etc/slurm/slurm.conf > tessel.toml",
	}, func(_ context.Context, args []string) error {
		cluster, err := slurmconf.Load(args[0])
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		translation, err := cluster.Translate()
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		return printTranslation(translation, a.JSON)
	})
	return cli.Group(&cobra.Command{Use: "import", Short: "Translate another scheduler's configuration"}, fromSlurm)
}

func printTranslation(translation *slurmconf.Translation, asJSON bool) error {
	text, err := translation.TOML()
	if err != nil {
		return err
	}
	if asJSON {
		return render.JSON(os.Stdout, render.ImportOf(text, translation))
	}
	if _, err := fmt.Print(text); err != nil || cli.IsTerminal(os.Stdout) || len(translation.Untranslated) == 0 {
		return err
	}
	cli.Say("%s could not be translated. The end of the file lists them too.", job.Count(len(translation.Untranslated), "setting"))
	for _, omission := range translation.Untranslated {
		fmt.Fprintln(os.Stderr, " ", omission)
	}
	return nil
}
