package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func declareDeadCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{
		Use: "declare-dead NODE", Short: "Give up the jobs of a node that does not answer", Args: cobra.ExactArgs(1),
		Long: `Give up the jobs of a node that does not answer. The node stays in the cluster.

The node's jobs end as node_lost. A job that has --rerun-if-lost or a retry left
runs again at once. So be sure that the machine is off: if it has only lost its
network, such a job runs twice for a while. When the node comes back, Tessel
stops the old copies of those jobs, and the node takes jobs again.`,
		Example: "  sudo tessel declare-dead n2",
	}, func(ctx context.Context, args []string) error {
		name, err := inventory.ParseNodeName(args[0])
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		lost, err := a.Client().DeclareDead(ctx, name)
		if err == nil {
			cli.Say("Gave up %s on %s. It takes jobs again when it connects.", job.Count(len(lost), "job"), name)
		}
		return err
	})
}
