package admin

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
)

func selfTestCommand(a *cli.App) *cobra.Command {
	return a.WithJSON(&cobra.Command{
		Use: "selftest [NODE]", Short: "Try a node's free GPUs with short real jobs", Args: cobra.MaximumNArgs(1),
		Long: `Try a node's free GPUs with short real jobs. Run it after installing Tessel, and
after a driver upgrade. Without NODE it tries this machine.

The test compares the GPUs with nvidia-smi's list and runs a small CUDA load on
each GPU. It checks that a job cannot open other GPUs, what happens when a shard
exceeds its memory quota, and that GPU use is metered. It also tries each MIG
instance that exists.

The test uses drained GPUs too, leaves running jobs alone, and changes no GPU
setting. Only root and operators may run it. The exit status is 1 if a check
fails.`,
		Example: "  sudo tessel selftest\n  sudo tessel selftest n2 --json",
	}, func(ctx context.Context, args []string) error {
		nodes, err := nodesToTest(a, args)
		if err != nil {
			return err
		}
		findings := finding.List{}
		for _, node := range nodes {
			if err := a.Client().SelfTest(ctx, node, func(made finding.Finding) {
				findings = append(findings, made)
				if !a.JSON {
					a.Screen().Findings(made)
				}
			}); err != nil {
				return err
			}
		}
		if a.JSON {
			err = render.JSON(os.Stdout, findings)
		} else {
			cli.Say("%s", summarise(findings))
		}
		if err == nil && findings.Failed() {
			return cli.QuietExit(cli.StatusFailed)
		}
		return err
	})
}

func nodesToTest(a *cli.App, args []string) (names []inventory.NodeName, err error) {
	if len(args) > 0 {
		name, err := inventory.ParseNodeName(args[0])
		if err != nil {
			return nil, cli.UsageError{Cause: err}
		}
		return []inventory.NodeName{name}, nil
	}
	setup, err := daemon.LoadSetup(a.Instance)
	if err != nil {
		return nil, err
	}
	if len(setup.Nodes) == 0 { // Its shim was started by hand, if at all.
		return []inventory.NodeName{instance.HostName()}, nil
	}
	for _, node := range setup.Nodes {
		if !node.Login {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil, cli.Usagef("this machine runs no jobs; name a node, as `tessel nodes` lists them")
	}
	return names, nil
}

// summarise keeps a test that could try no GPU from passing for one that did.
func summarise(findings finding.List) string {
	counts, tried := map[finding.Status]int{}, false
	for _, one := range findings {
		counts[one.Status]++
		tried = tried || one.Check == "cuda" && one.Status != finding.Skipped
	}
	text := fmt.Sprintf("Checks: %d ok, %d failed, %d skipped.", counts[finding.OK], counts[finding.Failed], counts[finding.Skipped])
	if !tried {
		text += " No GPU was free, so this says nothing of whether CUDA works."
	}
	return text
}
