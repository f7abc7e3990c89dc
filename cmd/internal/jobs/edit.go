package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

const editHelp = `

If you give job ids, --name and -q set the new name and queue. If you give no
ids, --name and -q are filters, and --set-name and --set-queue set the new name
and queue. Any --after flag replaces all of a job's dependencies. The word none
empties a list, as in --model none.`

// editor is what edit and requeue share.
type editor struct {
	*cli.App
	selector job.Selector
	edit     job.Edit
	flags    *pflag.FlagSet
}

func newEditor(a *cli.App) *editor {
	e := &editor{App: a}
	e.flags = submit.EditFlags(&e.edit.Values)
	return e
}

func (e *editor) addFlags(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.SortFlags = false
	cli.SelectorFlags(command, &e.selector)
	flags.StringVar(&e.edit.Values.Name, "set-name", "", "the new `name`")
	flags.Var(cli.FlagValue(&e.edit.Values.Queue, cli.AsIs[job.QueueName]), "set-queue", "the new `queue`")
	flags.AddFlagSet(e.flags)
	return command
}

func (e *editor) gather(ctx context.Context, args []string) (err error) {
	if e.selector.IDs, err = e.NamedJobs(ctx, args); err != nil {
		return err
	}
	e.gatherChanges(len(args) > 0)
	return nil
}

// gatherChanges takes --name and -q as changes if the jobs are named by id.
func (e *editor) gatherChanges(byID bool) {
	values := &e.edit.Values
	if byID && values.Name == "" {
		values.Name, e.selector.Name = e.selector.Name, ""
	}
	if byID && values.Queue == "" {
		values.Queue, e.selector.Queue = e.selector.Queue, ""
	}
	values.Name = job.Printable(values.Name)
	if values.Name != "" {
		e.edit.Fields = append(e.edit.Fields, job.FieldName)
	}
	if values.Queue != "" {
		e.edit.Fields = append(e.edit.Fields, job.FieldQueue)
	}
	e.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			e.edit.Fields = append(e.edit.Fields, job.Field(flag.Name))
		}
	})
}

func (e *editor) act(ctx context.Context, action job.Action) error {
	outcomes, err := e.Client().Edit(ctx, &e.selector, action, &e.edit)
	if err != nil {
		return err
	}
	if action != job.EditRequest {
		PointOutChangedScripts(ctx, e.App, outcomes)
	}
	return tellOutcomes(e.App, action, 0, outcomes)
}

func editCommand(a *cli.App) *cobra.Command {
	e := newEditor(a)
	return e.addFlags(a.WithAction(&cobra.Command{
		Use: "edit [ID...] [flags]", Short: "Change what jobs ask for, keeping their places in the queue",
		Long: `Change what jobs ask for, using the flags of "tessel submit". Each job keeps its
place in the queue, and the site's rules are applied to it again.

For a running job, only --name, --comment, --notify, --time, --retries and
--no-rerun can change, and only an operator can raise the time limit.` + filterHelp + editHelp,
		Example: "  tessel edit 12 --time 2h -g 2\n  tessel edit 12 -q devel\n  tessel edit --name 'sweep-*' --mem 32G",
	}, func(ctx context.Context, args []string) error {
		if err := e.gather(ctx, args); err != nil {
			return err
		}
		if len(e.edit.Fields) == 0 && (e.selector.Name != "" || e.selector.Queue != "") {
			return cli.Usagef("with no ids, --name and -q only pick jobs; say what to change, such as --set-queue devel")
		}
		return e.act(ctx, job.EditRequest)
	}))
}

func requeueCommand(a *cli.App) *cobra.Command {
	e := newEditor(a)
	var onlyFailed bool
	var frames job.Array
	command := a.WithAction(&cobra.Command{
		Use: "requeue [ID...] [flags]", Short: "Run jobs again under their ids, from the back of the queue",
		Long: `Run jobs again under their ids, from the back of the queue. A running job is
stopped first. New output is appended to the job's output file. Add flags of
"tessel submit" to change what the jobs ask for.` + filterHelp + editHelp,
		Example: "  tessel requeue 12\n  tessel requeue --failed 12 --mem 64G   # only the array's failed members\n  tessel requeue --failed --name 'sweep-*'\n" +
			"  tessel requeue 12 --frames 103,140-145   # only those frames of their chunks",
	}, func(ctx context.Context, args []string) error {
		action := job.Requeue
		if onlyFailed {
			action = job.RequeueFailed
		}
		if byFrame, err := e.requeueFrames(ctx, action, args, frames.Ranges); byFrame || err != nil {
			return err
		}
		if err := e.gather(ctx, args); err != nil {
			return err
		}
		switch {
		case onlyFailed && len(e.selector.IDs) > len(args): // The controller would refuse each member of a span that has not failed.
		case len(args) > 0 || !e.selector.Filtered() || !onlyFailed && !e.selector.WantsEnded():
			return e.act(ctx, action)
		default: // Its own filters see only the jobs that have not ended.
			e.selector.Ended, e.selector.Mine, e.selector.Members = true, e.selector.User == "", !onlyFailed
		}
		jobs, err := e.Client().Jobs(ctx, &e.selector)
		e.selector = job.Selector{}
		for _, j := range jobs {
			if !onlyFailed || hasFailed(j) {
				e.selector.IDs = append(e.selector.IDs, j.ID)
			}
		}
		if err != nil {
			return err
		}
		if len(e.selector.IDs) == 0 {
			return tellOutcomes(e.App, action, 0, nil)
		}
		return e.act(ctx, action)
	})
	command.Flags().Var(cli.FlagValue(&frames, job.ParseArray), "frames", "only these `frames` of an array with --chunk")
	command.Flags().BoolVar(&onlyFailed, "failed", false, "only jobs that failed, or were cancelled\nbecause a dependency failed")
	return e.addFlags(command)
}

// hasFailed takes the cancelled members of an array that goes on to have lost their dependencies.
func hasFailed(j *job.View) bool {
	m := j.Members
	return job.CountsAsFailed(j.State, j.Reason.Code) || m != nil && (m.Failed > 0 || m.Cancelled > 0 && len(j.Request.After) > 0 && !j.State.Ended())
}

// parseEdit reads what would follow the ids in `tessel edit`.
func parseEdit(flags string) (*job.Edit, error) {
	words, err := script.Directive{Text: flags}.Words()
	e := newEditor(&cli.App{})
	set := e.addFlags(&cobra.Command{}).Flags()
	set.SetOutput(io.Discard)
	if err == nil {
		err = set.Parse(words)
	}
	switch {
	case err != nil:
		return nil, err
	case set.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; write it like --time 2h", set.Arg(0))
	}
	e.gatherChanges(true)
	if len(e.edit.Fields) == 0 {
		return nil, errors.New("say what to change, such as --time 2h")
	}
	return &e.edit, nil
}
