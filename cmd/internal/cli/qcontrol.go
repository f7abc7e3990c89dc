package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func (a *app) selectorOf(operands []string) (*job.Selector, error) {
	if len(operands) == 0 {
		return nil, usagef("name the jobs by their ids; `%s --help` says more", a.name)
	}
	ids, err := pbsIDs(operands)
	return &job.Selector{IDs: ids}, err
}

// tellPBS is silent on success, and otherwise ends with the status of the last failure.
func (a *app) tellPBS(outcomes []job.Outcome, err error) error {
	for _, outcome := range outcomes {
		if outcome.Note != "" && isTerminal(os.Stderr) {
			a.complain(outcome.Note)
		}
	}
	status := statusDone
	for _, outcome := range outcomes {
		id, ranOut := outcome.Job.PBS(false), outcome.State == job.Succeeded || outcome.State == job.Failed
		switch {
		case outcome.State == "":
			a.complain("Unknown Job Id " + id)
			status = pbsUnknownJob
		case outcome.Forbidden:
			a.complain("Unauthorized Request " + id + ": " + outcome.Refusal)
			status = pbsForbidden
		case ranOut && outcome.Refusal == "" || outcome.State.Ended() && outcome.Refusal != "" && a.name != "qrerun":
			a.complain("Job has finished " + id)
			status = pbsFinished
		case outcome.Refusal != "":
			a.complain(outcome.Refusal)
			status = pbsBadState
		}
	}
	return cmp.Or(err, error(quietExit(status)))
}

// checkHoldTypes keeps an id from being taken for the value of -h, which would leave its job out.
func checkHoldTypes(types string) error {
	if types != "n" && (types == "" || strings.Trim(types, "uosp") != "") {
		return usagef("-h takes n, or some of u, o, s and p")
	}
	return nil
}

// controlLikePBS is for a command whose options change nothing here.
func (a *app) controlLikePBS(command *cobra.Command, action job.Action) *cobra.Command {
	return a.likePBS(command, func(ctx context.Context, args []string) error {
		given, operands, err := a.getopt(args)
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
			if selector, err = a.selectorOf(operands); err != nil {
				return err
			}
		}
		outcomes, err := a.client().Control(ctx, selector, action, 0)
		if action == job.Requeue {
			a.pointOutChangedScripts(ctx, outcomes)
		}
		if given.has("x") { // qdel -x is meant for jobs that have finished, too.
			outcomes = slices.DeleteFunc(outcomes, func(o job.Outcome) bool { return o.State.Ended() && !o.Forbidden })
		}
		return a.tellPBS(outcomes, err)
	})
}

func (a *app) qdelCommand() *cobra.Command {
	return a.controlLikePBS(&cobra.Command{
		Use: "qdel ID... | all", Short: "Cancel jobs, as in PBS", Example: "  qdel 12 13.tessel '14[3]'\n  qdel all   # all of your own",
	}, job.Cancel)
}

func (a *app) qholdCommand() *cobra.Command {
	return a.controlLikePBS(&cobra.Command{Use: "qhold [-h TYPES] ID...", Short: "Hold waiting jobs, as in PBS", Example: "  qhold 12"}, job.Hold)
}

func (a *app) qrlsCommand() *cobra.Command {
	return a.controlLikePBS(&cobra.Command{Use: "qrls [-h TYPES] ID...", Short: "Release held jobs, as in PBS", Example: "  qrls 12"}, job.Release)
}

func (a *app) qrerunCommand() *cobra.Command {
	return a.controlLikePBS(&cobra.Command{Use: "qrerun ID...", Short: "Requeue jobs, as in PBS", Example: "  qrerun 12"}, job.Requeue)
}

func (a *app) qsigCommand() *cobra.Command {
	return a.likePBS(&cobra.Command{
		Use: "qsig [-s SIGNAL] ID...", Short: "Signal running jobs, as in PBS", Example: "  qsig -s USR1 12",
		Long: "Signal running jobs, as in PBS; by default with SIGTERM.\n\nsuspend and resume are SIGSTOP and SIGCONT. The job keeps its GPUs meanwhile.",
	}, func(ctx context.Context, args []string) error {
		given, operands, err := a.getopt(args)
		if err != nil {
			return err
		}
		signal, err := job.ParseSignal(strings.NewReplacer("suspend", "STOP", "resume", "CONT").Replace(cmp.Or(given['s'], "TERM")))
		if err != nil {
			return usageError{err}
		}
		selector, err := a.selectorOf(operands)
		if err != nil {
			return err
		}
		return a.tellPBS(a.client().Control(ctx, selector, job.SendSignal, signal))
	})
}

func (a *app) qmoveCommand() *cobra.Command {
	return a.likePBS(&cobra.Command{Use: "qmove QUEUE ID...", Short: "Move waiting jobs to another queue, as in PBS", Example: "  qmove devel 12"},
		func(ctx context.Context, args []string) error {
			selector, err := a.selectorOf(args[min(1, len(args)):])
			if err != nil {
				return err
			}
			queue, _, _ := strings.Cut(args[0], "@")
			name := cmp.Or(job.QueueName(queue), job.DefaultQueue)
			queues, err := a.client().Queues(ctx)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(queues, func(one policy.Queue) bool { return one.Name == name }) {
				return statusError{fmt.Errorf("Unknown queue %s; `qstat -Q` lists them", name), pbsUnknownQueue} //nolint:staticcheck // OpenPBS's words.
			}
			edit := &job.Edit{Fields: []job.Field{job.FieldQueue}, Values: job.Request{Queue: name}}
			return a.tellPBS(a.client().Edit(ctx, selector, job.EditRequest, edit))
		})
}

func (a *app) qalterCommand() *cobra.Command {
	return a.likePBS(&cobra.Command{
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
			return usageError{err}
		}
		selector, err := a.selectorOf(flags.Operands)
		switch {
		case err != nil:
			return err
		case len(edit.Fields) == 0 && holds == "" && len(flags.Ignored) > 0:
			return usagef("%s", flags.Ignored[0])
		case len(edit.Fields) > 0 || holds == "":
			a.warn((&submit.Draft{Directives: &flags.Directives}).Warnings())
			edit.Values.Name = job.Printable(edit.Values.Name)
			err = a.tellPBS(a.client().Edit(ctx, selector, job.EditRequest, edit))
			if err != quietExit(statusDone) || holds == "" { //nolint:errorlint // It is never wrapped.
				return err
			}
		}
		return a.tellPBS(a.client().Control(ctx, selector, holds, 0))
	})
}
