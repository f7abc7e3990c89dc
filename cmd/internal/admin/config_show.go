package admin

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func configShowCommand(a *cli.App) *cobra.Command {
	return a.WithJSON(&cobra.Command{
		Use: "show", Short: "Print the settings in effect, as TOML, with secrets hidden", Args: cobra.NoArgs,
		Long: `Print the settings in effect, as TOML, with secrets hidden.

The output starts from the defaults, adds this machine's configuration file as
it is now, and then the changes made by "tessel up --listen" and
"tessel policy set". After you edit the file, run "sudo tessel reload" to make
the daemons use it.`,
		Example: "  tessel config show\n  tessel config show --json",
	}, func(ctx context.Context, _ []string) error {
		setup, err := daemon.LoadSetup(a.Instance)
		if err != nil {
			return err
		}
		path, _ := configPath(a) // It reads the same setup.
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && setup.Config == "" {
			path = ""
		} else if _, err := configs.Load(path); err != nil {
			return cli.UsageError{Cause: err}
		}
		settings, err := configs.Effective(path, setup.Listen, overrides(ctx, a))
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(os.Stdout, settings)
		}
		encoder := toml.NewEncoder(os.Stdout)
		encoder.Indent = ""
		return encoder.Encode(settings)
	})
}

// overrides asks the controller what policy set has changed.
func overrides(ctx context.Context, a *cli.App) policy.Overrides {
	if a.Instance.Joined() {
		cli.Say("This is only this machine's file. The controller schedules by its own.")
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	settings, err := a.Client().Settings(ctx)
	if err != nil && a.Instance.Exists() {
		cli.Say("The controller does not answer, so this lacks what `tessel policy set` has changed.")
	}
	overrides := policy.Overrides{}
	for _, setting := range settings {
		if setting.Configured != "" {
			overrides[setting.Key] = setting.Value
		}
	}
	return overrides
}
