package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func sreportOptions() *getopt.Table {
	return newOptions("help|usage|h all_clusters|a noheader|n parsable|p parsable2|P quiet|Q t= tres|T=")
}

func sreportCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "sreport [options] REPORT [start=TIME] [end=TIME]", Short: "Add up GPU time, as in Slurm",
		Long: `Add up GPU time, as in Slurm. By default the period is yesterday.

  cluster utilization                 a GPU with any job on it is allocated
  cluster AccountUtilizationByUser    with accounts=LIST and users=LIST
  user top                            with topcount=N

  -T gres/gpu[:MODEL],... or all      -t seconds|minutes|hours|percent|hourper
  -n  no heading    -P  cells between bars    format=FIELDS`,
		Example: "  sreport -t percent -T all cluster utilization start=now-7days end=now",
	}, (*call).sreport)
}

// useReport is one of sreport's.
type useReport struct {
	title, format string
	by            []usage.Dimension
	// arrange takes a row for each of the groups, of one TRES.
	arrange func(rows []*slurmout.Use) []*slurmout.Use
}

func reportNamed(words []string, where getopt.Given) (useReport, error) {
	byPayer := []usage.Dimension{usage.ByModel, usage.ByAccount, usage.ByUser}
	switch keyword(words[0], "cluster user") + " " + keyword(words[1], "utilization accountutilizationbyuser topusage") {
	case "cluster utilization":
		return useReport{"Cluster Utilization", "Cluster,TRESName,Allocated,Down,PlannedDown,Idle,Planned,Reported", byPayer[:1], slices.Clip[[]*slurmout.Use]}, nil
	case "cluster accountutilizationbyuser":
		return useReport{"Cluster/Account/User Utilization", "Cluster,Accounts,Login,Proper,TRESName,Used", byPayer, withAccountSums}, nil
	case "user topusage":
		count, err := script.ParsePositive(cmp.Or(where.Last("topcount"), "10"))
		return useReport{fmt.Sprintf("Top %d Users", count), "Cluster,Login,Proper,Accounts,TRESName,Used", byPayer, func(rows []*slurmout.Use) []*slurmout.Use {
			slices.SortStableFunc(rows, func(a, b *slurmout.Use) int { return cmp.Compare(b.Allocated(), a.Allocated()) })
			return rows[:min(count, len(rows))]
		}}, err
	}
	return useReport{}, errNoSuchReport
}

var errNoSuchReport = errors.New("the reports are `cluster utilization`, `cluster AccountUtilizationByUser` and `user top`; `tessel report` has more")

func withAccountSums(rows []*slurmout.Use) (all []*slurmout.Use) {
	var sum *slurmout.Use
	for _, row := range rows {
		if sum == nil || sum.Account != row.Account {
			sum = &slurmout.Use{TRES: row.TRES, Account: row.Account, Total: row.Total}
			all = append(all, sum)
		}
		sum.Add(&row.Amounts)
		all = append(all, row)
	}
	return all
}

func (c *call) sreport(ctx context.Context) error {
	if len(c.operands) < 2 {
		return errNoSuchReport
	}
	c.fromVariables("TRES")
	where, err := conditionsOf(c.operands[2:], "start end format accounts users topcount clusters", "")
	if err != nil {
		return err
	}
	report, reportErr := reportNamed(c.operands, where)
	unit, unitErr := slurmout.ParseTimeUnit(c.Last("t"))
	from, fromErr := slurm.ParsePast(cmp.Or(where.Last("start"), "yesterday"), time.Now())
	to, toErr := slurm.ParsePast(cmp.Or(where.Last("end"), "today"), time.Now())
	if err := cmp.Or(reportErr, unitErr, fromErr, toErr); err != nil {
		return err
	}
	if !where.Has("end") && !from.Before(to) {
		to = time.Now()
	}
	sums, err := c.Client().Report(ctx, &usage.Query{From: from, To: to, By: report.by})
	if err != nil {
		return err
	}
	names, err := tresNames(c.List("tres"), sums)
	var rows []*slurmout.Use
	for _, name := range names {
		rows = append(rows, report.arrange(usesOf(name, sums, where))...)
	}
	layout, layoutErr := slurmout.UseFields(unit, rows).ParseGrid(cmp.Or(where.Last("format"), report.format))
	if err := cmp.Or(err, layoutErr); err != nil {
		return err
	}
	if rule := strings.Repeat("-", 80); !c.Has("noheader") {
		fmt.Printf("%s\n%s %s - %s\nUsage reported in %s\n%[1]s\n", rule, report.title, slurmout.Moment(from, ""), slurmout.Moment(to.Add(-time.Second), ""), unit.Name)
	}
	return layout.PrintRows(os.Stdout, c.grid(), rows)
}

const allGPUs = "gres/gpu"

func tresOf(row usage.Row) string { return allGPUs + ":" + strings.ToLower(row.Keys[0]) }

func tresNames(asked []string, sums *usage.Report) (names []string, err error) {
	if len(asked) == 0 {
		return []string{allGPUs}, nil
	}
	for _, name := range asked {
		switch name = strings.ToLower(name); {
		case name == "all":
			models := map[string]bool{allGPUs: true}
			for _, row := range sums.Rows {
				models[tresOf(row)] = true
			}
			names = append(names, slices.Sorted(maps.Keys(models))...)
		case name == allGPUs || strings.HasPrefix(name, allGPUs+":"):
			names = append(names, name)
		default:
			return nil, fmt.Errorf("-T %.40s is not supported; Tessel adds up gres/gpu and gres/gpu:MODEL, with shards and instances among them", name)
		}
	}
	return names, nil
}

// usesOf adds up the models of one TRES, for each account and user. gres/gpu:a100 also has the model A100-80.
func usesOf(tres string, sums *usage.Report, where getopt.Given) (rows []*slurmout.Use) {
	byPayer := map[[2]string]*slurmout.Use{}
	var total usage.GPUSeconds
	for _, row := range sums.Rows {
		if own := tresOf(row); tres != allGPUs && own != tres && !strings.HasPrefix(own, tres+"-") {
			continue
		}
		total += row.Capacity()
		var payer [2]string
		copy(payer[:], row.Keys[1:])
		if !admits(where.List("accounts"), payer[0]) || !admits(where.List("users"), payer[1]) {
			continue
		}
		if byPayer[payer] == nil {
			byPayer[payer] = &slurmout.Use{TRES: tres, Account: payer[0], User: payer[1]}
			rows = append(rows, byPayer[payer])
		}
		byPayer[payer].Add(&row.Amounts)
	}
	for _, row := range rows {
		row.Total = total
	}
	slices.SortFunc(rows, func(a, b *slurmout.Use) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.User, b.User))
	})
	return rows
}
