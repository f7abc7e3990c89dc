package jobs

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// RemoteShellCommand is what mpirun calls in place of ssh, to start its daemon on another node of the job.
func RemoteShellCommand(a *cli.App) *cobra.Command {
	return a.Foreign(&cobra.Command{Use: dialect.RemoteShell + " HOST COMMAND...", Hidden: true}, func(ctx context.Context, args []string) error {
		for len(args) > 0 && strings.HasPrefix(args[0], "-") { // They are ssh's, such as -x.
			args = args[1:]
		}
		if len(args) < 2 {
			return cli.Usagef("give a node of the job, and a command")
		}
		node, err := cli.EnclosingNode(args[0])
		if err := cmp.Or(cli.CheckInsideJob(), err); err != nil {
			return err
		}
		task := cli.CallersTask(node, []string{"/bin/sh", "-c", strings.Join(args[1:], " ")})
		task.TakesInput = true
		tasks := &attach.Tasks{Target: a.Enclosing(), List: []attach.Task{task}, Failed: func(_ int, _ job.ExitCode, err error) {
			if err != nil {
				a.Complain(err.Error())
			}
		}}
		code, err := tasks.Run(ctx)
		return cmp.Or[error](cli.OwnFailure(err), cli.QuietExit(code))
	})
}
