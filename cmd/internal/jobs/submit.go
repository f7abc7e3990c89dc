package jobs

import (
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
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// submitter is what submit, run and parse share.
type submitter struct {
	*cli.App
	flags   *submit.Flags
	command *cobra.Command
	key     job.Key
	wait    bool
}

func (s *submitter) addFlags(command *cobra.Command) *cobra.Command {
	s.command, s.flags, command.DisableFlagsInUseLine = command, submit.NewFlags(), true
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.AddFlagSet(s.flags.Set)
	return command
}

// SubmitCommand can be made alone, since scripts call it thousands of times.
func SubmitCommand(a *cli.App) *cobra.Command {
	s := &submitter{App: a}
	command := s.addFlags(a.WithJSON(&cobra.Command{
		Use:   "submit [flags] SCRIPT [ARG...] | submit [flags] -- COMMAND...",
		Short: "Queue a script or a command, and print its id",
		Long: `Queue a script or a command, and print the job's id.

Put Tessel's flags before SCRIPT. They override the script's #TESSEL, #PBS,
#SBATCH, #BSUB or #$ lines. The script is copied when you submit it. Give - as
SCRIPT to read the script from standard input.

COMMAND runs without a shell; for pipes or variables, use sh -c '...'.
The job runs in the current folder, with your current environment.

GPUs, CPUs and memory are counted per node. If you leave out an amount, such as
--mem or --time, the job is never capped or killed for that amount.

A shard is a share of one GPU. It has a GPU memory quota, and a job that exceeds
the quota is stopped. A shard's compute is not capped: the jobs on the GPU take
turns.`,
		Example: `  tessel submit -g 1 python train.py
  tessel submit -g 4 --model a100 -c 16 --mem 64G -t 8h job.sh
  tessel submit --gpu-mem 10G python eval.py
  tessel submit -g 2 --array 1-240 --chunk 10 -- render -s {index} -e {end}
  tessel submit -g 1 --snapshot --grid lr=0.1,0.01 -- python train.py --lr {lr}
  tessel submit -g 1 --each-line commands.txt
  tessel submit -g 8 --preemptible --signal USR1@90s job.sh
  tessel submit -g 2 --dry-run -- true`,
	}, s.submit))
	command.Flags().BoolVar(&a.DryRun, "dry-run", false, "say where and when the job would start, and\nsubmit nothing")
	command.Flags().BoolVar(&s.wait, "wait", false, "wait for the job, and exit with its status")
	command.Flags().Var(cli.FlagValue(&s.key, cli.AsIs[job.Key]), "key", "submitting twice with the same `key` makes\nonly one job, so a retry is safe")
	return command
}

func (s *submitter) draft(args []string) (*submit.Draft, error) {
	isCommand := s.command.ArgsLenAtDash() == 0
	if s.flags.Given("preemptible") && !isCommand && len(args) > 0 && (args[0] == "now" || args[0] == "between") {
		return nil, cli.Usagef("--preemptible needs an equals sign before its value; write --preemptible=%s", args[0])
	}
	d, err := cli.NewDraft(args, isCommand)
	if err == nil {
		err = d.Read(s.flags, time.Now())
	}
	if err != nil {
		return nil, cli.UsageError{Cause: err}
	}
	return d, nil
}

func (s *submitter) submit(ctx context.Context, args []string) error {
	if len(args) == 0 && !s.DryRun && !s.flags.Given("each-line") {
		return cli.UsageError{Cause: errors.New("there is nothing to run; give a script, or a command after --")}
	}
	d, err := s.draft(args)
	if err != nil {
		return err
	}
	if s.DryRun {
		return s.tryOut(ctx, d)
	}
	submission, err := cli.SubmissionOf(d, script.ExportAll)
	if err != nil {
		return cli.UsageError{Cause: err}
	}
	submission.Key = s.key
	if !d.Request.Begin.IsZero() {
		submission.KeyTerms = append(submission.KeyTerms, job.Raw("--begin "+s.flags.BeginAsTyped))
	}
	return s.send(ctx, submission, d.Block, func() { s.pointOut(d, args) })
}

// send prints the new job's id, and then what else there is to say.
func (s *submitter) send(ctx context.Context, submission *api.Submission, blocks bool, say func()) error {
	client := s.Client()
	id, err := s.Submit(ctx, client, submission)
	if err != nil {
		return err
	}
	if s.JSON {
		err = render.JSONLine(os.Stdout, struct {
			ID job.ID `json:"id"`
		}{id})
	} else {
		_, err = fmt.Println(id)
	}
	say()
	if (blocks || s.wait) && err == nil {
		return block(ctx, client, id)
	}
	return err
}

// block waits for a job, and ends with its status.
func block(ctx context.Context, client *api.Client, id job.ID) error {
	ended, err := client.Wait(ctx, []job.ID{id})
	if err != nil {
		return err
	}
	if j := ended[0]; j.State != job.Succeeded && j.Reason.Code != job.ReasonExit {
		return cli.StatusError{Cause: fmt.Errorf("job %s ended: %s", id, j.Reason.Text), Status: cli.StatusOf(j)}
	}
	return cli.QuietExit(cli.StatusOf(ended[0]))
}

func (s *submitter) tryOut(ctx context.Context, d *submit.Draft) error {
	if err := cmp.Or(d.CheckMet(), cli.ReadSweep(d)); err != nil {
		return cli.UsageError{Cause: d.Blame(err)}
	}
	s.Warn(d.Warnings())
	d.Request.NeedsRuntime = d.Files.Container.Image != ""
	explanation, err := s.Client().DryRun(ctx, &d.Request)
	if err != nil {
		return err
	}
	if d.Hold {
		cli.Say("With --hold it would wait for `tessel release`. Released now:")
	}
	return explain(s.App, job.ID{}, &explanation)
}

// pointOut gives the warnings, and on a terminal names the likely mistakes that otherwise show only when the job has run.
func (s *submitter) pointOut(d *submit.Draft, args []string) {
	s.Warn(d.Warnings())
	if !cli.IsTerminal(os.Stderr) {
		return
	}
	resourceFlags := []string{"-g", "--gpus", "--gpu-mem", "--shards", "--mig", "--gres", "--cpus", "--mem", "--time", "--nodes", "--on", "--not-on", "--array", "--grid", "--snapshot", "--after", "--preemptible"}
	if len(d.Program.Script) > 0 {
		resourceFlags = append(resourceFlags, "-c", "-t")
	}
	for _, arg := range args[min(1, len(args)):] {
		if name, _, _ := strings.Cut(arg, "="); s.command.ArgsLenAtDash() != 0 && slices.Contains(resourceFlags, name) {
			cli.Say("Note: %s came after %s, so it goes to the job. Tessel's own flags come before it.", name, args[0])
			break
		}
	}
	if array := d.Request.Array; s.flags.Given("array") && len(array.Ranges) == 1 && array.Ranges[0].First == array.Ranges[0].Last && array.Ranges[0].First > 1 {
		cli.Say("Note: --array %d is one member, with that index. For that many, write --array 1-%[1]d.", array.Ranges[0].First)
	}
	if d.Request.Array.Count() == 0 && slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "{index}") }) {
		cli.Say("Note: {index} stays as it is, since the job has no --array.")
	}
	if harmless := len(slices.DeleteFunc(slices.Clone(d.Ignored), func(n script.Note) bool { return n.Matters })); harmless > 0 {
		cli.Say("Note: the script has %s with no effect here; `tessel parse %s` says why.", job.Count(harmless, "option"), args[0])
	}
	if !s.flags.Given("gpus") && len(d.Own) == 0 && d.Request.Devices() == 0 && !d.Request.Origin.AllGPUs {
		cli.Say("Note: the job asks for no GPUs, so it can use none. Add -g 1, or -g 0 to silence this.")
	}
}

func parseCommand(a *cli.App) *cobra.Command {
	s := &submitter{App: a}
	command := s.addFlags(a.WithJSON(&cobra.Command{
		Use: "parse [flags] SCRIPT", Short: "Show how a script's directives are read, without submitting it", Args: cobra.ExactArgs(1),
		Example: "  tessel parse job.sbatch\n  tessel parse --json -g 2 job.pbs",
	}, func(_ context.Context, args []string) error {
		d, err := s.draft(args)
		if err != nil {
			return err
		}
		if len(d.Program.Script) == 0 {
			return cli.Usagef("%s is a program, and not a script; it has no directives", args[0])
		}
		if err := cmp.Or(cli.ReadSweep(d), d.Request.Check()); err != nil {
			return cli.UsageError{Cause: err}
		}
		if a.JSON {
			return render.JSON(os.Stdout, render.DirectivesOf(d.Directives))
		}
		a.Screen().Directives(d.Directives)
		return nil
	}))
	command.Flags().SetInterspersed(true)
	command.Long = command.Short + ".\n\nYou can add flags of `tessel submit`, which override the script's directives."
	s.flags.Set.VisitAll(cli.Hide)
	return command
}
