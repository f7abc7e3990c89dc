package admin

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func reserveCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{Use: "reserve", Short: "Set GPUs aside for a person, an account or maintenance",
		Example: "  tessel reserve add --on n1 --for 2h\n  tessel reserve list"},
		reserveAddCommand(a),
		a.WithTable(&cobra.Command{Use: "list", Short: "List the reservations that are not over",
			Example: "  tessel reserve list --json", Args: cobra.NoArgs},
			func(ctx context.Context, _ []string) error {
				all, err := a.Client().SetAsides(ctx)
				switch {
				case err != nil:
					return err
				case a.JSON:
					return render.JSON(os.Stdout, render.SetAsidesOf(all))
				case len(all) == 0:
					cli.Say("Nothing is reserved.")
					return nil
				}
				return a.Screen().SetAsides(all)
			}),
		a.WithAction(&cobra.Command{Use: "remove ID...", Short: "Give reserved GPUs back to everyone",
			Example: "  tessel reserve remove 3", Args: cobra.MinimumNArgs(1)},
			func(ctx context.Context, args []string) error {
				for _, arg := range args {
					id, err := strconv.ParseUint(arg, 10, 63)
					if err != nil {
						return cli.Usagef("%q is not the id of a reservation; `tessel reserve list` lists them", arg)
					}
					if err := a.Client().RemoveSetAside(ctx, job.SetAsideID(id)); err != nil {
						return err
					}
				}
				return nil
			}),
	)
}

func reserveAddCommand(a *cli.App) *cobra.Command {
	var request job.SetAsideRequest
	command := a.WithJSON(&cobra.Command{
		Use: "add --on NODE --for TIME|--until-resumed [flags]", Short: "Reserve GPUs over a period, and print the reservation's id", Args: cobra.NoArgs,
		Long: `Reserve GPUs over a period, and print the reservation's id.

Jobs of the users and accounts that you name use the reserved GPUs
automatically. Any other job starts on those GPUs only if it will end before the
reservation begins, or if it is preemptible. Running jobs are not stopped unless
you give --evict.

A reservation with no --user and no --account is for maintenance, and keeps
preemptible jobs out too. An operator can still run a job there, with
"tessel submit --maintenance --on NODE".`,
		Example: "  tessel reserve add --on n1 -g 4 --account vision --from 9:00 --for 8h\n" +
			"  tessel reserve add --on n1,n2 --from 'tomorrow 6:00' --for 2h --reason upgrade\n" +
			"  tessel reserve add --on '*' --from 18:00 --until-resumed --evict",
	}, func(ctx context.Context, _ []string) error {
		made, inTheWay, err := a.Client().SetAside(ctx, &request)
		if err != nil {
			return err
		}
		if len(inTheWay) > 0 && request.Evicts {
			cli.Say("Note: when it begins it evicts what still runs of %s: %s. Any with --no-rerun then fails.", job.Count(len(inTheWay), "job"), job.List(inTheWay))
		} else if len(inTheWay) > 0 {
			cli.Say("Note: %s may still run there when it begins: %s. `tessel requeue` moves a job.", job.Count(len(inTheWay), "job"), job.List(inTheWay))
		}
		if a.JSON {
			return render.JSON(os.Stdout, render.SetAsideOf(made))
		}
		return a.PrintText(strconv.FormatInt(int64(made.ID), 10))
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(cli.ListValue(&request.Nodes, cli.AsIs[string]), "on", "the `nodes`, or patterns such as '*' for all")
	flags.VarP(cli.FlagValue(&request.GPUs, job.AtLeast(1)), "gpus", "g", "`N` GPUs on each; by default the whole node")
	flags.VarP(cli.ListValue(&request.Users, cli.AsIs[string]), "user", "u", "for these `users`")
	flags.Var(cli.ListValue(&request.Accounts, cli.AsIs[string]), "account", "for these `accounts`")
	flags.Var(cli.FlagValue(&request.From, job.ParseFuture), "from", "from this `time`, such as +2h or 18:00 (now)")
	flags.Var(cli.FlagValue(&request.For, job.ParseDuration), "for", "the length of `time` to reserve, such as 4h")
	flags.BoolVar(&request.UntilResumed, "until-resumed", false, "keep each node reserved until tessel resume NODE")
	flags.BoolVar(&request.Evicts, "evict", false, "when the reservation begins, stop the jobs in its way\nand queue them again")
	flags.StringVar(&request.Reason, "reason", "", "the `text` that others will see")
	return command
}
