package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
)

func sinfoOptions() *getopt.Table {
	return newOptions(`all|a dead|d exact|e format|o= Format|O= helpformat|helpFormat hide iterate|i= list-reasons|R long|l Node|N noconvert nodes|n=
		noheader|h partition|partitions|p= responding|r sort|S= states|t= summarize|s`).
		Refusing("reservation|T", "use `scontrol show reservation`")
}

func sinfoCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "sinfo [options]", Short: "List partitions and nodes, as in Slurm",
		Long: `List partitions and nodes, as in Slurm. A partition is a queue.

  -p PARTITIONS   -n NODES   -t STATES   -d  only silent nodes   -r  only the others
  -N  a row for each node    -s  totals  -R  why nodes are down  -l  more columns
  -o FORMAT       such as "%N %G"; --helpformat lists the fields
  -O FIELDS       such as NodeHost,Gres:30,GresUsed:30
  -S FIELDS       sort by these          -h  no heading          -i SECONDS  repeat`,
		Example: "  sinfo\n  sinfo -N -O NodeHost,Gres,GresUsed",
	}, (*call).sinfo)
}

func (c *call) partitions(ctx context.Context) ([]*slurmout.Partition, error) {
	client := c.Client()
	queues, err := client.Queues(ctx)
	if err != nil {
		return nil, err
	}
	nodes, nodesErr := client.Nodes(ctx)
	outline, outlineErr := client.Outline(ctx)
	return slurmout.Partitions(queues, nodes, outline), cmp.Or(nodesErr, outlineErr)
}

// nodeFormat makes the columns of names as wide as the longest.
func (c *call) nodeFormat(partitions []*slurmout.Partition) string {
	partitionWidth, nodeWidth := len("PARTITION"), len("NODELIST")
	for _, p := range partitions {
		partitionWidth = max(partitionWidth, len(p.Name)+len("*"))
		for _, n := range p.Nodes {
			nodeWidth = max(nodeWidth, len(n.Name))
		}
	}
	switch long := c.Has("long"); {
	case c.Has("summarize"):
		return fmt.Sprintf("%%%dP %%.5a %%.10l %%.16F %%N", partitionWidth)
	case c.Has("list-reasons") && long:
		return "%20E %12U %19H %6t %N"
	case c.Has("list-reasons"):
		return "%20E %9u %19H %N"
	case c.Has("Node") && long:
		return fmt.Sprintf("%%%dN %%.6D %%.%dP %%.11T %%4c %%.8z %%.6m %%.8d %%.6w %%.8f %%20E", nodeWidth, partitionWidth)
	case c.Has("Node"):
		return fmt.Sprintf("%%%dN %%.6D %%.%dP %%6t", nodeWidth, partitionWidth)
	case long:
		return fmt.Sprintf("%%%dP %%.5a %%.10l %%.10s %%.4r %%.8h %%.10g %%.6D %%.11T %%N", partitionWidth)
	}
	return fmt.Sprintf("%%%dP %%.5a %%.10l %%.6D %%.6t %%N", partitionWidth)
}

func (c *call) sinfo(ctx context.Context) error {
	table := slurmout.NodeFields()
	if c.Has("helpformat") {
		return c.PrintText(table.Help())
	}
	if err := c.noOperands(); err != nil {
		return err
	}
	c.fromVariables("PARTITION SORT")
	if c.Has("list-reasons") {
		c.Default("states", "down,drain")
	}
	return c.repeat(ctx, func() error {
		partitions, err := c.partitions(ctx)
		if err != nil {
			return err
		}
		layout, layoutErr := layoutOf(c, table, c.nodeFormat(partitions))
		rows, rowsErr := c.nodeRows(partitions)
		if err := cmp.Or(layoutErr, rowsErr); err != nil {
			return err
		}
		if c.Has("Node") {
			slices.SortStableFunc(rows, func(a, b *slurmout.Group) int { return slurm.CompareHosts(a.Nodes[0].Name, b.Nodes[0].Name) })
		} else {
			rows = slurmout.Groups(rows, layout, c.Has("exact"))
		}
		sheet := fields.Sheet[*slurmout.Group]{Layout: layout}
		if c.Has("sort") {
			if sheet.Order, err = table.ParseOrder(c.Last("sort")); err != nil {
				return err
			}
		}
		for _, row := range rows {
			sheet.Add(row)
		}
		return sheet.Print(os.Stdout, !c.Has("noheader"))
	})
}

// nodeRows gives one for each node of each partition, and one for a partition with no node that is wanted.
func (c *call) nodeRows(partitions []*slurmout.Partition) (rows []*slurmout.Group, err error) {
	named, err := slurm.HostList(c.Last("nodes"))
	states := c.List("states")
	for _, p := range partitions {
		if !admits(c.List("partition"), string(p.Name)) {
			continue
		}
		before := len(rows)
		for _, n := range p.Nodes {
			if (len(named) == 0 || slices.Contains(named, n.Name)) && (len(states) == 0 || slices.ContainsFunc(states, n.IsIn)) &&
				(!c.Has("dead") || !n.Connected) && (!c.Has("responding") || n.Connected) {
				rows = append(rows, &slurmout.Group{Partition: p, Nodes: []slurmout.Node{n}})
			}
		}
		if len(rows) == before && !c.Has("Node", "list-reasons") {
			rows = append(rows, &slurmout.Group{Partition: p})
		}
	}
	return rows, err
}
