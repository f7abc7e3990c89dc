package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/doctor"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
)

func (a *app) doctorCommand() *cobra.Command {
	var hardwareOnly bool
	command := a.reads(&cobra.Command{
		Use: "doctor", Short: "Check this machine and its link to the controller, and say what to mend", Args: cobra.NoArgs,
		Long: `Check this machine and its link to the controller, and say what to mend.

It works with the daemons down, and disturbs no job. Without root it skips the
trial of the fence. The status is 1 if a check fails.`,
		Example: "  sudo tessel doctor\n  tessel doctor --json",
	}, func(ctx context.Context, _ []string) error {
		if hardwareOnly {
			return render.JSON(os.Stdout, doctor.Hardware(a.instance))
		}
		findings := doctor.Examine(ctx, a.instance)
		if !a.json {
			a.screen().Findings(findings...)
		} else if err := render.JSON(os.Stdout, findings); err != nil {
			return err
		}
		if findings.Failed() {
			return quietExit(statusFailed)
		}
		return nil
	})
	command.Flags().BoolVar(&hardwareOnly, doctor.HardwareFlag, false, "")
	hide(command.Flags().Lookup(doctor.HardwareFlag))
	return command
}
