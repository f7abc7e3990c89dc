package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func sallocCommand(a *cli.App) *cobra.Command {
	return submitting(a, &cobra.Command{
		Use: "salloc [options] [COMMAND [ARG...]]", Short: "Hold resources while a command runs, as in Slurm",
		Long: `Hold resources while a command runs, as in Slurm. COMMAND runs on this machine,
and starts tasks in the job with srun. With none, you get a shell in the job.

` + jobFlagsHelp + `
  -I  start at once or not at all    --no-shell  return once it has started`,
		Example: "  salloc --gres=gpu:1\n  salloc -N 2 --gpus-per-node 4 ./driver.sh",
	}, salloc)
}

func granted(j *job.View, _ bool) []string {
	return []string{fmt.Sprint("Granted job allocation ", j.ID)}
}

// holder is the job's program while the command runs elsewhere. It ends with the status that it is sent.
const holder = `trap '' INT QUIT USR1 USR2; read -r status; exit "${status:-1}"`

func salloc(ctx context.Context, a *cli.App, flags *slurm.Flags) error {
	const name = "interactive" // Lightning goes by it.
	run := &attach.Run{Announce: granted, Shell: true}
	line := []string{cli.UsersShell()}
	var status *job.ExitCode
	switch {
	case flags.NoShell:
		return allocateAndLeave(ctx, a, flags)
	case len(flags.Operands) > 0:
		if _, err := exec.LookPath(flags.Operands[0]); err != nil && !errors.Is(err, exec.ErrDot) {
			return err
		}
		d, err := interactiveDraft(flags, flags.Operands, name)
		if err != nil {
			return err
		}
		line, run.Shell = []string{"/bin/sh", "-c", holder}, false
		run.Beside = func(j *job.View) job.ExitCode {
			status = new(runLocally(a, flags.Operands, cli.CallersEnvironment().With(slices.Concat(job.Texts[string](variablesOf(j)), d.Derived())...)))
			return *status
		}
	}
	err := runInteractive(ctx, a, flags, line, name, run)
	if errors.As(err, new(cli.QuietExit)) && !flags.Quiet {
		a.Complain(fmt.Sprint("Relinquishing job allocation ", run.Job))
	}
	if status != nil && *status != 0 {
		return cli.QuietExit(*status)
	}
	return err
}

func runLocally(a *cli.App, line []string, env job.Environment) job.ExitCode {
	command := exec.Command(line[0], line[1:]...) //nolint:noctx // As in Slurm, it outlasts a job that is cut short.
	command.Env, command.Stdin, command.Stdout, command.Stderr = job.Texts[string](env), os.Stdin, os.Stdout, os.Stderr
	if errors.Is(command.Err, exec.ErrDot) {
		command.Err = nil
	}
	if err := command.Run(); command.ProcessState == nil {
		a.Complain("error: " + err.Error())
		return cli.StatusFailed
	}
	if wait, _ := command.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		return job.ExitCode(cli.StatusSignal + int(wait.Signal()))
	}
	return job.ExitCode(command.ProcessState.ExitCode())
}

// allocateAndLeave makes a job that does nothing until it is cancelled.
func allocateAndLeave(ctx context.Context, a *cli.App, flags *slurm.Flags) error {
	d, err := interactiveDraft(flags, []string{"sleep", "infinity"}, "no-shell")
	if err != nil {
		return err
	}
	d.Files.Stdout = os.DevNull
	client, id, err := submitDraft(ctx, a, flags, d)
	if err != nil || flags.TestOnly {
		return err
	}
	defer giveUpAfter(ctx, flags.Patience, client, id)()
	return cli.Interruptible(func(waiting context.Context, _ []string) error {
		j, err := client.AwaitStart(waiting, id)
		switch {
		case waiting.Err() != nil:
			_, err = client.Control(ctx, &job.Selector{IDs: []job.ID{id}}, job.Cancel, 0)
			return cmp.Or(err, fmt.Errorf("Job allocation %s has been revoked", id)) //nolint:staticcheck // Slurm's words.
		case err != nil:
			return err
		case j.State.Ended():
			return fmt.Errorf("Job allocation %s has been revoked: %s", id, j.Reason.Text) //nolint:staticcheck // Slurm's words.
		case !flags.Quiet:
			a.Complain(granted(j, false)[0])
		}
		return nil
	})(ctx, nil)
}
