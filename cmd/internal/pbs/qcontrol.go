package pbs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/jobs"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func selectorOf(a *cli.App, operands []string) (*job.Selector, error) {
	if len(operands) == 0 {
		return nil, cli.Usagef("name the jobs by their ids; `%s --help` says more", a.Name)
	}
	ids, err := parseIDs(operands)
	return &job.Selector{IDs: ids}, err
}

// tellPBS is silent on success, and otherwise ends with the status of the last failure.
func tellPBS(a *cli.App, outcomes []job.Outcome, err error) error {
	for _, outcome := range outcomes {
		if outcome.Note != "" && cli.IsTerminal(os.Stderr) {
			a.Complain(outcome.Note)
		}
	}
	status := cli.StatusDone
	for _, outcome := range outcomes {
		id, ranOut := outcome.Job.PBS(false), outcome.State == job.Succeeded || outcome.State == job.Failed
		switch {
		case outcome.State == "":
			a.Complain("Unknown Job Id " + id)
			status = pbsUnknownJob
		case outcome.Forbidden:
			a.Complain("Unauthorized Request " + id + ": " + outcome.Refusal)
			status = pbsForbidden
		case ranOut && outcome.Refusal == "" || outcome.State.Ended() && outcome.Refusal != "" && a.Name != "qrerun":
			a.Complain("Job has finished " + id)
			status = pbsFinished
		case outcome.Refusal != "":
			a.Complain(outcome.Refusal)
			status = pbsBadState
		}
	}
	return cmp.Or(err, error(cli.QuietExit(status)))
}

// checkHoldTypes keeps an id from being taken for the value of -h, which would leave its job out.
func checkHoldTypes(types string) error {
	if types != "n" && (types == "" || strings.Trim(types, "uosp") != "") {
		return cli.Usagef("-h takes n, or some of u, o, s and p")
	}
	return nil
}

// controlLikePBS is for a command whose options change nothing here.
func controlLikePBS(a *cli.App, command *cobra.Command, action job.Action) *cobra.Command {
	return likePBS(a, command, func(ctx context.Context, args []string) error {
		given, operands, err := parseOptions(a, args)
		if err != nil {
			return err
		}
		if given.has("h") {
			if err := checkHoldTypes(given['h']); err != nil {
				return err
			}
		}
		selector := &job.Selector{Mine: true}
		if !slices.Equal(operands, []string{"all"}) {
			if selector, err = selectorOf(a, operands); err != nil {
				return err
			}
		}
		outcomes, err := a.Client().Control(ctx, selector, action, 0)
		if action == job.Requeue {
			jobs.PointOutChangedScripts(ctx, a, outcomes)
		}
		if given.has("x") { // qdel -x is meant for jobs that have finished, too.
			outcomes = slices.DeleteFunc(outcomes, func(o job.Outcome) bool { return o.State.Ended() && !o.Forbidden })
		}
		return tellPBS(a, outcomes, err)
	})
}

func qdelCommand(a *cli.App) *cobra.Command {
	return controlLikePBS(a, &cobra.Command{
		Use: "qdel ID... | all", Short: "Cancel jobs, as in PBS", Example: "  qdel 12 13.tessel '14[3]'\n  qdel all   # all of your own",
	}, job.Cancel)
}

func qholdCommand(a *cli.App) *cobra.Command {
	return controlLikePBS(a, &cobra.Command{Use: "qhold [-h TYPES] ID...", Short: "Hold waiting jobs, as in PBS", Example: "  qhold 12"}, job.Hold)
}

func qrlsCommand(a *cli.App) *cobra.Command {
	return controlLikePBS(a, &cobra.Command{Use: "qrls [-h TYPES] ID...", Short: "Release held jobs, as in PBS", Example: "  qrls 12"}, job.Release)
}

func qrerunCommand(a *cli.App) *cobra.Command {
	return controlLikePBS(a, &cobra.Command{Use: "qrerun ID...", Short: "Requeue jobs, as in PBS", Example: "  qrerun 12"}, job.Requeue)
}

func qsigCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "qsig [-s SIGNAL] ID...", Short: "Signal running jobs, as in PBS", Example: "  qsig -s USR1 12",
		Long: "Signal running jobs, as in PBS; by default with SIGTERM.\n\nsuspend and resume are SIGSTOP and SIGCONT. The job keeps its GPUs meanwhile.",
	}, func(ctx context.Context, args []string) error {
		given, operands, err := parseOptions(a, args)
		if err != nil {
			return err
		}
		signal, err := job.ParseSignal(strings.NewReplacer("suspend", "STOP", "resume", "CONT").Replace(cmp.Or(given['s'], "TERM")))
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		selector, err := selectorOf(a, operands)
		if err != nil {
			return err
		}
		outcomes, err := a.Client().Control(ctx, selector, job.SendSignal, signal)
		return tellPBS(a, outcomes, err)
	})
}

func qmoveCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{Use: "qmove QUEUE ID...", Short: "Move waiting jobs to another queue, as in PBS", Example: "  qmove devel 12"},
		func(ctx context.Context, args []string) error {
			selector, err := selectorOf(a, args[min(1, len(args)):])
			if err != nil {
				return err
			}
			queue, _, _ := strings.Cut(args[0], "@")
			name := cmp.Or(job.QueueName(queue), job.DefaultQueue)
			queues, err := a.Client().Queues(ctx)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(queues, func(one policy.Queue) bool { return one.Name == name }) {
				return cli.StatusError{Cause: fmt.Errorf("Unknown queue %s; `qstat -Q` lists them", name), Status: pbsUnknownQueue} //nolint:staticcheck // OpenPBS's words.
			}
			edit := &job.Edit{Fields: []job.Field{job.FieldQueue}, Values: job.Request{Queue: name}}
			outcomes, err := a.Client().Edit(ctx, selector, job.EditRequest, edit)
			return tellPBS(a, outcomes, err)
		})
}

func qalterCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "qalter [options] ID...", Short: "Change jobs, as in PBS", Example: "  qalter -l walltime=4:00:00,ngpus=2 12\n  qalter -W depend=afterok:11 12",
		Long: "Change jobs, as in PBS. It takes qsub's -l, -N, -q, -A, -a and -W depend, and\n-h u or -h n to hold or release them.",
	}, func(ctx context.Context, args []string) error {
		// Unlike qsub's, its -h has a value.
		var holds job.Action
		if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-h") }); i >= 0 {
			types, end := args[i][len("-h"):], i+1
			if types == "" && end < len(args) {
				types, end = args[end], end+1
			}
			if err := checkHoldTypes(types); err != nil {
				return err
			}
			holds, args = map[bool]job.Action{false: job.Hold, true: job.Release}[types == "n"], slices.Delete(args, i, end)
		}
		flags, err := pbs.ReadFlags(args, time.Now())
		var edit *job.Edit
		if err == nil {
			edit, err = flags.Edit()
		}
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		selector, err := selectorOf(a, flags.Operands)
		switch {
		case err != nil:
			return err
		case len(edit.Fields) == 0 && holds == "" && len(flags.Ignored) > 0:
			return cli.Usagef("%s", flags.Ignored[0])
		case len(edit.Fields) > 0 || holds == "":
			a.Warn((&submit.Draft{Directives: &flags.Directives}).Warnings())
			edit.Values.Name = job.Printable(edit.Values.Name)
			outcomes, editErr := a.Client().Edit(ctx, selector, job.EditRequest, edit)
			err = tellPBS(a, outcomes, editErr)
			if err != cli.QuietExit(cli.StatusDone) || holds == "" { //nolint:errorlint // It is never wrapped.
				return err
			}
		}
		outcomes, err := a.Client().Control(ctx, selector, holds, 0)
		return tellPBS(a, outcomes, err)
	})
}
