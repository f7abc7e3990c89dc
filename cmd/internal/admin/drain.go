package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// someTargets also takes n1:0,1, which is how a job's place is printed.
func someTargets(targets *[]link.Target) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a node, or a GPU as NODE:INDEX")
		}
		for _, arg := range args {
			colon := strings.Index(arg, ":") + 1
			for item := range strings.SplitSeq(arg[colon:], ",") {
				target, err := link.ParseTarget(arg[:colon] + item)
				if err != nil {
					return err
				}
				*targets = append(*targets, target)
			}
		}
		return nil
	}
}

func drainCommand(a *cli.App) *cobra.Command {
	var targets []link.Target
	var reason string
	var wait, evict bool
	command := a.WithAction(&cobra.Command{
		Use: "drain NODE[:INDEX]...", Short: "Keep new jobs off nodes or GPUs", Args: someTargets(&targets),
		Example: "  tessel drain gpu1:3 --reason 'fan rattles'\n  tessel drain gpu1 gpu2:0,1 --evict --wait",
	}, func(ctx context.Context, _ []string) (err error) {
		client, left := a.Client(), make([][]job.ID, len(targets))
		for i, target := range targets {
			strays, err := straysOn(ctx, client, target)
			if err != nil {
				return err
			}
			if left[i], err = client.Drain(ctx, target, reason, evict); err != nil {
				return err
			}
			sayDrained(target, left[i], strays, evict)
		}
		for i := 0; wait && i < len(targets) && err == nil; i++ {
			err = cmp.Or(awaitLeaving(ctx, client, targets[i], left[i]), awaitStrays(ctx, client, targets[i]))
		}
		return err
	})
	command.Flags().StringVar(&reason, "reason", "", "the `text` that others will see")
	command.Flags().BoolVar(&wait, "wait", false, "return when no job is left there")
	command.Flags().BoolVar(&evict, "evict", false, "stop the jobs there, and queue them again")
	return command
}

func sayDrained(target link.Target, left, strays []job.ID, evict bool) {
	switch {
	case len(left)+len(strays) == 0:
		cli.Say("%s is drained, and has no jobs.", target)
	case len(left) == 0:
		cli.Say("%s is drained.", target)
	case evict:
		cli.Say("%s is drained. These jobs are being stopped, and wait again unless they have --no-rerun: %s.", target, job.List(left))
	default:
		cli.Say("%s is drained. These jobs run on: %s.", target, job.List(left))
	}
	if len(strays) > 0 && evict {
		cli.Say("These jobs are being stopped for good, since the controller does not know them: %s.", job.List(strays))
	} else if len(strays) > 0 {
		cli.Say("These jobs run on, though the controller does not know them: %s.", job.List(strays))
	}
}

func straysOn(ctx context.Context, client *api.Client, target link.Target) (ids []job.ID, err error) {
	nodes, err := client.Nodes(ctx)
	for _, n := range nodes {
		for _, stray := range n.Strays {
			gpu := n.Hardware.Find(stray.GPU)
			isThere := n.Name == target.Node && (target.Index == nil || gpu >= 0 && target.Covers(&n.Hardware.GPUs[gpu]))
			if isThere && !slices.Contains(ids, stray.Job) {
				ids = append(ids, stray.Job)
			}
		}
	}
	return ids, err
}

func awaitStrays(ctx context.Context, client *api.Client, target link.Target) error {
	for ; ; time.Sleep(time.Second) {
		if strays, err := straysOn(ctx, client, target); err != nil || len(strays) == 0 {
			return err
		}
	}
}

// awaitLeaving does not wait for the jobs to end, since one that is evicted does not.
func awaitLeaving(ctx context.Context, client *api.Client, target link.Target, left []job.ID) error {
	const quiet = 10 * time.Second
	for tellAt := time.Now().Add(quiet); len(left) > 0; time.Sleep(100 * time.Millisecond) {
		there, err := client.Jobs(ctx, &job.Selector{IDs: left, States: []job.State{job.Starting, job.Running, job.Stopping}})
		if err != nil {
			return err
		}
		left = left[:0]
		for _, j := range there {
			if slices.ContainsFunc(j.Last().Holding(), target.Holds) {
				left = append(left, j.ID)
			}
		}
		if len(left) > 0 && !tellAt.IsZero() && time.Now().After(tellAt) {
			tellAt = time.Time{}
			cli.Say("Waiting for %s to leave %s. `tessel nodes` shows whether the node answers.", job.List(left), target)
		}
	}
	return nil
}

func resumeCommand(a *cli.App) *cobra.Command {
	var targets []link.Target
	const all = "*"
	return a.WithAction(&cobra.Command{
		Use: "resume NODE[:INDEX]...|'*'", Short: "Return drained or faulty nodes or GPUs to service",
		Args: func(command *cobra.Command, args []string) error {
			if slices.Equal(args, []string{all}) {
				return nil
			}
			return someTargets(&targets)(command, args)
		},
		Long: `Return drained or faulty nodes or GPUs to service.

If you name a node that is drained, only the node's own drain is undone. If you
name a node that is not drained, all of its GPUs are resumed. Resuming a GPU
that is missing makes Tessel forget that GPU.

'*' means every node that "tessel reserve add --until-resumed" has put into
maintenance.`,
		Example: "  tessel resume n1\n  tessel resume n1:3 n2",
	}, func(ctx context.Context, _ []string) (err error) {
		client := a.Client()
		if len(targets) == 0 {
			if targets, err = awaitingResume(ctx, client); err != nil {
				return err
			}
		}
		for _, target := range targets { // One that is still broken does not keep the others out.
			err = errors.Join(err, resume(ctx, client, target))
		}
		return err
	})
}

func awaitingResume(ctx context.Context, client *api.Client) (targets []link.Target, err error) {
	all, err := client.SetAsides(ctx)
	for _, one := range all {
		for _, part := range one.Parts {
			if target := (link.Target{Node: part.Node}); one.UntilResumed && one.Active(time.Now()) && !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	if err == nil && len(targets) == 0 {
		err = cli.Usagef("'*' matches no node, since none is reserved with --until-resumed; name the drained or faulty nodes, which `tessel nodes` lists")
	}
	return targets, err
}

func resume(ctx context.Context, client *api.Client, target link.Target) error {
	before, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	if err := client.Resume(ctx, target); err != nil {
		return err
	}
	nodeOnly := target.Index == nil && slices.ContainsFunc(before, func(n link.NodeView) bool {
		return n.Name == target.Node && n.Connected && n.Problem == "" && n.Drained("") != ""
	})
	// The node clears its faults a moment later, and some only the hardware can.
	const patience = 5 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		nodes, err := client.Nodes(ctx)
		if err != nil {
			return err
		}
		amiss := render.StillOut(nodes, target)
		if target.Index != nil && countGPUs(nodes, target.Node) < countGPUs(before, target.Node) {
			cli.Say("%s was missing, and is now forgotten.", target)
			return nil
		}
		if amiss == "" {
			cli.Say("%s is in service.", target)
			return nil
		}
		if nodeOnly {
			cli.Say("%s is in service, but %s", target, amiss)
			return nil
		}
		if time.Now().After(deadline) {
			return errors.New(amiss)
		}
	}
}

func countGPUs(nodes []link.NodeView, name inventory.NodeName) int {
	if i := slices.IndexFunc(nodes, func(n link.NodeView) bool { return n.Name == name }); i >= 0 {
		return len(nodes[i].Hardware.GPUs)
	}
	return 0
}
