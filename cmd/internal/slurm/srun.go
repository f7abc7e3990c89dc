package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func srunCommand(a *cli.App) *cobra.Command {
	command := &cobra.Command{
		Use: "srun [options] COMMAND [ARG...]", Short: "Run tasks in a job, as in Slurm",
		Long: `Run tasks in a job, as in Slurm. Outside a job, it makes one that lasts as long
as they do. The exit status is the highest of the tasks'.

  -n TASKS   -N NODES   --ntasks-per-node N   --ntasks-per-gpu N   -w, -x NODES
  -c CPUS    -G GPUS    --gpus-per-task N     --gres gpu:N|none    --mem SIZE
  --exact               hold only the CPUs of its tasks, so that others can run
  --overlap             hold nothing, and wait for no other step
  --gpu-bind none|single:N|per_task:N|map_gpu:LIST|mask_gpu:LIST
  --cpu-bind cores      -m block|cyclic|plane=N     --mpi none|pmi2
  -t TIME   -W SECONDS  end all tasks so long after the first
  --container-image FILE    --container-mounts SRC:DST[:ro],...
  --pty                 one task, on this terminal
  --jobid ID            in this job, which runs already
  -l  label lines       -K  end all tasks when one fails    -Q  be quiet
  -o FILE   -e FILE     with %j, %A, %a, %x, %u, %t, %n and %N; or none
  -i all|none|N         which tasks get the input
  --export LIST         -D FOLDER    --open-mode append

For a new job it also takes sbatch's options, and -I to start at once or not at all.`,
		Example: "  srun --gres=gpu:1 --pty bash\n  srun -N 2 --gpus-per-node 8 torchrun train.py\n  srun --jobid 12 --overlap nvidia-smi",
	}
	asStep := func(ctx context.Context, args []string) error {
		step, err := srun.Parse(args, nil)
		switch {
		case err != nil:
			return badOption(err)
		case step.WantsHelp:
			return command.Help()
		case step.WantsVersion:
			return printVersion(a)
		case step.ListsMPI:
			return a.PrintText("MPI plugin types are...\n\t" + strings.ReplaceAll(srun.MPITypes, " ", "\n\t"))
		}
		return runStep(ctx, a, step.JobID, args)
	}
	return likeSlurm(a, command, func(ctx context.Context, args []string) error {
		if isInsideJob() || os.Getenv("SLURM_JOB_ID") != "" {
			return asStep(ctx, args)
		}
		return withFlags(ctx, a, command, args, func(ctx context.Context, a *cli.App, flags *slurm.Flags) error {
			if flags.JobID() != "" || slices.Contains(flags.StepFlags, "--mpi=list") {
				return asStep(ctx, args)
			}
			return runInNewJob(ctx, a, flags)
		})
	})
}

// runInNewJob has the job's own srun start the tasks. With --pty there is one, and it is the job itself.
func runInNewJob(ctx context.Context, a *cli.App, flags *slurm.Flags) error {
	if len(flags.Operands) == 0 {
		return errors.New("No command given to execute; for a shell, use `srun --pty bash`") //nolint:staticcheck // Slurm's words.
	}
	line := slices.Concat([]string{"srun"}, flags.StepFlags, []string{"--"}, flags.Operands)
	if flags.Quiet {
		line = slices.Insert(line, 1, "--quiet")
	}
	if _, err := srun.Parse(line[1:], nil); err != nil { // Better now than after the wait.
		return badOption(err)
	}
	if flags.Terminal {
		line = flags.Operands
	}
	return runInteractive(ctx, a, flags, line, filepath.Base(flags.Operands[0]), &attach.Run{
		Shell: cli.IsShell(line),
		Announce: func(j *job.View, waited bool) []string {
			if waited {
				return []string{fmt.Sprintf("job %s has been allocated resources", j.ID)}
			}
			return nil
		},
	})
}

// runInteractive makes a job for srun or salloc, and attends it until it ends.
func runInteractive(ctx context.Context, a *cli.App, flags *slurm.Flags, line []string, name string, run *attach.Run) error {
	d, err := interactiveDraft(flags, line, name)
	if err != nil {
		return err
	}
	d.Request.Interactive = true
	if line[0] == "srun" && d.Files.Container.Image != "" { // The tasks go in the container, and not the srun that starts them.
		d.Files.Container, d.Request.NeedsRuntime = job.Container{}, true
	}
	if run.Client, run.Job, err = submitDraft(ctx, a, flags, d); err != nil {
		return failedTo("Unable to allocate resources", err)
	} else if flags.TestOnly {
		return nil
	}
	run.Prefix, run.Quiet, run.Waiting = a.Name+": ", flags.Quiet, fmt.Sprintf("job %s queued and waiting for resources", run.Job)
	defer giveUpAfter(ctx, flags.Patience, run.Client, run.Job)()
	ended, err := run.Attend(ctx)
	switch {
	case err != nil:
		return cli.OwnFailure(err)
	case ended.Last() == nil:
		return fmt.Errorf("Job allocation %s has been revoked: %s", ended.ID, ended.Reason.Text) //nolint:staticcheck // Slurm's words.
	case ended.Reason.Code != job.ReasonExit:
		a.Complain(fmt.Sprintf("job %s ended: %s", ended.ID, ended.Reason.Text))
	}
	if code := ended.Last().Exit.Code; code != nil && *code != 0 {
		return cli.QuietExit(*code)
	}
	return cli.QuietExit(cli.StatusOf(ended))
}

func interactiveDraft(flags *slurm.Flags, line []string, name string) (*submit.Draft, error) {
	d, err := cli.NewDraft(line, true)
	if err != nil {
		return nil, err
	}
	if err := d.ReadUnder(flags); err != nil {
		return nil, badOption(err)
	}
	// Whoever is at the terminal would not expect the command to begin again.
	d.Request.Name, d.Request.NoRerun = cmp.Or(d.Request.Name, name), true
	return d, nil
}

// giveUpAfter cancels a job that still waits after some time, unless that is 0.
func giveUpAfter(ctx context.Context, patience time.Duration, client *api.Client, id job.ID) (stop func() bool) {
	return time.AfterFunc(cmp.Or(patience, job.MaxDuration), func() {
		// If this fails, the job only waits on.
		_, _ = client.Control(ctx, &job.Selector{IDs: []job.ID{id}, States: []job.State{job.Queued, job.Held}}, job.Cancel, 0)
	}).Stop
}
