package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func sacctOptions() *getopt.Table {
	return newOptions(`help|usage|h account|accounts|A= allclusters|L allocations|X allusers|a array brief|b delimiter= endtime|E= expand-patterns
		format|fields|o= helpformat|e jobs|job|j= long|l name= noconvert nodelist|N= noheader|n parsable|p parsable2|P partition|r= qos|q=
		starttime|S= states|state|s= units= user|uid|u=`).
		Refusing("duplicates|D", "`tessel show` lists a job's earlier attempts").
		Refusing("batch-script|B env-vars", "keep a copy of the script").
		Refusing(`truncate|T gid|group|g= associations|x= constraints|C= flags|F= reason|R= wckeys|W= nnodes|i= ncpus|I= timelimit-min|k= timelimit-max|K=
			completion|c file|f= whole-hetjob?`, "list more jobs with -P, and filter the output")
}

func sacctCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "sacct [options]", Short: "List jobs that have run, as in Slurm",
		Long: `List jobs that have run, as in Slurm. By default they are your own, since midnight.

  -j IDS   -u USERS   -a  everyone's   --name NAMES   -r PARTITIONS   -A ACCOUNTS
  -S TIME  -E TIME    -s STATES        -N NODES       -q QOS
  -o FIELDS           such as JobID,JobName%30; --helpformat lists them
  -X  no steps        -b, -l  fewer or more columns   -n  no heading
  -P, -p              cells between bars, or --delimiter
  --units K|M|G|T     --noconvert      --array  a row for each member`,
		Example: "  sacct -j 12 -o JobID,State,Elapsed,MaxRSS\n  sacct -X -S now-7days -s failed -E now",
	}, (*call).sacct)
}

func (c *call) accountFormat() string {
	switch {
	case c.Has("format"):
		return strings.Join(c.List("format"), ",")
	case c.Has("brief"):
		return "JobID,State,ExitCode"
	case c.Has("long"):
		return "JobID,JobIDRaw,JobName,Partition,MaxRSS,AveRSS,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,ConsumedEnergy,ReqTRES,AllocTRES,TRESUsageInTot"
	}
	return cmp.Or(os.Getenv("SACCT_FORMAT"), "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode")
}

// accountPeriod has Slurm's defaults: all time for ids, one moment for states, and otherwise today.
func (c *call) accountPeriod(now time.Time) (period job.Period, err error) {
	start := "today"
	if c.Has("jobs") {
		start = "1970-01-02"
	} else if c.Has("states") {
		start = "now"
	}
	if period.From, err = slurm.ParsePast(cmp.Or(c.Last("starttime"), start), now); err != nil {
		return period, err
	}
	switch {
	case c.Has("endtime"):
		period.To, err = slurm.ParsePast(c.Last("endtime"), now)
	case c.Has("states") && !c.Has("jobs"):
		period.To = period.From
	}
	if err == nil && !period.To.IsZero() && period.To.Before(period.From) {
		err = errors.New("the period ends before it begins; give an earlier -S")
	}
	return period, err
}

// overlaps takes a span that has no end if to is zero. A period includes the whole of its last second.
func overlaps(period job.Period, from, to time.Time) bool {
	return (period.To.IsZero() || from.Unix() <= period.To.Unix()) && (to.IsZero() || to.Unix() >= period.From.Unix())
}

// wasInPeriod reports whether a job was in any of the filter's states during a period.
func (f *filter) wasInPeriod(j *slurmout.Job, period job.Period) bool {
	started, ended := j.Started(), j.Ended()
	return f.admitsState(slurmout.Pending) && overlaps(period, j.SubmittedAt, cmp.Or(started, ended)) ||
		f.admitsState(slurmout.Running) && !started.IsZero() && overlaps(period, started, ended) ||
		j.State.Ended() && f.admitsState(j.State) && overlaps(period, ended, ended)
}

func (c *call) sacct(ctx context.Context) error {
	table, listing := slurmout.AccountFields(), c.newListing()
	if c.Has("helpformat") {
		return c.PrintText(table.Help())
	}
	if units := strings.ToUpper(c.Last("units")); slices.Contains([]string{"K", "M", "G", "T", "P"}, units) {
		listing.Units = slurmout.Units(units[0])
	} else if units != "" {
		return fmt.Errorf("--units takes K, M, G, T or P, and not %.20q", units)
	}
	layout, layoutErr := table.ParseGrid(c.accountFormat())
	period, periodErr := c.accountPeriod(listing.Now)
	if err := cmp.Or(c.noOperands(), layoutErr, periodErr); err != nil {
		return err
	}
	f, err := c.newStepFilter(ctx, c.Given["jobs"])
	if err != nil {
		return err
	}
	if c.Has("allusers") {
		f.users = nil
	} else if !c.Has("user", "jobs") && os.Getuid() != 0 {
		f.keepToCaller()
	}
	selector := f.selector(layout.Needs(nil))
	selector.Ended, selector.Period = true, period
	selector.Detail.Steps = !c.Has("allocations") || slices.Contains(layout.Titles(), "DerivedExitCode")
	// Only the cells are kept, since a year's jobs would take gigabytes.
	type printedJob struct {
		key  int64
		rows [][]string
	}
	var printed []printedJob
	wanted := func(j *slurmout.Job) bool { return f.admits(j) && f.wasInPeriod(j, period) }
	if _, err := eachRow(ctx, c.Client(), selector, listing, wanted, func(j *slurmout.Job) {
		one := printedJob{key: j.IDKey(), rows: [][]string{layout.Cells(j)}}
		if !c.Has("allocations") {
			for _, row := range f.stepsOf(j) {
				one.rows = append(one.rows, layout.Cells(row))
			}
		}
		printed = append(printed, one)
	}); err != nil {
		return err
	}
	slices.SortStableFunc(printed, func(a, b printedJob) int { return cmp.Compare(a.key, b.key) })
	var rows [][]string
	for _, one := range printed {
		rows = append(rows, one.rows...)
	}
	return layout.PrintGrid(os.Stdout, c.grid(), rows)
}
