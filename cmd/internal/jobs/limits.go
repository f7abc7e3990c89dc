package jobs

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func limitsCommand(a *cli.App) *cobra.Command {
	var user string
	command := a.WithTable(&cobra.Command{
		Use: "limits", Short: "Show each limit and budget beside its use", Args: cobra.NoArgs,
		Long: `Show each limit and budget beside its use.

A per-user limit is listed for you, and for each user who has jobs or a [[user]]
table. Operators change limits and budgets with ` + "`tessel policy set`.",
		Example: "  tessel limits\n  tessel limits --user alice --json",
	}, func(ctx context.Context, _ []string) error {
		limits, budgets, err := a.Client().Limits(ctx)
		ofAnother := func(scope policy.Scope) bool { return user != "" && scope.User != "" && scope.User != user }
		limits = slices.DeleteFunc(limits, func(l policy.LimitUse) bool { return ofAnother(l.Scope) })
		budgets = slices.DeleteFunc(budgets, func(b *budget.Standing) bool { return ofAnother(b.Scope) })
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(os.Stdout, render.LimitsOf(limits, budgets))
		case len(limits)+len(budgets) == 0:
			cli.Say("No limit or budget applies.")
			return nil
		}
		return a.Screen().Limits(limits, budgets)
	})
	command.Flags().StringVarP(&user, "user", "u", "", "leave out the limits of users other than this `user`")
	return command
}

func licensesCommand(a *cli.App) *cobra.Command {
	period := job.Period{From: time.Now().Add(-30 * job.Day)}
	command := a.WithTable(&cobra.Command{
		Use: "licenses", Aliases: []string{"licences"}, Short: "Show who has each license, and how much it has been used", Args: cobra.NoArgs,
		Example: "  tessel licenses\n  tessel licenses --from last-month --to last-month --json",
	}, func(ctx context.Context, _ []string) error {
		if !period.To.IsZero() && !period.From.Before(period.To) {
			return cli.Usagef("the period ends before it begins; give an earlier --from")
		}
		uses, err := a.Client().Licenses(ctx, period)
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(os.Stdout, render.LicensesOf(uses))
		case len(uses) == 0:
			cli.Say("The cluster counts no licenses. An operator adds one with a [[license]] table.")
			return nil
		}
		return a.Screen().Licenses(uses, period)
	})
	past := func(end bool) func(string) (time.Time, error) {
		return func(text string) (time.Time, error) { return job.ParsePast(text, time.Now(), end) }
	}
	command.Flags().Var(cli.FlagValue(&period.From, past(false)), "from", "count use from this `time`, such as 7d or last-month (30d)")
	command.Flags().Var(cli.FlagValue(&period.To, past(true)), "to", "count use up to this `time`; a day or month is included")
	return command
}
