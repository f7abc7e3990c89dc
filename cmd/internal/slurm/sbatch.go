package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// jobFlagsHelp is for all three commands that make a job.
const jobFlagsHelp = `  -G, --gpus, --gpus-per-node, --gpus-per-task [MODEL:]N
  --gres gpu[:MODEL]:N, gpu:PROFILE:1 for a MIG instance, shard:N or mps:PERCENT
  -N NODES   -n TASKS   --ntasks-per-node N   -c CPUS   --mem SIZE   --exclusive
  -t TIME    -p PARTITION   -A ACCOUNT   -q QOS   -J NAME   --comment TEXT
  -w NODES   -x NODES       -C MODEL     -D FOLDER          -b TIME
  -d afterok:ID,...         --signal USR1@90    --nice=N    --export LIST`

// submitting is likeSlurm for those three.
func submitting(a *cli.App, command *cobra.Command, act func(context.Context, *cli.App, *slurm.Flags) error) *cobra.Command {
	return likeSlurm(a, command, func(ctx context.Context, args []string) error { return withFlags(ctx, a, command, args, act) })
}

func withFlags(ctx context.Context, a *cli.App, command *cobra.Command, args []string, act func(context.Context, *cli.App, *slurm.Flags) error) error {
	flags, err := slurm.ReadFlags(slurm.Submitter(command.Name()), args, cli.CallersEnvironment(), time.Now())
	switch {
	case err != nil:
		return badOption(err)
	case flags.WantsHelp:
		return command.Help()
	case flags.WantsVersion:
		return printVersion(a)
	}
	return act(ctx, a, flags)
}

func badOption(err error) error { return cli.StatusError{Cause: err, Status: statusBadOption} }

func sbatchCommand(a *cli.App) *cobra.Command {
	return submitting(a, &cobra.Command{
		Use: "sbatch [options] [SCRIPT [ARG...]]", Short: "Submit a job, as in Slurm",
		Long: `Submit a job, as in Slurm. With no SCRIPT it is read from standard input.
Options outrank SBATCH_ variables, and those outrank #SBATCH lines.

` + jobFlagsHelp + `
  -o FILE    -e FILE        -a INDICES   -H  hold it   --no-requeue
  --wrap COMMAND            -W  wait, and exit with the job's status
  --parsable  print only the id          --test-only  say when it would start`,
		Example: "  sbatch --gres=gpu:2 -t 4:00:00 train.sh\n  sbatch -a 1-100%10 --wrap 'python sweep.py $SLURM_ARRAY_TASK_ID'",
	}, sbatch)
}

func batchDraft(flags *slurm.Flags) (d *submit.Draft, err error) {
	name := ""
	switch {
	case flags.Wrap != nil && len(flags.Operands) > 0:
		return nil, errors.New("Script arguments not permitted with --wrap option; put them in its quotes") //nolint:staticcheck // Slurm's words.
	case flags.Wrap != nil:
		name = "wrap"
		d, err = cli.NewDraft([]string{name}, true)
		d.Program.Script = []byte("#!/bin/sh\n" + *flags.Wrap + "\n")
	case len(flags.Operands) == 0 || flags.Operands[0] == "/dev/stdin":
		name = "sbatch"
		d, err = cli.NewDraft(append([]string{"-"}, flags.Operands[min(len(flags.Operands), 1):]...), false)
	default:
		if _, err := os.Stat(flags.Operands[0]); err != nil {
			return nil, fmt.Errorf("Unable to open file %s: %w", flags.Operands[0], errors.Unwrap(err)) //nolint:staticcheck // Slurm's words.
		}
		d, err = cli.NewDraft(flags.Operands, false)
	}
	if err != nil {
		return nil, err
	}
	if err := d.ReadUnder(flags); err != nil {
		return nil, badOption(err)
	}
	if !bytes.HasPrefix(d.Program.Script, []byte("#!")) {
		return nil, errors.New("This does not look like a batch script. Begin it with a line such as #!/bin/bash, or use --wrap") //nolint:staticcheck // Slurm's words.
	}
	d.Request.Name = cmp.Or(d.Request.Name, name)
	return d, nil
}

