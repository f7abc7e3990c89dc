package pbs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
)

func linksCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{
		Use: "links DIR", Short: "Make qsub, qstat and the other PBS commands in a folder", Args: cobra.ExactArgs(1),
		Example: "  tessel links ~/bin\n  sudo tessel links /usr/local/bin",
	}, func(_ context.Context, args []string) error {
		self, err := os.Executable()
		if err = errors.Join(err, os.MkdirAll(args[0], 0o755)); err != nil {
			return err
		}
		for _, name := range Names() {
			path := filepath.Join(args[0], name)
			target, _ := os.Readlink(path)
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && target != self && filepath.Base(target) != "tessel" {
				return cli.Usagef("%s is there already, and is not Tessel's; move it away, or name a folder that comes earlier in PATH", path)
			}
		}
		for _, name := range Names() {
			path := filepath.Join(args[0], name)
			_ = os.Remove(path) // If it stays, making the link says why.
			if err := os.Symlink(self, path); err != nil {
				return fmt.Errorf("%w; name a folder that you can write to, or use sudo", err)
			}
		}
		if folder, _ := filepath.Abs(args[0]); cli.IsTerminal(os.Stderr) && !slices.Contains(filepath.SplitList(os.Getenv("PATH")), folder) {
			cli.Say("Made them. Put %s in your PATH to use them.", folder)
		}
		return nil
	})
}
