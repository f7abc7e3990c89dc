package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const advisoryByFlag = "--advisory was given"

func upCommand(a *cli.App) *cobra.Command {
	var up daemon.Up
	var specs []string
	var host, advisory bool
	command := a.WithAction(&cobra.Command{
		Use: "up", Short: "Start the controller and this machine's node, in the background", Args: cobra.NoArgs,
		Long: `Start the controller and this machine's node, in the background.

No configuration is needed. If you run this command again, it starts only what
is not running. With no flags, it uses the same nodes and configuration as last
time. If Tessel's package is installed, it enables and starts the systemd units.

SPEC is one simulated node: NAME=COUNTxMODEL, then any of ,cpus=N ,mem=SIZE
,mig=dynamic or ,mig=3g.20gb/2g.10gb (a fixed layout) and ,driver=BRANCH.`,
		Example: "  sudo tessel up\n  tessel up --simulate a=8xH100 --simulate b=4xT4,cpus=16",
	}, func(ctx context.Context, _ []string) (err error) {
		up.Instance = a.Instance
		if up.Nodes, err = ParseNodes(specs, host); err != nil {
			return cli.UsageError{Cause: err}
		}
		if up.Config != "" {
			if up.Config, err = filepath.Abs(up.Config); err != nil {
				return err
			}
		}
		return runUp(ctx, &up, advisory)
	})
	command.Flags().Var(cli.FlagValue(&up.Listen, parseListen), "listen", "let other machines join at this TCP `address`, such as\n:7411; --listen off stops listening")
	command.Flags().StringVar(&up.Config, "config", "", "the configuration `file`")
	command.Flags().StringArrayVar(&specs, "simulate", nil, "start a simulated node, as `SPEC` says; may be repeated")
	command.Flags().BoolVar(&host, "real", false, "use this machine's real hardware, after an earlier\ntessel up --simulate")
	command.Flags().BoolVar(&advisory, "advisory", false, "run without the fence that keeps jobs off each other's\nGPUs, if the kernel cannot provide it")
	return command
}

func parseListen(text string) (address configs.Address, err error) {
	address = configs.Address(text)
	if address != daemon.NoListening {
		err = address.UnmarshalText([]byte(text))
	}
	return address, err
}

func runUp(ctx context.Context, up *daemon.Up, advisory bool) error {
	if advisory {
		up.Advisory = advisoryByFlag
	}
	nodes, err := up.Run(ctx)
	if errors.As(err, new(daemon.FenceError)) {
		return fmt.Errorf("%w; fix that, or run `tessel up --advisory`, under which jobs can open each other's GPUs", err)
	}
	if err == nil {
		tellUp(up, nodes)
	}
	return err
}

// ParseNodes reads the values of --simulate. With host, the machine itself is a node too.
func ParseNodes(specs []string, host bool) (nodes []daemon.Node, err error) {
	if host {
		nodes = append(nodes, daemon.Node{Name: instance.HostName()})
	}
	for _, text := range specs {
		spec, err := sim.ParseSpec(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(nodes, func(n daemon.Node) bool { return n.Name == spec.Name }) {
			return nil, fmt.Errorf("two nodes are named %s; give each its own name", spec.Name)
		}
		nodes = append(nodes, daemon.Node{Name: spec.Name, Simulated: &spec})
	}
	return nodes, nil
}

func tellUp(up *daemon.Up, nodes []link.NodeView) {
	state, whom := "up", "all users of this machine"
	if len(up.Started) == 0 {
		state = "already up"
	}
	if os.Geteuid() != 0 {
		whom = "only you"
	} else if private := up.Instance.PrivateParent(); private != "" {
		whom = "only root, since other users cannot enter " + private
	}
	reboot := "It does not survive a reboot: run `tessel up` again after one."
	if daemon.Packaged(up.Instance) {
		reboot = "It runs under systemd, and survives a reboot."
	}
	cli.Say("Tessel is %s in %s, and serves %s. %s", state, up.Instance.Folder, whom, reboot)
	screen := render.NewScreen(os.Stderr)
	for _, n := range nodes {
		hardware := render.Hardware(&n)
		if n.Simulated {
			hardware += " (simulated)"
		}
		screen.Paragraph("  ", fmt.Sprintf("%s: %s, %s CPUs, %s, %s fence", n.Name, hardware, n.Hardware.CPUs, n.Hardware.Memory, n.Fence))
	}
	screen.Notes(nodes, false)
	if up.Listen != "" {
		cli.Say("`tessel token` prints the line that adds another machine.")
	}
}

func downCommand(a *cli.App) *cobra.Command {
	var down daemon.Down
	var yes bool
	command := a.WithAction(&cobra.Command{
		Use: "down", Short: "Stop the daemons; jobs run on unless --cancel is given", Args: cobra.NoArgs,
		Example: "  sudo tessel down\n  sudo tessel down --shim\n  sudo tessel down --cancel --yes",
	}, cli.Interruptible(func(ctx context.Context, _ []string) error {
		var slow *time.Timer
		down.Instance = a.Instance
		down.Confirm = func(jobs int) bool { return yes || confirm(ctx, jobs) }
		down.Waiting = func(ids []job.ID) {
			slow = time.AfterFunc(2*time.Second, func() { cli.Say("Waiting up to their grace time for %s to end.", job.Count(len(ids), "job")) })
		}
		err := down.Run(ctx)
		if slow != nil {
			slow.Stop()
		}
		if err != nil {
			return err
		}
		tellDown(&down)
		return nil
	}))
	command.Flags().BoolVar(&down.Cancel, "cancel", false, "cancel every job, and leave no process or cgroup behind")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before cancelling")
	command.Flags().BoolVar(&down.OnlyShims, "shim", false, "stop only this machine's shim (the daemon that runs jobs),\nfor example before a GPU reset or a driver upgrade")
	command.Flags().BoolVar(&down.OnlyController, "controller", false, "stop only the controller")
	command.MarkFlagsMutuallyExclusive("cancel", "shim", "controller")
	return command
}

// confirm asks only on a terminal. A count of 0 means that it is not known.
func confirm(ctx context.Context, jobs int) bool {
	if !cli.IsTerminal(os.Stdin) {
		return true
	}
	what := job.Count(jobs, "job")
	if jobs == 0 {
		what = "all jobs"
	}
	fmt.Fprintf(os.Stderr, "Cancel %s, of all users? [y/N] ", what)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func tellDown(down *daemon.Down) {
	if down.Cancelled > 0 {
		cli.Say("Cancelled %s.", job.Count(down.Cancelled, "job"))
	}
	which := "shim"
	if down.OnlyController {
		which = "controller"
	}
	switch one := down.OnlyShims || down.OnlyController; {
	case one && !down.WasRunning:
		cli.Say("No %s was running in %s.", which, down.Instance.Folder)
	case one:
		cli.Say("The %s is down, until `tessel up` starts it again.", which)
	case !down.WasRunning && down.Cancelled == 0:
		cli.Say("Tessel was not running in %s.", down.Instance.Folder)
	case daemon.Packaged(down.Instance):
		cli.Say("Tessel is down, and stays down after a reboot.")
	default:
		cli.Say("Tessel is down.")
	}
	if len(down.RunOn) > 0 {
		cli.Say("These jobs run on, and `tessel up` takes them over again:")
	}
	for _, node := range slices.Sorted(maps.Keys(down.RunOn)) {
		for _, id := range down.RunOn[node] {
			fmt.Printf("job %s on %s\n", id, node)
		}
	}
}