func sbatch(ctx context.Context, a *cli.App, flags *slurm.Flags) error {
	d, err := batchDraft(flags)
	if err != nil {
		return err
	}
	client, id, err := submitDraft(ctx, a, flags, d)
	if err != nil {
		return failedTo("Batch job submission failed", err)
	} else if flags.TestOnly {
		return nil
	}
	switch cluster := job.Printable(flags.Cluster); {
	case flags.Parsable:
		_, err = fmt.Println(strings.TrimSuffix(fmt.Sprint(id, ";", cluster), ";"))
	case flags.Quiet:
	case cluster != "":
		_, err = fmt.Println("Submitted batch job", id, "on cluster", cluster)
	default:
		_, err = fmt.Println("Submitted batch job", id)
	}
	if err != nil || !d.Block {
		return err
	}
	return awaitBatch(ctx, client, id)
}

func failedTo(what string, err error) error { return fmt.Errorf("%s: %w", what, err) }

// submitDraft only says when the job would start, if the flags ask for that.
func submitDraft(ctx context.Context, a *cli.App, flags *slurm.Flags, d *submit.Draft) (client *api.Client, id job.ID, err error) {
	submission, err := cli.SubmissionOf(d, script.ExportAll)
	if err != nil {
		return nil, id, err
	}
	client = a.Client()
	if err := checkConstraint(ctx, client, flags, d); err != nil {
		return nil, id, err
	}
	a.Warn(d.Warnings()) // They come before the id, since some tools take the last word of both streams for that.
	if flags.TestOnly {
		return client, id, tellWhenItWouldStart(ctx, a, client, &d.Request)
	}
	// It is held until its priority is set, so that it cannot start first.
	wasHeld := submission.Hold
	submission.Hold = wasHeld || flags.Nice != 0 && !d.Request.Now
	if id, err = a.Submit(ctx, client, submission); err != nil || flags.Nice == 0 || d.Request.Now {
		return client, id, err
	}
	if err := setNice(ctx, client, id, flags.Nice); err != nil {
		a.Warn([]string{"ignored --nice: " + err.Error()})
	}
	if !wasHeld {
		_, err = client.Control(ctx, &job.Selector{IDs: []job.ID{id}}, job.Release, 0)
	}
	if err != nil {
		err = fmt.Errorf("job %s is stored, but is held until `scontrol release %[1]s`: %w", id, err)
	}
	return client, id, err
}

// checkConstraint refuses a -C that would count for nothing. In a script it only gets a warning, since that may be from another site.
func checkConstraint(ctx context.Context, client *api.Client, flags *slurm.Flags, d *submit.Draft) error {
	constraint := flags.Constraint()
	if constraint.Value == "" {
		return nil
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		for _, gpu := range node.Hardware.GPUs {
			if d.Request.Devices() > 0 && slices.ContainsFunc(d.Request.Origin.Features, gpu.Is) {
				d.Ignored = slices.DeleteFunc(d.Ignored, func(note script.Note) bool { return note.Why == script.AsFeature })
				return nil
			}
		}
	}
	return fmt.Errorf("Invalid feature specification: %.60s; the only features are the models of GPUs, for jobs that ask for some: `sinfo -o %%f` lists them", //nolint:staticcheck // Slurm's words.
		job.Printable(constraint.Text))
}

func tellWhenItWouldStart(ctx context.Context, a *cli.App, client *api.Client, request *job.Request) error {
	trial, err := client.DryRun(ctx, request)
	if err != nil {
		return err
	}
	var nodes []string
	cpus := 0
	for _, part := range trial.Parts {
		nodes, cpus = append(nodes, string(part.Node)), cpus+script.WholeCPUs(&job.Request{CPUs: part.CPUs})
	}
	if trial.ExpectedStart.IsZero() {
		a.Complain("Job would wait for a time that is not known: it " + trial.Reason.Text)
	} else {
		a.Complain(fmt.Sprintf("Job to start at %s using %d processors on nodes %s", slurmout.Moment(trial.ExpectedStart, ""), cpus, slurm.HostRanges(nodes)))
	}
	return nil
}

// awaitBatch ends with the job's own status, for an array the highest, and with 1 for any other failure.
func awaitBatch(ctx context.Context, client *api.Client, id job.ID) error {
	ended, err := client.Wait(ctx, []job.ID{id})
	if err != nil || ended[0].State == job.Succeeded {
		return err
	}
	status := cli.StatusFailed
	err = client.EachJob(ctx, &job.Selector{IDs: []job.ID{id}, Records: true, Ended: true, Detail: job.Detail{Brief: true}}, func(j *job.View) error {
		rows, err := slurmout.NewListing().Rows(j, func(*slurmout.Job) bool { return true })
		for _, row := range rows {
			own, _ := row.Exit()
			status = max(status, own)
		}
		return err
	})
	return cmp.Or(err, error(cli.QuietExit(status)))
}
