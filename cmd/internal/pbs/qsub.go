package pbs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// QsubCommand can be made alone, since scripts call it thousands of times.
func QsubCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "qsub [options] [SCRIPT | -- COMMAND...]", Short: "Submit a job, as in PBS",
		Long: `Submit a job, as in PBS. With no SCRIPT it is read from standard input.

  -l LIST      select=N:ncpus=C:mem=M:ngpus=G, nodes=N:ppn=C:gpus=G, walltime=H:M:S,
               place, host, gpu_model; and Tessel's own: ngpus=0.5, shards, mig,
               gpu_mem, isolation, preemptible, retries, grace, signal, chunk, not_on
  -N NAME      -q QUEUE      -A or -P ACCOUNT      -a [[[[CC]YY]MM]DD]hhmm[.SS]
  -o PATH      -e PATH       -j oe|eo|n            -d FOLDER
  -J or -t INDICES           an array, such as 1-100:2%10
  -v A,B=2     -V            pass these variables, or all
  -W depend=afterok:ID,...   also afterany and afternotok
  -W block=true              wait, and exit with the job's status
  -h           hold it       -z  print no id       -I  a shell, on this terminal
  -S SHELL     -C PREFIX     -F ARGS               -n  whole nodes
  -r n         never run it a second time`,
		Example: "  qsub -l select=1:ncpus=8:ngpus=1 -l walltime=2:00:00 job.sh\n  echo 'python eval.py' | qsub -l gpu_mem=10gb -j oe\n  qsub -I -l ngpus=1",
	}, func(ctx context.Context, args []string) error {
		d, err := qsubDraft(args)
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		submission, err := cli.SubmissionOf(d, script.ExportNone)
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		// Whoever has seen the id may interrupt the wait, so signals are caught before it is printed.
		waiting := ctx
		if d.Block && !d.Interactive {
			caught := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
			if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
				caught = append(caught, syscall.SIGHUP)
			}
			var stop context.CancelFunc
			waiting, stop = signal.NotifyContext(ctx, caught...)
			defer stop()
			context.AfterFunc(waiting, stop)
		}
		// Nextflow takes any word on standard error for a failure, even of a retry that worked. So off a
		// terminal, warnings go to the top of the job's own standard error.
		client := api.NewClient(a.Instance.Endpoint())
		if cli.IsTerminal(os.Stderr) {
			client = a.Client()
			a.Warn(d.Warnings())
		} else {
			submit.AddPreface(&submission.Files, d.Warnings()...)
		}
		id, err := a.Submit(ctx, client, submission)
		if err != nil {
			return err
		}
		name := id.PBS(d.Request.Array.Count() > 0)
		if d.Interactive {
			return qsubInteract(ctx, client, id, d)
		}
		if !d.Silent {
			if _, err := fmt.Println(name); err != nil {
				return err
			}
		}
		if d.Block {
			return qsubBlock(waiting, client, id, name)
		}
		return nil
	})
}

func qsubDraft(args []string) (*submit.Draft, error) {
	flags, err := pbs.ReadFlags(args, time.Now())
	if err != nil {
		return nil, err
	}
	words, fromInput := flags.Operands, len(flags.Operands) == 0 || flags.Operands[0] == "-"
	switch {
	case len(flags.Command) > 0 && len(words) > 0:
		words = append(words, flags.Command...)
	case len(flags.Command) > 0:
		words, fromInput = flags.Command, false
	case len(words) == 0 && flags.Interactive:
		words = []string{cli.UsersShell()}
	case len(words) == 0:
		words = []string{"-"}
	}
	isCommand := len(flags.Operands) == 0 && words[0] != "-"
	if _, err := os.Stat(words[0]); err != nil && !isCommand && words[0] != "-" {
		return nil, fmt.Errorf("script file %s cannot be read: %w", words[0], errors.Unwrap(err))
	}
	d, err := cli.NewDraft(words, isCommand)
	if err != nil {
		return nil, err
	}
	if err := d.ReadUnder(flags); err != nil {
		return nil, err
	}
	if d.Request.Name == "" && fromInput {
		d.Request.Name = "STDIN"
	}
	// Of an interactive job's script, only the directives count.
	d.Request.Interactive = d.Interactive
	if d.Interactive && !isCommand {
		d.Program.Args, d.Program.Script, d.Args = []job.Raw{job.Raw(cli.UsersShell())}, nil, nil
	}
	return d, nil
}

func qsubInteract(ctx context.Context, client *api.Client, id job.ID, d *submit.Draft) error {
	name := id.PBS(false)
	fmt.Fprintf(os.Stderr, "qsub: waiting for job %s to start\n", name)
	err := cli.FollowInteractive(ctx, &attach.Run{
		Client: client, Job: id, Shell: cli.IsShell(job.Texts[string](d.Program.Args)), Prefix: "qsub: ",
		Announce: func(*job.View, bool) []string { return []string{"job " + name + " ready"} },
	})
	if errors.As(err, new(cli.QuietExit)) {
		fmt.Fprintf(os.Stderr, "qsub: job %s completed\n", name)
	}
	return err
}

// qsubBlock deletes the job if it is interrupted, as OpenPBS does.
func qsubBlock(ctx context.Context, client *api.Client, id job.ID, name string) error {
	const deleted = 3
	ended, err := client.Wait(ctx, []job.ID{id})
	if ctx.Err() != nil {
		if _, err := client.Control(context.WithoutCancel(ctx), &job.Selector{IDs: []job.ID{id}}, job.Cancel, 0); err != nil {
			return fmt.Errorf("wait for job %s interrupted, but it could not be deleted: %w", name, err)
		}
		return cli.StatusError{Cause: fmt.Errorf("wait for job %s interrupted, so it is deleted", name), Status: deleted}
	}
	if err != nil {
		return err
	}
	if j := ended[0]; j.State == job.Cancelled && j.Last() == nil {
		return cli.StatusError{Cause: fmt.Errorf("job %s has been deleted: %s", name, j.Reason.Text), Status: deleted}
	}
	return cli.QuietExit(cli.StatusOf(ended[0]))
}
