package admin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

func tokenCommand(a *cli.App) *cobra.Command {
	var name inventory.NodeName
	var withdraw bool
	life := time.Hour
	command := a.WithJSON(&cobra.Command{
		Use: "token", Short: "Print the command that adds one machine to the cluster", Args: cobra.NoArgs,
		Long: `Print the tessel join command that adds one machine to the cluster.

The token in that command works once, and expires after the time given by --for.
Keep the token private until then: the machine that uses it can act as any
ordinary user.`,
		Example: "  sudo tessel token\n  ssh n2 sudo $(sudo tessel token)\n  sudo tessel token --name n2        # for a machine that was reinstalled",
	}, func(ctx context.Context, _ []string) error {
		if withdraw {
			unused, err := a.Client().WithdrawTokens(ctx)
			if err == nil {
				cli.Say("Withdrew %s.", job.Count(unused, "unused token"))
			}
			return err
		}
		token, controllers, err := a.Client().Token(ctx, name, life)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("tessel join %s %s", strings.Join(controllers, ","), token)
		if name != "" {
			line += " --name " + string(name)
		}
		if !a.JSON && cli.IsTerminal(os.Stdout) {
			cli.Say("Run this as root on the new machine, within %s. Add --login if it is to run no jobs.", job.FormatDuration(life))
		}
		return a.PrintText(line)
	})
	flags := command.Flags()
	flags.Var(cli.FlagValue(&name, inventory.ParseNodeName), "name", "let only a machine with this `name` join, replacing any\nmachine that already has the name")
	flags.Var(cli.FlagValue(&life, job.ParseDuration), "for", "the token expires after this `duration` (default 1h)")
	flags.BoolVar(&withdraw, "withdraw", false, "revoke all unused tokens, and make no new token")
	return command
}

func joinCommand(a *cli.App) *cobra.Command {
	var node daemon.Node
	var up daemon.Up
	var advisory bool
	command := a.WithAction(&cobra.Command{
		Use: "join ADDRESS[,ADDRESS...] TOKEN", Short: "Add this machine to a cluster, and start its shim", Args: cobra.ExactArgs(2),
		Long: `Add this machine to a cluster, and start its shim (the daemon that runs jobs).

To get the command to run here, run "sudo tessel token" on the controller.
Give - as TOKEN to read the token from standard input, where other users of this
machine cannot see it.`,
		Example: "  sudo tessel join head:7411 TOKEN\n  sudo tessel join head:7411 TOKEN --login",
	}, func(ctx context.Context, args []string) (err error) {
		controllers, token, err := parseJoin(args[0], args[1])
		if err == nil {
			err = nameNode(&node)
		}
		if err == nil && up.Config != "" {
			up.Config, err = filepath.Abs(up.Config)
		}
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		up.Instance, up.Nodes = a.Instance, []daemon.Node{node}
		if err := daemon.Join(ctx, a.Instance, controllers, token, up.Setup); err != nil {
			return err
		}
		cli.Say("This machine has joined as %s.", node.Name)
		return runUp(ctx, &up, advisory)
	})
	flags := command.Flags()
	flags.Var(cli.FlagValue(&node.Name, inventory.ParseNodeName), "name", "the machine's `name` in the cluster (default: host name)")
	flags.BoolVar(&node.Login, "login", false, "join as a login host: users can submit jobs from this\nmachine, but no jobs run on it")
	flags.Var(cli.OptionalValue(&node.Simulated, sim.ParseSpec), "simulate", "simulate the node in `SPEC`")
	flags.StringVar(&up.Config, "config", "", "this machine's own configuration `file`")
	flags.BoolVar(&advisory, "advisory", false, "run without the fence that keeps jobs off each other's\nGPUs, if the kernel cannot provide it")
	command.MarkFlagsMutuallyExclusive("login", "simulate")
	return command
}

func nameNode(node *daemon.Node) error {
	if node.Simulated == nil {
		node.Name = cmp.Or(node.Name, instance.HostName())
		return nil
	}
	if node.Name != "" && node.Name != node.Simulated.Name {
		return errors.New("--name and --simulate conflict; the name is part of SPEC")
	}
	node.Name = node.Simulated.Name
	return nil
}

func parseJoin(addresses, text string) ([]string, trust.Token, error) {
	controllers := strings.Split(addresses, ",")
	for _, address := range controllers {
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
			return nil, trust.Token{}, fmt.Errorf("%.80q is not HOST:PORT; copy the line that `tessel token` prints", address)
		}
	}
	if text == "-" {
		text, _ = bufio.NewReader(os.Stdin).ReadString('\n')
	}
	token, err := trust.ParseToken(text)
	return controllers, token, err
}

func machinesCommand(a *cli.App) *cobra.Command {
	return a.WithTable(&cobra.Command{Use: "machines", Short: "List the machines that have joined, including login hosts", Example: "  tessel machines", Args: cobra.NoArgs},
		func(ctx context.Context, _ []string) error {
			machines, err := a.Client().Machines(ctx)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return render.JSON(os.Stdout, render.MachinesOf(machines))
			case len(machines) == 0:
				cli.Say("No machine has joined. `tessel token` prints the line that adds one.")
				return nil
			}
			return a.Screen().Machines(machines)
		})
}

func removeCommand(a *cli.App) *cobra.Command {
	var force bool
	command := a.WithAction(&cobra.Command{
		Use: "remove NODE", Short: "Remove a node or a login host, and revoke its certificate", Args: cobra.ExactArgs(1),
		Example: "  sudo tessel drain --wait n2 && sudo tessel remove n2\n  sudo tessel remove --force n2      # at once, as when it is not to be trusted",
	}, func(ctx context.Context, args []string) error {
		name, err := inventory.ParseNodeName(args[0])
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		if err := a.Client().RemoveNode(ctx, name, force); err != nil {
			return err
		}
		cli.Say("Removed %s. If it still runs, `tessel down --cancel` there stops its shim and any jobs.", name)
		return nil
	})
	command.Flags().BoolVar(&force, "force", false, "remove the node even if it has jobs, which end as lost")
	return command
}
