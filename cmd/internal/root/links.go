package root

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
	"github.com/tessel-scheduler/tessel/scheduler/dialect/lsf"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Links gives the names that a link to this program may have, for each scheduler.
func Links() map[job.Dialect][]string {
	return map[job.Dialect][]string{job.PBS: pbs.Dialect.Commands, job.Slurm: slurm.Dialect.Commands, job.LSF: lsf.Dialect.Commands}
}

func isLink(name string) bool {
	for _, names := range Links() {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}

func linksCommand(a *cli.App) *cobra.Command {
	var ofSlurm, ofLSF bool
	command := a.WithAction(&cobra.Command{
		Use: "links [--slurm] [--lsf] DIR", Short: "Create links such as qsub, sbatch or bsub in a folder", Args: cobra.ExactArgs(1),
		Example: "  tessel links ~/bin\n  sudo tessel links --slurm /usr/local/bin",
	}, func(_ context.Context, args []string) error {
		var names []string
		for dialect, wanted := range map[job.Dialect]bool{job.PBS: !ofSlurm && !ofLSF, job.Slurm: ofSlurm, job.LSF: ofLSF} {
			if wanted {
				names = append(names, Links()[dialect]...)
			}
		}
		self, err := os.Executable()
		if err = errors.Join(err, os.MkdirAll(args[0], 0o755)); err != nil {
			return err
		}
		for _, name := range names {
			path := filepath.Join(args[0], name)
			target, _ := os.Readlink(path)
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && target != self && filepath.Base(target) != "tessel" {
				return cli.Usagef("%s is there already, and is not Tessel's; move it away, or name a folder that comes earlier in PATH", path)
			}
		}
		for _, name := range names {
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
	command.Flags().BoolVar(&ofSlurm, "slurm", false, "make sbatch, squeue, srun and the rest of Slurm's")
	command.Flags().BoolVar(&ofLSF, "lsf", false, "make bsub, bjobs, bkill, bacct and blaunch")
	return command
}
