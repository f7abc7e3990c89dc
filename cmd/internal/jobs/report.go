package jobs

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func reportCommand(a *cli.App) *cobra.Command {
	var query usage.Query
	var asCSV bool
	var from string
	command := a.WithTable(&cobra.Command{
		Use: "report", Short: "Report who held the GPUs, and where the other GPU time went", Args: cobra.NoArgs,
		Example: "  tessel report --by user --from last-month --to last-month\n  tessel report --by day,model --from 7d --csv\n  tessel report --waste --from yesterday",
	}, func(ctx context.Context, _ []string) (err error) {
		if asCSV && a.JSON {
			return cli.Usagef("--csv and --json conflict; give one of them")
		}
		if len(query.By) == 0 {
			query.By = []usage.Dimension{usage.ByModel}
		}
		if from != "" {
			if query.From, err = job.ParsePast(from, time.Now(), false); err != nil {
				return cli.Usagef("--from %s: %w", from, err)
			}
		}
		query.Zone = ownZone()
		report, err := a.Client().Report(ctx, &query)
		if err != nil {
			return err
		}
		defer a.Warn(report.Notes)
		switch {
		case asCSV:
			return render.ReportCSV(os.Stdout, &query, report)
		case query.Waste && a.JSON:
			return render.JSON(os.Stdout, render.WasteOf(report))
		case query.Waste:
			return a.Screen().Waste(report)
		case a.JSON:
			return render.JSON(os.Stdout, render.ReportOf(&query, report))
		default:
			return a.Screen().Report(&query, report)
		}
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(cli.ListValue(&query.By, cli.AsIs[usage.Dimension]), "by", "group by this `list` of columns: model, node, gpu,\nday, month, user, account, queue, job or name")
	flags.StringVar(&from, "from", "", "start `time`, such as 7d, last-month or 2027-01-31")
	flags.Var(cli.FlagValue(&query.To, func(text string) (time.Time, error) { return job.ParsePast(text, time.Now(), true) }),
		"to", "end `time`; a day or month that you name is included")
	flags.StringVarP(&query.User, "user", "u", "", "only this `user`")
	flags.StringVar(&query.Account, "account", "", "only this `account`")
	flags.StringVarP(&query.Queue, "queue", "q", "", "only this `queue`")
	flags.StringVar(&query.Model, "model", "", "only this `model`")
	flags.StringVar(&query.Node, "node", "", "only this `node`")
	flags.BoolVar(&query.Waste, "waste", false, "list who held the most GPU time without using it")
	flags.BoolVar(&query.Reprice, "reprice", false, "use today's prices instead of the prices at the time")
	flags.BoolVar(&asCSV, "csv", false, "print CSV")
	return command
}

// ownZone gives the time zone that TZ names, or "" for the controller's.
func ownZone() string {
	if zone, set := os.LookupEnv("TZ"); set && !strings.HasPrefix(strings.TrimPrefix(zone, ":"), "/") {
		return time.Local.String()
	}
	return ""
}
