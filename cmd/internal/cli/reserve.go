package cli

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func (a *app) reserveCommand() *cobra.Command {
	return parent(&cobra.Command{Use: "reserve", Short: "Set GPUs aside for a person, an account or maintenance",
		Example: "  tessel reserve add --on n1 --for 2h\n  tessel reserve list"},
		a.reserveAddCommand(),
		a.tabulates(&cobra.Command{Use: "list", Short: "List the reservations that are not over",
			Example: "  tessel reserve list --json", Args: cobra.NoArgs},
			func(ctx context.Context, _ []string) error {
				all, err := a.client().SetAsides(ctx)
				switch {
				case err != nil:
					return err
				case a.json:
					return render.JSON(os.Stdout, render.SetAsidesOf(all))
				case len(all) == 0:
					say("Nothing is reserved.")
					return nil
				}
				return a.screen().SetAsides(all)
			}),
		a.does(&cobra.Command{Use: "remove ID...", Short: "Give reserved GPUs back to everyone",
			Example: "  tessel reserve remove 3", Args: cobra.MinimumNArgs(1)},
			func(ctx context.Context, args []string) error {
				for _, arg := range args {
					id, err := strconv.ParseUint(arg, 10, 63)
					if err != nil {
						return usagef("%q is not the id of a reservation; `tessel reserve list` lists them", arg)
					}
					if err := a.client().RemoveSetAside(ctx, job.SetAsideID(id)); err != nil {
						return err
					}
				}
				return nil
			}),
	)
}

func (a *app) reserveAddCommand() *cobra.Command {
	var request job.SetAsideRequest
	command := a.reads(&cobra.Command{
		Use: "add --on NODE --for TIME [flags]", Short: "Reserve GPUs over a period, and print the reservation's id", Args: cobra.NoArgs,
		Long: `Reserve GPUs over a period, and print the reservation's id.

The jobs of its users and accounts use it by themselves. With neither, it is for
maintenance. Other jobs start there only if they end before it begins, or are
preemptible and it is not for maintenance. It stops no job.`,
		Example: "  tessel reserve add --on n1 -g 4 --account vision --from 9:00 --for 8h\n" +
			"  tessel reserve add --on n1,n2 --from 'tomorrow 6:00' --for 2h --reason 'new driver'",
	}, func(ctx context.Context, _ []string) error {
		made, inTheWay, err := a.client().SetAside(ctx, &request)
		if err != nil {
			return err
		}
		if len(inTheWay) > 0 {
			say("Note: %s may still run there when it begins: %s. `tessel requeue` moves a job.", job.Count(len(inTheWay), "job"), job.List(inTheWay))
		}
		if a.json {
			return render.JSON(os.Stdout, render.SetAsideOf(made))
		}
		return a.printText(strconv.FormatInt(int64(made.ID), 10))
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(values(&request.Nodes, inventory.ParseNodeName), "on", "the `nodes`")
	flags.VarP(value(&request.GPUs, job.AtLeast(1)), "gpus", "g", "`N` GPUs on each; by default the whole node")
	flags.VarP(values(&request.Users, asIs[string]), "user", "u", "for these `users`")
	flags.Var(values(&request.Accounts, asIs[string]), "account", "for these `accounts`")
	flags.Var(value(&request.From, job.ParseFuture), "from", "from this `time`, such as +2h or 18:00 (now)")
	flags.Var(value(&request.For, job.ParseDuration), "for", "for this long a `time`, such as 4h")
	flags.StringVar(&request.Reason, "reason", "", "the `text` that others will see")
	return command
}
