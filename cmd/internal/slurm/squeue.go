package slurm

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func squeueOptions() *getopt.Table {
	return newOptions(`account|accounts|A= all|a array|r array-unique format|o= Format|O= helpformat|helpFormat hide iterate|i= jobs|job|j= long|l me
		name|n= noconvert nodelist|nodes|w= noheader|h only-job-state partition|partitions|p= priority|P qos|q= sibling sort|S= start
		licenses|L= states|t= steps|s? user|users|u=`).
		Refusing("reservation|R=", "pick jobs by their nodes, with -w")
}

func squeueCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "squeue [options]", Short: "List jobs, as in Slurm",
		Long: `List jobs, as in Slurm.

  -j IDS   -u USERS   --me   -n NAMES   -p PARTITIONS   -A ACCOUNTS   -q QOS
  -w NODES            -t STATES, or all for those that have just ended too
  -o FORMAT           such as "%.10i %j"; --helpformat lists the fields
  -O FIELDS           such as JobID:10,Name
  -S FIELDS           sort by these       -r  a row for each member of an array
  -l  more columns    -h  no heading      --start  expected starts
  -i SECONDS          repeat              -s  list the steps that run`,
		Example: "  squeue --me\n  squeue -h -t pending -o '%i %j %S'",
	}, (*call).squeue)
}

func (c *call) squeue(ctx context.Context) error {
	table, usual, order := slurmout.QueueFields(), "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R", "P,t"
	switch {
	case c.Has("steps"):
		table, usual, order = slurmout.StepFields(), "%.15i %.8j %.9P %.8u %.9M %N", "P"
		c.Given["jobs"], c.Given["states"] = slices.Concat(c.Given["jobs"], c.Given["steps"]), []string{"R,CG"}
	case c.Has("start"):
		usual, order = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R", "S"
		c.Default("states", "PD")
	case c.Has("long"):
		usual = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	}
	if c.Has("helpformat") {
		return c.PrintText(table.Help())
	}
	c.fromVariables("ACCOUNT ARRAY NAMES:name PARTITION QOS SORT STATES USERS:user")
	var ids []string
	if c.Has("jobs") { // Ids may also follow with spaces between them.
		ids, c.operands = slices.Concat(c.Given["jobs"], c.operands), nil
	}
	layout, layoutErr := layoutOf(c, table, usual)
	keys, orderErr := table.ParseOrder(cmp.Or(c.Last("sort"), order))
	if err := cmp.Or(c.noOperands(), layoutErr, orderErr); err != nil {
		return err
	}
	f, err := c.newStepFilter(ctx, ids)
	if err != nil {
		return err
	}
	if f.states == nil {
		f.states = liveStates()
	}
	client := c.Client()
	debug.SetGCPercent(300) // Nearly all that it allocates is garbage at once, so the heap stays small.
	return c.repeat(ctx, func() error {
		sheet := fields.Sheet[*slurmout.Job]{Layout: layout, Order: keys} // Those that wait stay in the order of their priority.
		detail, add := layout.Needs(keys), sheet.Add
		if c.Has("steps") {
			detail, add = job.Detail{Steps: true}, func(j *slurmout.Job) {
				rows := f.stepsOf(j)
				slices.SortStableFunc(rows, slurmout.ScriptLast)
				for _, row := range rows {
					if !row.State.Ended() {
						sheet.Add(row)
					}
				}
			}
		}
		records, err := f.recentRows(ctx, client, c.newListing(), detail, add)
		if err != nil {
			return err
		}
		if records == 0 && len(f.ids) == 1 && len(f.users) == 0 {
			return failWith("slurm_load_jobs error: Invalid job id specified")
		}
		return sheet.Print(os.Stdout, !c.Has("noheader"))
	})
}

func (c *call) newListing() *slurmout.Listing {
	listing := slurmout.NewListing()
	listing.EachMember = c.Has("array")
	if c.Has("noconvert") {
		listing.Units = 'M'
	}
	return listing
}
