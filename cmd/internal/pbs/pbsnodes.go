package pbs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/pbsout"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func pbsnodesCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "pbsnodes [options] [NODE...]", Short: "Show, drain or resume nodes, as in PBS",
		Long: `Show, drain or resume nodes, as in PBS.

  -a           all nodes              -F json|dsv  in that format
  -S           a row for each         -j           with its jobs
  -l           those that take no jobs
  -o           drain them             -C TEXT      with this reason
  -r, -c       resume them`,
		Example: "  pbsnodes -aSj\n  pbsnodes -o -C 'new driver' n1",
	}, func(ctx context.Context, args []string) error {
		given, names, err := parseOptions(a, args)
		if err != nil {
			return err
		}
		if format := given.format(); format != "" && format != pbsout.JSON && format != pbsout.DSV {
			return cli.Usagef("-F takes json or dsv")
		}
		if given.has("CN") && !given.has("o") {
			return cli.Usagef("a node has a comment only while it is drained; add -o")
		}
		nodes, err := a.Client().Nodes(ctx)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.ContainsFunc(nodes, func(n link.NodeView) bool { return string(n.Name) == name }) {
				return fmt.Errorf("there is no node named %s; `pbsnodes -a` lists them", name)
			}
		}
		if given.has("orc") && len(names) == 0 {
			return cli.Usagef("name the nodes")
		}
		return pbsnodes(ctx, a, given, slices.DeleteFunc(nodes, func(n link.NodeView) bool { return len(names) > 0 && !slices.Contains(names, string(n.Name)) }))
	})
}

func pbsnodes(ctx context.Context, a *cli.App, given options, nodes []link.NodeView) (err error) {
	client := a.Client()
	for i := 0; i < len(nodes) && err == nil && given.has("orcl"); i++ {
		switch n := &nodes[i]; {
		case given.has("o"):
			_, err = client.Drain(ctx, link.Target{Node: n.Name}, cmp.Or(given['C'], given['N']), false)
		case given.has("rc"):
			err = client.Resume(ctx, link.Target{Node: n.Name})
		case !pbsout.InService(n):
			_, err = fmt.Println(strings.TrimSpace(fmt.Sprintf("%-20s %s %s", n.Name, pbsout.NodeState(n), pbsout.NodeComment(n))))
		}
	}
	if given.has("orcl") {
		return err
	}
	placed, err := client.Jobs(ctx, &job.Selector{States: []job.State{job.Starting, job.Running, job.Stopping}, Members: true})
	if err != nil {
		return err
	}
	if given.has("Sj") && !given.has("F") {
		return pbsout.NodeTable(os.Stdout, nodes, placed, given.has("j"))
	}
	objects := make([]*pbsout.Object, len(nodes))
	for i := range nodes {
		objects[i] = pbsout.Node(&nodes[i], placed)
	}
	return pbsout.Nodes.Print(os.Stdout, objects, given.format(), time.Now())
}
