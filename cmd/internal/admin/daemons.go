package admin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/systemd"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

// statusMisconfigured tells systemd not to restart a daemon. The usual 2 is also Go's status for a panic or a watchdog's abort.
const statusMisconfigured = 78

func foreground(a *cli.App, command *cobra.Command, serve func(context.Context, *daemon.Foreground) error) *cobra.Command {
	var f daemon.Foreground
	command.Args = cobra.NoArgs
	command.Flags().StringVar(&f.Config, "config", "", "the configuration `file`")
	command.Flags().BoolVar(&f.ByUp, daemon.ReadyFlag, false, "")
	command.Flags().Lookup(daemon.ReadyFlag).Hidden = true
	command.Flags().BoolVar(&f.BySystemd, daemon.UnitFlag, false, "")
	cli.Hide(command.Flags().Lookup(daemon.UnitFlag))
	return a.WithAction(command, cli.Interruptible(func(ctx context.Context, _ []string) error {
		tell := func(error) {}
		if f.ByUp {
			tell = daemon.Verdict()
		} else if f.BySystemd {
			tell = systemd.Notify
		}
		f.Instance, f.Ready = a.Instance, func() { tell(nil) }
		err := serve(ctx, &f)
		if err != nil {
			tell(err)
		}
		if f.BySystemd && errors.As(err, new(daemon.ConfigError)) {
			return cli.StatusError{Cause: err, Status: statusMisconfigured}
		}
		return err
	}))
}

func controllerCommand(a *cli.App) *cobra.Command {
	var owners map[string]string
	command := foreground(a, &cobra.Command{Use: "controller", Short: "Run the controller in the foreground",
		Example: "  tessel controller --config /etc/tessel/tessel.toml"},
		func(ctx context.Context, f *daemon.Foreground) error { return f.RunController(ctx, owners) })
	command.Flags().StringToStringVar(&owners, daemon.OwnersFlag, nil, "")
	cli.Hide(command.Flags().Lookup(daemon.OwnersFlag))
	return command
}

func shimCommand(a *cli.App) *cobra.Command {
	var node daemon.Node
	command := foreground(a, &cobra.Command{Use: "shim", Short: "Run a node's shim (the daemon that runs jobs) in the foreground",
		Example: "  sudo tessel shim --name n1"},
		func(ctx context.Context, f *daemon.Foreground) (err error) {
			if err := nameNode(&node); err != nil {
				return cli.UsageError{Cause: err}
			}
			if f.BySystemd {
				if node, err = daemon.StoredNode(f.Instance, node.Name); err != nil {
					return err
				}
			}
			return f.RunShim(ctx, node)
		})
	flags := command.Flags()
	flags.Var(cli.FlagValue(&node.Name, inventory.ParseNodeName), "name", "the node's `name` (default: the\nhost name)")
	flags.Var(cli.OptionalValue(&node.Simulated, sim.ParseSpec), "simulate", "simulate the node in `SPEC`")
	flags.BoolVar(&node.Login, "login", false, "run no jobs, on a machine that\njoined with --login")
	flags.StringVar(&node.Advisory, "advisory", "", "run without the GPU fence, for\nthis `reason`")
	flags.Lookup("advisory").NoOptDefVal = advisoryByFlag
	return command
}
