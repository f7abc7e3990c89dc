package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

func scancelOptions() *getopt.Table {
	return newOptions("account|A= batch|b ctld full|f hurry|H me name|jobname|n= nodelist|w= partition|p= qos|q= quiet|Q signal|s= states|t= user|u=").
		Refusing("interactive|i", "list the jobs with squeue first").
		Refusing("reservation|R= wckey= sibling=", "pick jobs by id, name, user, partition, account or node")
}

func scancelCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "scancel [options] [ID...]", Short: "Cancel or signal jobs, as in Slurm",
		Long: `Cancel or signal jobs, as in Slurm.

  -u USER   --me   -n NAME   -p PARTITION   -A ACCOUNT   -q QOS   -w NODES
  -t STATE         only those that are pending, or running
  -s SIGNAL        send this to their steps, in place of cancelling
  -b, -f           send it to the script as well

An id such as 12.3 names one step. With no id and no -u it takes your own jobs, and
for root everyone's.`,
		Example: "  scancel 12 13_[4-9]\n  scancel --me -t pending\n  scancel -s USR1 12",
	}, (*call).scancel)
}

func (c *call) scancel(ctx context.Context) (err error) {
	c.fromVariables("ACCOUNT NAME PARTITION QOS STATE:states USER")
	filtered := c.Has("account", "me", "name", "nodelist", "partition", "qos", "states", "user")
	if !filtered && len(c.operands) == 0 {
		return errors.New("No job identification provided; give ids, or a filter such as --me") //nolint:staticcheck // Slurm's words.
	}
	action, signal := job.Cancel, job.Signal(0)
	if c.Has("signal") {
		if signal, err = job.ParseSignal(c.Last("signal")); err != nil {
			return err
		}
	}
	if signal != 0 && signal != job.Signal(syscall.SIGKILL) {
		action = job.SendSignal
	}
	steps, ids := cli.SplitSteps(slurm.SplitList(strings.Join(c.operands, ",")))
	if err := c.controlSteps(ctx, steps, signal); err != nil || len(steps) > 0 && len(ids) == 0 {
		return err
	}
	f, err := c.newFilter(ctx, ids)
	if err != nil {
		return err
	}
	selector := job.Selector{IDs: f.ids}
	if filtered {
		if selector, err = c.pickToCancel(ctx, f, action); err != nil {
			return err
		}
	}
	if toScript := c.Has("batch", "full") || strings.Contains(strings.Join(ids, ","), ".batch"); action == job.SendSignal && !toScript {
		return c.signalSteps(ctx, selector, signal)
	}
	outcomes, err := cli.ControlInParts(ctx, c.Client(), selector, action, signal)
	if err == nil && signal == job.Signal(syscall.SIGKILL) { // It gets no grace time. Those that no longer run refuse the signal.
		_, err = cli.ControlInParts(ctx, c.Client(), job.Selector{IDs: selector.IDs}, job.SendSignal, signal)
	}
	if err != nil {
		return err
	}
	return c.tellOfCancels(outcomes, action)
}

func (c *call) controlSteps(ctx context.Context, steps []job.StepRef, signal job.Signal) (failure error) {
	for _, ref := range steps {
		err := c.ControlStep(ctx, ref, signal)
		if err != nil && !errors.Is(err, attach.ErrNoStep) && !errors.Is(err, api.ErrRefused) {
			return err
		}
		if err != nil && (!c.Has("quiet") || !errors.Is(err, attach.ErrNoStep)) {
			c.Complain(fmt.Sprintf("error: Kill job error on job step id %s: %v", ref, err))
			failure = cli.QuietExit(cli.StatusFailed)
		}
	}
	return failure
}

// signalSteps spares the scripts, as Slurm does. Of a job that does not run, the controller says why it cannot be signalled.
func (c *call) signalSteps(ctx context.Context, selector job.Selector, signal job.Signal) error {
	var steps []job.StepRef
	others := map[job.ID]bool{}
	for _, id := range selector.IDs {
		others[id] = true
	}
	selector.Records, selector.States = true, []job.State{job.Running}
	if len(selector.IDs) == 0 {
		return nil
	}
	if err := c.Client().EachJob(ctx, &selector, func(j *job.View) error {
		if j.Members == nil {
			steps = append(steps, job.StepRef{Job: j.ID, Step: step.All})
			for _, id := range []job.ID{j.ID, {Number: j.ID.Number}, {Number: j.Alias}} {
				delete(others, id)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	outcomes, err := cli.ControlInParts(ctx, c.Client(), job.Selector{IDs: slices.SortedFunc(maps.Keys(others), job.ID.Compare)}, job.SendSignal, signal)
	return cmp.Or(err, c.controlSteps(ctx, steps, signal), c.tellOfCancels(outcomes, job.SendSignal))
}

// pickToCancel names a whole array unless only some of its members are meant, so that none starts meanwhile and escapes.
func (c *call) pickToCancel(ctx context.Context, f *filter, action job.Action) (selector job.Selector, err error) {
	if len(f.ids)+len(f.users) == 0 && os.Getuid() != 0 {
		f.keepToCaller()
	}
	onlySome := f.states != nil || len(f.nodes) > 0
	if f.states == nil {
		f.states = liveStates()
	}
	f.states = slices.DeleteFunc(f.states, func(s slurmout.State) bool { return s.Ended() || s == slurmout.Pending && action == job.SendSignal })
	_, err = f.recentRows(ctx, c.Client(), slurmout.NewListing(), job.Detail{Brief: true}, func(row *slurmout.Job) { selector.IDs = append(selector.IDs, row.ID) })
	if onlySome && f.admitsState(slurmout.Pending) {
		selector.Records, selector.States = true, []job.State{job.Queued, job.Held}
	}
	if selector.Records && f.admitsState(slurmout.Running) {
		selector.States = append(selector.States, job.Starting, job.Running, job.Stopping)
	}
	return selector, err
}

// tellOfCancels is silent about a job that is gone already, unless it was to be signalled.
func (c *call) tellOfCancels(outcomes []job.Outcome, action job.Action) error {
	status := cli.StatusDone
	for _, outcome := range outcomes {
		gone := outcome.State == "" || outcome.State.Ended()
		switch {
		case outcome.Refusal == "" && c.Has("verbose"):
			c.Complain(fmt.Sprint("Terminating job ", outcome.Job.Word()))
		case outcome.Refusal == "", gone && (c.Has("quiet") || action == job.Cancel && !c.Has("verbose")):
		default:
			c.Complain(fmt.Sprintf("error: Kill job error on job id %s: %s", outcome.Job.Word(), refusalOf(outcome)))
			if !gone || action != job.Cancel {
				status = cli.StatusFailed
			}
		}
	}
	return cli.QuietExit(status)
}

// refusalOf begins with Slurm's words, where it has some.
func refusalOf(outcome job.Outcome) string {
	switch {
	case outcome.State == "":
		return "Invalid job id specified"
	case outcome.Forbidden:
		return "Access/permission denied: " + outcome.Refusal
	case outcome.State.Ended():
		return "Job has already finished: " + outcome.Refusal
	}
	return outcome.Refusal
}
