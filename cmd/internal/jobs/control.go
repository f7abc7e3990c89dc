package jobs

import (
	"context"
	"errors"
	"os"
	"slices"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const filterHelp = "\n\nName jobs by id, such as 12, or members of an array, such as 12_3 or 12_1-50.\nOr pick jobs with a filter, such as --name. A filter matches only your own jobs\nunless you give -u."

func controlCommands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		controlCommand(a, job.Cancel, "End jobs: SIGTERM, then SIGKILL after their grace time", "  tessel cancel 12 13\n  tessel cancel 12.3   # only that step\n  tessel cancel --name 'sweep-*'"),
		controlCommand(a, job.Hold, "Keep waiting jobs from starting", "  tessel hold 12"),
		controlCommand(a, job.Release, "Let held jobs start", "  tessel release --mine"),
		controlCommand(a, job.SendSignal, "Send a signal to running jobs", "  tessel signal 12 USR1\n  tessel signal -s 2 12"),
		editCommand(a), requeueCommand(a),
	}
}

func controlCommand(a *cli.App, action job.Action, short, example string) *cobra.Command {
	var selector job.Selector
	var signal job.Signal
	command := a.WithAction(&cobra.Command{Use: string(action) + " [ID...]", Short: short, Long: short + "." + filterHelp, Example: example},
		func(ctx context.Context, args []string) (err error) {
			if action == job.SendSignal && signal == 0 {
				if signal, args, err = takeSignal(args); err != nil {
					return err
				}
			}
			steps, args := cli.SplitSteps(args)
			if err := controlSteps(ctx, a, steps, action, signal); err != nil || len(steps) > 0 && len(args) == 0 {
				return err
			}
			if selector.IDs, err = a.NamedJobs(ctx, args); err != nil {
				return err
			}
			outcomes, err := a.Client().Control(ctx, &selector, action, signal)
			if err != nil {
				return err
			}
			return tellOutcomes(a, action, signal, outcomes)
		})
	cli.SelectorFlags(command, &selector)
	if action == job.SendSignal {
		command.Use = "signal [ID...] SIGNAL"
		command.Long += "\n\nThe signal goes to all of a job's processes. USR1 and USR2 are the exception: if\nsome processes handle the signal, only those get it, so that it does not kill\nthe shell script around your program."
		command.Flags().VarP(cli.FlagValue(&signal, job.ParseSignal), "signal", "s", "the `signal`, by name or number")
	}
	return command
}

func controlSteps(ctx context.Context, a *cli.App, steps []job.StepRef, action job.Action, signal job.Signal) error {
	for _, ref := range steps {
		if action != job.Cancel && action != job.SendSignal {
			return cli.Usagef("%s is a step, which can only be cancelled or signalled; name its job", ref)
		}
		if err := a.ControlStep(ctx, ref, signal); errors.Is(err, attach.ErrNoStep) {
			return cli.Usagef("step %s: %w; `tessel show %s` lists its job's steps", ref, err, ref.Job.Word())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// takeSignal finds the one argument that is a name. A number could as well be a job.
func takeSignal(args []string) (job.Signal, []string, error) {
	i := slices.IndexFunc(args, func(arg string) bool { return arg != "" && unicode.IsLetter(rune(arg[0])) })
	if i < 0 {
		return 0, nil, cli.Usagef("name the signal, as in `tessel signal 12 USR1`, or give its number with -s")
	}
	signal, err := job.ParseSignal(args[i])
	if err != nil {
		return 0, nil, cli.UsageError{Cause: err}
	}
	return signal, slices.Delete(args, i, i+1), nil
}

func tellOutcomes(a *cli.App, action job.Action, signal job.Signal, outcomes []job.Outcome) (err error) {
	byState := map[job.State][]job.ID{}
	for _, outcome := range outcomes {
		if outcome.Refusal != "" {
			a.Complain(outcome.Refusal)
			err = cli.QuietExit(cli.StatusRefused)
		} else {
			byState[outcome.State] = append(byState[outcome.State], outcome.Job)
		}
		if outcome.Note != "" {
			cli.Say("Note: %s.", outcome.Note)
		}
	}
	if len(outcomes) == 0 {
		cli.Say("No job matches.")
	}
	for _, state := range job.States() {
		switch ids := byState[state]; {
		case len(ids) == 0:
		case state == job.Succeeded || state == job.Failed:
			cli.Say("Had already ended: %s.", job.List(ids))
		case !cli.IsTerminal(os.Stderr):
		case action == job.SendSignal:
			cli.Say("Sent %s to %s.", signal, job.List(ids))
		case action == job.EditRequest:
			cli.Say("Changed %s.", job.List(ids))
		default:
			cli.Say("Now %s: %s.", state, job.List(ids))
		}
	}
	return err
}

func waitCommand(a *cli.App) *cobra.Command {
	var selector job.Selector
	command := a.WithJSON(&cobra.Command{
		Use: "wait [ID...]", Short: "Wait until jobs have ended; exit 0 if all succeeded, else 1",
		Long:    "Wait until jobs have ended; exit 0 if all succeeded, else 1." + filterHelp + " It skips jobs that have already ended unless you give --all.",
		Example: "  tessel wait $(tessel submit -g 1 job.sh)\n  tessel wait --all --name 'sweep-*'",
	}, func(ctx context.Context, args []string) error {
		ids, err := pick(ctx, a, &selector, args)
		if err != nil {
			return err
		}
		ended, err := a.Client().Wait(ctx, ids)
		if err == nil && a.JSON {
			err = render.JSON(os.Stdout, a.Screen().JobsJSON(ended))
		}
		if err != nil {
			return err
		}
		for _, j := range ended {
			if j.State != job.Succeeded {
				a.Complain(whyNoSuccess(j))
				err = cli.QuietExit(cli.StatusFailed)
			}
		}
		return err
	})
	cli.SelectorFlags(command, &selector)
	command.Flags().BoolVarP(&selector.Ended, "all", "a", false, "let a filter pick jobs that have ended, too")
	return command
}

func pick(ctx context.Context, a *cli.App, selector *job.Selector, args []string) (ids []job.ID, err error) {
	selector.IDs, err = a.NamedJobs(ctx, args)
	if err != nil || !selector.Filtered() && len(args) > 0 {
		return selector.IDs, err
	}
	if !selector.Filtered() {
		return nil, cli.Usagef("name the jobs by id, or with a filter such as --mine")
	}
	selector.Mine = selector.Mine || selector.User == "" && len(args) == 0
	jobs, err := a.Client().Jobs(ctx, selector)
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids, err
}
