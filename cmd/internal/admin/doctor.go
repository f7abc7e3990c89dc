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
		Use: "doctor", Short: "Check this machine and its link to the controller for problems", Args: cobra.NoArgs,
		Long: `Check this machine and its link to the controller, and say what to fix.

The checks work while the daemons are down, and disturb no job. Without root,
doctor skips the test of the fence, which keeps a job off other jobs' GPUs.
The exit status is 1 if a check fails.`,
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
