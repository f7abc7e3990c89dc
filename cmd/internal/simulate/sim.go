package simulate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func simCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{Use: "sim", Short: "Use and break simulated GPUs",
		Example: "  tessel submit -g 1 tessel sim burn --for 1m\n  tessel sim fault n:0 xid=79"}, burnCommand(a), faultCommand(a), rebootCommand(a))
}

// simulatedMachine gives the named node's; else the one that this job runs on; else the instance's first.
func simulatedMachine(a *cli.App, name inventory.NodeName) (*sim.Machine, error) {
	if root := os.Getenv(sim.RootVariable); root != "" && name == "" {
		return sim.Open(devfs.Root(root))
	}
	_, machine, err := simulatedNode(a, name)
	return machine, err
}

func simulatedNode(a *cli.App, name inventory.NodeName) (daemon.Node, *sim.Machine, error) {
	setup, err := daemon.LoadSetup(a.Instance)
	if err != nil {
		return daemon.Node{}, nil, err
	}
	for _, node := range setup.Nodes {
		if node.Simulated != nil && (name == "" || name == node.Name) {
			machine, err := sim.Open(a.Instance.SimRoot(node.Name))
			return node, machine, err
		}
	}
	return daemon.Node{}, nil, cli.Usagef("there is no such simulated node in %s; `tessel up --simulate n=4xT4` starts one", a.Instance.Folder)
}

func faultCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{
		Use: "fault NODE[:INDEX] FAULT", Short: "Break a simulated GPU or machine, or repair it", Args: cobra.ExactArgs(2),
		Long: `Break a simulated GPU or machine, or repair it.

Faults of one GPU, NODE:INDEX:
  xid=N            the driver reports Xid N (79: GPU fault, 31: program fault)
  double-bit       a memory error, which Ampere and later GPUs can isolate
  remap-failed     its faulty memory rows can no longer be remapped
  lost             it falls off the bus
  hang             calls to the driver about it never return
  busy             another client keeps its MIG layout and mode from changing
  missing          it is gone after the next tessel sim reboot
  exclusive        its compute mode admits one program
  prohibited       its compute mode admits no program
  clear            all of the GPU's faults are cleared, as by a reset

Faults of a whole machine, NODE:
  driver-mismatch  the driver's libraries were upgraded under its kernel module
  fabric           Fabric Manager is not ready, so CUDA cannot start
  reboot-needed    the driver asks for a reboot
  clear            all faults of the machine and its GPUs are cleared`,
		Example: "  tessel sim fault a:0 xid=48\n  tessel sim fault a driver-mismatch\n  tessel sim fault a clear",
	}, func(_ context.Context, args []string) error {
		target, err := link.ParseTarget(args[0])
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		_, machine, err := simulatedNode(a, target.Node)
		switch {
		case err != nil:
			return err
		case target.Index == nil:
			err = machine.BreakMachine(args[1])
		case int(*target.Index) >= len(machine.Cards):
			return cli.Usagef("there is no GPU %s; the node has %d, counted from 0", target, len(machine.Cards))
		default:
			err = machine.BreakCard(int(*target.Index), args[1])
		}
		if errors.Is(err, sim.ErrUnknownFault) {
			return cli.UsageError{Cause: err}
		}
		return err
	})
}

func rebootCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{Use: "reboot NODE", Short: "Cut a simulated node's power, and start it again",
		Example: "  tessel sim reboot n", Args: cobra.ExactArgs(1)},
		func(ctx context.Context, args []string) error {
			name, err := inventory.ParseNodeName(args[0])
			if err != nil {
				return cli.UsageError{Cause: err}
			}
			node, machine, err := simulatedNode(a, name)
			if err != nil {
				return err
			}
			return daemon.Reboot(ctx, a.Instance, node, machine)
		})
}

func burnCommand(a *cli.App) *cobra.Command {
	load, length := sim.Load{Memory: inventory.GiB, Utilization: 100}, 10*time.Second
	var node inventory.NodeName
	command := a.WithAction(&cobra.Command{
		Use: "burn", Short: "Act like a CUDA program on the job's simulated GPUs", Args: cobra.NoArgs,
		Example: "  tessel submit -g 1 tessel sim burn --mem 8G --util 60 --for 1m",
	}, func(context.Context, []string) error {
		machine, err := simulatedMachine(a, node)
		if err != nil {
			return err
		}
		gpus, err := machine.StartCUDA()
		if cuda.Is(err, cuda.NoDevice) {
			return errors.New("no CUDA-capable device is detected; a job gets GPUs with -g")
		}
		if err != nil {
			return err
		}
		release, err := machine.Use(gpus, load)
		if err != nil {
			return err
		}
		defer release()
		for _, gpu := range gpus {
			fmt.Printf("using %s at %d%% on %s\n", load.Memory, load.Utilization, gpu.UUID)
		}
		time.Sleep(length)
		return nil
	})
	flags := command.Flags()
	flags.Var(cli.FlagValue(&load.Memory, inventory.ParseBytes), "mem", "the memory `size` to take on each GPU (1G)")
	flags.Var(cli.FlagValue(&load.Utilization, parsePercent), "util", "how busy to keep each GPU, in `percent` (100)")
	flags.Var(cli.FlagValue(&length, job.ParseDuration), "for", "the `time` to run for (10s)")
	flags.BoolVar(&load.Graphics, "graphics", false, "act as a graphics program, not a compute program")
	flags.BoolVar(&load.Managed, "managed", false, "use managed memory, which evades the driver's cap")
	flags.Var(cli.FlagValue(&node, inventory.ParseNodeName), "node", "outside a job, the simulated `node` to run on")
	return command
}

func parsePercent(text string) (sim.Percent, error) {
	percent, err := job.AtLeast[sim.Percent](0)(strings.TrimSuffix(text, "%"))
	if err != nil || percent > 100 {
		return 0, errors.New("give a whole number from 0 to 100")
	}
	return percent, nil
}
