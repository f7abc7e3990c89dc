package admin

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/doctor"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
)

func doctorCommand(a *cli.App) *cobra.Command {
	var hardwareOnly bool
	command := a.WithJSON(&cobra.Command{
		Use: "doctor", Short: "Check this machine and its link to the controller, and say what to mend", Args: cobra.NoArgs,
		Long: `Check this machine and its link to the controller, and say what to mend.

It works with the daemons down, and disturbs no job. Without root it skips the
trial of the fence. The status is 1 if a check fails.`,
		Example: "  sudo tessel doctor\n  tessel doctor --json",
	}, func(ctx context.Context, _ []string) error {
		if hardwareOnly {
			return render.JSON(os.Stdout, doctor.Hardware(a.Instance))
		}
		findings := doctor.Examine(ctx, a.Instance)
		if !a.JSON {
			a.Screen().Findings(findings...)
		} else if err := render.JSON(os.Stdout, findings); err != nil {
			return err
		}
		if findings.Failed() {
			return cli.QuietExit(cli.StatusFailed)
		}
		return nil
	})
	command.Flags().BoolVar(&hardwareOnly, doctor.HardwareFlag, false, "")
	cli.Hide(command.Flags().Lookup(doctor.HardwareFlag))
	return command
}
