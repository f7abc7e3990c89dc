package lsf

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/lsf"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func bsubCommand(a *cli.App) *cobra.Command {
	return likeLSF(a, &cobra.Command{
		Use: "bsub [options] [SCRIPT [ARG...] | COMMAND...]", Short: "Submit a job, as in LSF",
		Long: `Submit a job, as in LSF. With no COMMAND, a script is read from standard input.

  -gpu "num=N[:gmodel=M][:gmem=SIZE][:mig=SLICES]"
  -n SLOTS   -R "span[ptile=N] rusage[mem=SIZE]"   -M SIZE   -x  whole hosts
  -W [H:]M   -q QUEUE   -P PROJECT   -J NAME or "NAME[1-100]%10"   -m HOSTS
  -o FILE    -e FILE    -oo, -eo  without appending                -cwd FOLDER
  -w "done(ID) && ended(NAME)"       -b TIME   -env LIST           -H  hold it
  -K  wait, and exit with the job's status     -I, -Is  on this terminal`,
		Example: "  bsub < job.lsf\n  bsub -gpu num=1 -o %J.out python train.py\n  bsub -Is -gpu num=1 bash",
	}, func(ctx context.Context, args []string) error { return bsub(ctx, a, args) })
}

// shellLine gives the words to a shell, as LSF does. Of several, one with a space stays one word.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \t\n")) {
			quoted[i], _ = syntax.Quote(word, syntax.LangBash) // It fails only on a NUL, which no argument has.
		}
	}
	return strings.Join(quoted, " ")
}

func draftOf(flags *lsf.Flags) (d *submit.Draft, err error) {
	words := flags.Operands
	switch {
	case len(words) == 0:
		d, err = cli.NewDraft([]string{"-"}, false)
	case isFile(words[0]):
		d, err = cli.NewDraft(words, false)
	case flags.Interactive && cli.IsShell(words):
		d, err = cli.NewDraft(words, true)
	default:
		d, err = cli.NewDraft([]string{"bash", "-c", shellLine(words)}, true)
	}
	if err != nil {
		return nil, err
	}
	if err := d.ReadUnder(flags); err != nil {
		return nil, err
	}
	// A name is public, so it has only the command's first word.
	if first := strings.Fields(strings.Join(words, " ")); d.Request.Name == "" && len(first) > 0 && !submit.IsAssignment(first[0]) {
		d.Request.Name = fmt.Sprintf("%.100s", job.Printable(filepath.Base(first[0])))
	}
	d.Request.Interactive = flags.Interactive
	return d, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func submitJob(ctx context.Context, a *cli.App, client *api.Client, args []string) (*submit.Draft, job.ID, error) {
	flags, err := lsf.ReadFlags(args, time.Now())
	if err != nil {
		return nil, job.ID{}, err
	}
	d, err := draftOf(flags)
	if err != nil {
		return nil, job.ID{}, err
	}
	submission, err := cli.SubmissionOf(d, script.ExportAll)
	if err != nil {
		return nil, job.ID{}, err
	}
	a.Warn(d.Warnings())
	id, err := a.Submit(ctx, client, submission)
	return d, id, err
}

func bsub(ctx context.Context, a *cli.App, args []string) error {
	client := a.Client()
	d, id, err := submitJob(ctx, a, client, args)
	if err != nil {
		return fmt.Errorf("%w. Job not submitted", err)
	}
	queue := d.Request.Queue
	if stored, err := client.Job(ctx, id); err == nil { // The id must be printed, whatever else fails.
		queue = stored.Request.Queue
	}
	kind := "queue"
	if d.Request.Queue == "" {
		kind = "default queue"
	}
	if _, err := fmt.Printf("Job <%s> is submitted to %s <%s>.\n", id, kind, job.Printable(queue)); err != nil || !d.Block && !d.Request.Interactive {
		return err
	}
	fmt.Fprintln(os.Stderr, "<<Waiting for dispatch ...>>")
	if d.Request.Interactive {
		return cli.FollowInteractive(ctx, &attach.Run{
			Client: client, Job: id, Shell: cli.IsShell(job.Texts[string](d.Program.Args)),
			Announce: func(j *job.View, _ bool) []string {
				return []string{fmt.Sprintf("<<Starting on %s>>", j.Last().Parts[0].Node)}
			},
		})
	}
	ended, err := client.Wait(ctx, []job.ID{id})
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "<<Job is finished>>")
	return cli.QuietExit(cli.StatusOf(ended[0]))
}
