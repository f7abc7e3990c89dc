package lsf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/lsfout"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func bkillCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "bkill [options] [ID... | 0]", Short: "Cancel or signal jobs, as in LSF",
		Long: `Cancel or signal jobs, as in LSF. The id 0 stands for all of yours that the options
pick. With no id it takes the latest of those, or with -J all.

  -u USER|all   -q QUEUE   -J NAME   -P PROJECT   -m HOST   -stat run|pend
  -s SIGNAL     send this in place of cancelling`,
		Example: "  bkill 12 '13[4-9]'\n  bkill 0",
	}, (*call).bkill)
}

func (c *call) pickToKill(ctx context.Context) (selector job.Selector, err error) {
	selector.IDs = c.ids
	if c.Has("stat") {
		selector.Records = true
		selector.States = map[string][]job.State{"run": {job.Starting, job.Running}, "pend": {job.Queued, job.Held}}[strings.ToLower(c.Last("stat"))]
		if selector.States == nil {
			return selector, errors.New("-stat takes run or pend")
		}
	}
	filtered := c.Has("u", "q", "J", "P", "m", "stat")
	if !filtered && !c.allMatching && len(c.ids) == 0 {
		return selector, errors.New("name the jobs by their ids, or give 0 for all of yours")
	} else if !filtered && !c.allMatching {
		return selector, nil
	}
	selector.IDs = nil
	err = c.eachRecord(ctx, job.Selector{IDs: c.ids}, func(j lsfout.Job) error {
		// An array stands for its members, unless only some of them are meant.
		if !j.ID.Member || c.Has("stat", "m") || !slices.Contains(selector.IDs[max(len(selector.IDs)-1, 0):], j.ID.Array()) {
			selector.IDs = append(selector.IDs, j.ID)
		}
		return nil
	})
	if len(selector.IDs) > 0 && len(c.ids) == 0 && !c.allMatching && !c.Has("J") {
		selector.IDs = []job.ID{slices.MaxFunc(selector.IDs, job.ID.Compare)}
	}
	return selector, err
}

func (c *call) bkill(ctx context.Context) (err error) {
	action, done, signal := job.Cancel, "terminated", job.Signal(syscall.SIGKILL)
	if c.Has("s") {
		if signal, err = job.ParseSignal(c.Last("s")); err != nil {
			return err
		}
	}
	if signal != job.Signal(syscall.SIGKILL) {
		action, done = job.SendSignal, "signaled"
	}
	selector, err := c.pickToKill(ctx)
	if err != nil {
		return err
	}
	outcomes, err := cli.ControlInParts(ctx, c.Client(), selector, action, signal)
	if err == nil && len(outcomes) == 0 {
		fmt.Fprintln(os.Stderr, "No matching job found")
		return cli.QuietExit(statusFailed)
	}
	for _, outcome := range outcomes {
		refusal := outcome.Refusal
		switch {
		case outcome.State == "":
			refusal = "No matching job found"
		case outcome.Forbidden:
			refusal = "User permission denied"
		case outcome.State == job.Succeeded || outcome.State == job.Failed || outcome.State.Ended() && refusal != "":
			refusal = "Job has already finished"
		case refusal == "":
			fmt.Printf("Job <%s> is being %s\n", outcome.Job, done)
			continue
		}
		fmt.Fprintf(os.Stderr, "Job <%s>: %s\n", outcome.Job, job.Printable(refusal))
		err = cmp.Or(err, error(cli.QuietExit(statusFailed)))
	}
	return err
}
