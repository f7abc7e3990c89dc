package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

func scontrolOptions() *getopt.Table {
	return newOptions("help|usage|h all|a details|d hide oneliner|o quiet|Q")
}

func scontrolCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "scontrol [-o] [-d] COMMAND", Short: "Show and change jobs and nodes, as in Slurm",
		Long: `Show and change jobs and nodes, as in Slurm.

  show job|node|partition|reservation [NAME]      -o  one line each
  show config, hostnames LIST, hostlist LIST      -d  a job's GPUs too
  hold IDS    release IDS    requeue IDS    top ID    ping
  update JobId=ID KEY=VALUE...
      JobName, Comment, TimeLimit, Partition, Account, QOS, NumNodes, NumCPUs,
      MinMemoryNode, Gres, Dependency, StartTime, ReqNodeList, ExcNodeList,
      Requeue, ArrayTaskThrottle, Nice
  update NodeName=LIST State=DRAIN|DOWN|RESUME [Reason=TEXT]`,
		Example: "  scontrol show job 12\n  scontrol update JobId=12 TimeLimit=2:00:00",
	}, (*call).scontrol)
}

// keyword gives the first of some words that a typed one begins, in any case, or "".
func keyword(typed, words string) string {
	typed = strings.ToLower(typed)
	known := strings.Fields(words)
	if slices.Contains(known, typed) {
		return typed
	}
	if i := slices.IndexFunc(known, func(word string) bool { return len(typed) > 1 && strings.HasPrefix(word, typed) }); i >= 0 {
		return known[i]
	}
	return ""
}

func (c *call) scontrol(ctx context.Context) error {
	if len(c.operands) == 0 {
		return errors.New("it has no prompt here; give a command, such as `scontrol show job`")
	}
	switch verb, rest := keyword(c.operands[0], "show update hold uhold release requeue top ping version"), c.operands[1:]; verb {
	case "show":
		return c.show(ctx, rest)
	case "update":
		return c.update(ctx, rest)
	case "hold", "uhold":
		return c.actOn(ctx, rest, job.Hold)
	case "release":
		return c.actOn(ctx, rest, job.Release)
	case "requeue":
		// A job that requeues itself is told to stop before the answer comes, and its program goes by this command's status.
		signal.Ignore(syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
		return c.actOn(ctx, rest, job.Requeue)
	case "top":
		return c.top(ctx, rest)
	case "ping":
		if _, err := c.Client().Queues(ctx); err != nil {
			fmt.Printf("Slurmctld(primary) at %s is DOWN\n", job.Server)
			return err
		}
		return c.PrintText(fmt.Sprintf("Slurmctld(primary) at %s is UP", job.Server))
	case "version":
		return printVersion(c.App)
	}
	return failWith("invalid keyword: %.60s; Tessel's scontrol has show, update, hold, release, requeue, top and ping", c.operands[0])
}

// jobsNamed takes ids, each perhaps after JobId=, or a name after JobName=.
func (c *call) jobsNamed(ctx context.Context, words []string) (*job.Selector, error) {
	var ids []string
	for _, word := range words {
		switch key, value, keyed := strings.Cut(word, "="); {
		case !keyed && keyword(word, "jobid") == "":
			ids = append(ids, word)
		case keyed && keyword(key, "jobid") != "":
			ids = append(ids, value)
		case keyed && keyword(key, "jobname name") != "" && len(words) == 1:
			return &job.Selector{Name: strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(value)}, nil
		case keyed:
			return nil, fmt.Errorf("%.40s is no job id; give ids, or one JobName=NAME", word)
		}
	}
	parsed, err := c.parseIDs(ctx, ids)
	if err == nil && len(parsed) == 0 {
		err = errors.New("too few arguments; name the jobs by their ids")
	}
	return &job.Selector{IDs: parsed}, err
}

func (c *call) actOn(ctx context.Context, words []string, action job.Action) error {
	selector, err := c.jobsNamed(ctx, words)
	if err != nil {
		return err
	}
	return c.tell(c.Client().Control(ctx, selector, action, 0))
}

func (c *call) tell(outcomes []job.Outcome, err error) error {
	for _, outcome := range outcomes {
		if outcome.Refusal != "" {
			failure := failWith("%s (job %s)", refusalOf(outcome), outcome.Job.Word())
			err = cmp.Or(err, failure)
		} else if outcome.Note != "" && cli.IsTerminal(os.Stderr) {
			c.Complain(outcome.Note)
		}
	}
	return err
}

// top moves the last of the jobs first, so that they end up in the order given.
func (c *call) top(ctx context.Context, words []string) error {
	ids, err := c.parseIDs(ctx, words)
	if err == nil && len(ids) == 0 {
		err = errors.New("too few arguments; name the jobs by their ids")
	}
	for i := len(ids) - 1; i >= 0 && err == nil; i-- {
		var tuned rank.Tuned
		tuned, err = c.Client().Tune(ctx, &rank.Tuning{Move: &rank.Move{Job: ids[i], Side: rank.Top}}, false)
		if tuned.Note != "" {
			c.Complain(tuned.Note)
		}
	}
	return err
}
