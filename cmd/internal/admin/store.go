package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
)

func storeCommand(a *cli.App) *cobra.Command {
	const example = "  sudo tessel store move postgres://tessel@db.example.org/tessel"
	return cli.Group(&cobra.Command{Use: "store", Short: "Move the database to PostgreSQL", Example: example},
		a.WithAction(&cobra.Command{Use: "move URL", Short: "Copy all data from SQLite into an empty PostgreSQL database",
			Long: `Copy the whole instance from SQLite into an empty PostgreSQL database. Either
everything is copied or nothing is. Stop the controller first, with
"sudo tessel down --controller".

Other users can read a command line, so leave the password out of URL. Give it
in PGPASSWORD, or in a passfile that the controller can read.`,
			Example: example, Args: cobra.ExactArgs(1)},
			func(ctx context.Context, args []string) error { return moveStore(ctx, a, args[0]) }),
	)
}

func moveStore(ctx context.Context, a *cli.App, url string) error {
	file := a.Instance.Database()
	switch _, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no %s, so nothing needs moving; set url under [store] in the configuration", file)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; only the instance's owner may move the database, so try sudo", err)
	}
	config, err := configPath(a)
	if err != nil {
		return err
	}
	if err := daemon.MoveStore(ctx, a.Instance, url); err != nil {
		return err
	}
	cli.Say("Moved. %s is as it was, and will not be served again.", file)
	cli.Say("Before you start the controller, put that URL in %s:", config)
	cli.Say("[store]")
	cli.Say(`url = "postgres://..."`)
	return nil
}
