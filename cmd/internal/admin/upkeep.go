package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/configs"
)

func configPath(a *cli.App) (string, error) {
	setup, err := daemon.LoadSetup(a.Instance)
	return cmp.Or(setup.Config, a.Instance.DefaultConfig), err
}

func configCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{Use: "config", Short: "Find, show or check the configuration",
		Example: "  tessel config check"},
		a.WithJSON(&cobra.Command{Use: "path", Short: "Print the configuration file's path, even if there is no file yet",
			Example: "  sudoedit $(tessel config path)", Args: cobra.NoArgs},
			func(context.Context, []string) error {
				path, err := configPath(a)
				if err != nil {
					return err
				}
				return a.PrintText(path)
			}),
		configShowCommand(a),
		a.WithJSON(&cobra.Command{Use: "check [FILE]", Short: "Check a configuration, by default the instance's",
			Example: "  tessel config check new.toml", Args: cobra.MaximumNArgs(1)},
			func(_ context.Context, args []string) error {
				path, err := configPath(a)
				if len(args) > 0 {
					path, err = args[0], nil
				} else if _, statErr := os.Stat(path); os.IsNotExist(statErr) && path == a.Instance.DefaultConfig {
					cli.Say("There is no %s, so the defaults apply.", path)
					return cmp.Or(err, printChecked(a, nil, nil))
				}
				var config configs.Config
				if err == nil {
					config, err = configs.Load(path)
				}
				if err != nil {
					return cli.UsageError{Cause: err}
				}
				cli.Say("%s is valid.", path)
				return printChecked(a, &path, daemon.Warnings(&config))
			}),
	)
}

// printChecked takes no path where the defaults apply.
func printChecked(a *cli.App, path *string, warnings []string) error {
	if a.JSON {
		return render.JSON(os.Stdout, struct {
			Path     *string  `json:"path"`
			Warnings []string `json:"warnings"`
		}{path, append([]string{}, warnings...)})
	}
	for _, warning := range warnings {
		cli.Say("%s", warning)
	}
	return nil
}

func reloadCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{Use: "reload", Short: "Reload the configuration file; an invalid file changes nothing",
		Example: "  tessel config check && sudo tessel reload", Args: cobra.NoArgs},
		func(ctx context.Context, _ []string) error {
			notes, err := a.Client().Reload(ctx)
			if err == nil {
				cli.Say("The new configuration is in use.")
			}
			for _, note := range notes {
				cli.Say("%s", note)
			}
			return err
		})
}

func versionCommand(a *cli.App) *cobra.Command {
	return a.WithJSON(&cobra.Command{Use: "version", Short: "Print the version",
		Example: "  tessel version", Args: cobra.NoArgs}, func(context.Context, []string) error {
		version := "(devel)"
		if info, ok := debug.ReadBuildInfo(); ok {
			version = cmp.Or(info.Main.Version, version)
		}
		return a.PrintText(version)
	})
}

func backupCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{Use: "backup FILE", Short: "Copy the database to a new file, while jobs run",
		Example: "  sudo tessel backup tessel-$(date -I).db", Args: cobra.ExactArgs(1)},
		func(ctx context.Context, args []string) error {
			switch err := daemon.Backup(ctx, a.Instance, args[0]); {
			case errors.Is(err, fs.ErrExist):
				return cli.Usagef("%s exists; name a new file", args[0])
			case errors.Is(err, fs.ErrPermission):
				return fmt.Errorf("%w; only the instance's owner may make a backup, so try sudo", err)
			case err != nil:
				return err
			}
			if err := store.StampBackup(ctx, args[0], time.Now()); err != nil {
				return err
			}
			cli.Say("Wrote %s. It holds the scripts and environments of jobs, and the cluster's key, so keep it private.", args[0])
			return nil
		})
}
