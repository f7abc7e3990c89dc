package jobs

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func queueCommand(a *cli.App) *cobra.Command {
	var selector job.Selector
	var here bool
	command := a.WithTable(&cobra.Command{
		Use: "queue [ID...]", Short: "List the jobs that run and wait",
		Example: "  tessel queue --mine\n  tessel queue --since 7d --here --grep lr=0.1\n  tessel queue --all --name 'sweep-*' --json",
	}, func(ctx context.Context, args []string) (err error) {
		if selector.IDs, err = a.NamedJobs(ctx, args); err != nil {
			return err
		}
		search := &selector.Search
		selector.Ended = selector.Ended || !search.Since.IsZero() || search.Text != ""
		if here {
			folder, err := os.Getwd()
			if search.Folder = job.Raw(folder); err != nil {
				return err
			}
		}
		if a.JSON {
			jobs, err := a.Client().Jobs(ctx, &selector)
			if err != nil {
				return err
			}
			return render.JSON(os.Stdout, a.Screen().JobsJSON(jobs))
		}
		table := a.Screen().Queue()
		switch err := a.Client().Lines(ctx, &selector, table.Add); {
		case err != nil:
			return err
		case !table.Empty():
			return table.Print()
		case len(selector.States) > 0 && !selector.Members:
			cli.Say("No job matches. With --members, those of arrays count too.")
		case *search != job.Search{} && !selector.Ended:
			cli.Say("No job that runs or waits matches. With --all, those that have ended count too.")
		case selector.Filtered() || *search != job.Search{}:
			cli.Say("No job matches.")
		default:
			cli.Say("No job runs or waits. Submit one with: tessel submit -g 1 COMMAND")
		}
		return nil
	})
	cli.SelectorFlags(command, &selector)
	command.Flags().BoolVarP(&selector.Ended, "all", "a", false, "add the jobs that have ended")
	command.Flags().BoolVarP(&selector.Members, "members", "m", false, "list each member of an array")
	flags, search := command.Flags(), &selector.Search
	since := func(text string) (time.Time, error) { return job.ParsePast(text, time.Now(), false) }
	flags.Var(cli.FlagValue(&search.Since, since), "since", "add the jobs that have ended since this `time`, such\nas 7d or 2026-03-01")
	flags.StringVar((*string)(&search.Text), "grep", "", "only your own jobs, ended or not, with this `text` in\ntheir name or command")
	flags.BoolVar(&here, "here", false, "only your own jobs that run in or below this folder")
	flags.Var(cli.FlagValue(&search.Node, inventory.ParseNodeName), "on", "only jobs that run or ran on this `node`")
	flags.StringVar(&search.Account, "account", "", "only the jobs of this `account`")
	return command
}

func whyCommand(a *cli.App) *cobra.Command {
	var id job.ID
	return a.WithJSON(&cobra.Command{Use: "why ID", Short: "Say why a job waits, and what would start it sooner",
		Example: "  tessel why 12", Args: cli.OneID(&id)},
		func(ctx context.Context, _ []string) error {
			explanation, err := a.Client().Why(ctx, id)
			if err != nil {
				return err
			}
			return explain(a, id, &explanation)
		})
}

// explain prints the planner's answer. The id is zero for a job that is only proposed.
func explain(a *cli.App, id job.ID, explanation *job.Explanation) error {
	switch {
	case a.JSON:
		return render.JSON(os.Stdout, render.ExplanationOf(id, explanation))
	case id == job.ID{}:
		a.Screen().Explanation("The job", true, explanation)
	default:
		a.Screen().Explanation("Job "+id.String(), false, explanation)
	}
	return nil
}

func statusCommand(a *cli.App) *cobra.Command {
	var id job.ID
	return a.WithJSON(&cobra.Command{Use: "status ID", Short: "Print running, success or failed, for workflow tools",
		Example: "  tessel status 12.tessel", Args: cli.OneID(&id)},
		func(ctx context.Context, _ []string) error {
			j, err := a.Client().Job(ctx, id)
			if err != nil {
				return err
			}
			word := "running"
			if j.State == job.Succeeded {
				word = "success"
			} else if j.State.Ended() {
				word = "failed"
			}
			return a.PrintText(word)
		})
}

func nodesCommand(a *cli.App) *cobra.Command {
	// Past this many nodes, a row for each GPU would bury the nodes themselves.
	const fewNodes = 4
	var eachGPU bool
	command := a.WithTable(&cobra.Command{Use: "nodes [NODE...]", Short: "List the nodes and their GPUs, with what is booked",
		Example: "  tessel nodes --gpus\n  tessel nodes n1"},
		func(ctx context.Context, args []string) error {
			nodes, err := a.Client().Nodes(ctx)
			if err == nil && len(args) > 0 {
				nodes, err = nodesNamed(nodes, args)
			}
			if err != nil {
				return err
			}
			if a.JSON {
				return render.JSON(os.Stdout, render.NodesJSON(nodes))
			}
			return a.Screen().Nodes(nodes, eachGPU || len(nodes) <= fewNodes)
		})
	command.Flags().BoolVar(&eachGPU, "gpus", false, "list each GPU, however many nodes there are")
	return command
}

func nodesNamed(nodes []link.NodeView, names []string) ([]link.NodeView, error) {
	for _, name := range names {
		if !slices.ContainsFunc(nodes, func(n link.NodeView) bool { return string(n.Name) == name }) {
			return nil, cli.Usagef("there is no node named %s; `tessel nodes` lists them", name)
		}
	}
	return slices.DeleteFunc(nodes, func(n link.NodeView) bool { return !slices.Contains(names, string(n.Name)) }), nil
}

func eventsCommand(a *cli.App) *cobra.Command {
	var query api.EventQuery
	command := a.WithTable(&cobra.Command{
		Use: "events [ID]", Short: "List what has happened, to all jobs and nodes or to one job",
		Example: "  tessel events -f -n 20\n  tessel events 12\n  tessel events --node n1", Args: cobra.MaximumNArgs(1),
		Long: "List what has happened, oldest first.\n\n--json prints one JSON list. --json with -f prints one JSON object per line.",
	}, func(ctx context.Context, args []string) error {
		ids, err := cli.ParseIDs(args)
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			query.Job = ids[0]
		}
		screen, all := a.Screen(), []render.EventJSON{}
		err = a.Client().Events(ctx, query, func(page []job.Notice) (err error) {
			for i := 0; i < len(page) && err == nil; i++ {
				switch {
				case !a.JSON:
					err = screen.Event(page[i])
				case query.Follow:
					err = render.JSONLine(os.Stdout, render.EventOf(page[i]))
				default:
					all = append(all, render.EventOf(page[i]))
				}
			}
			return err
		})
		if err == nil && a.JSON {
			err = render.JSON(os.Stdout, all)
		}
		return err
	})
	command.Flags().BoolVarP(&query.Follow, "follow", "f", false, "keep printing new events")
	command.Flags().Var(cli.FlagValue(&query.Node, inventory.ParseNodeName), "node", "only what happened on this `node`")
	command.Flags().BoolVar(&query.Mine, "mine", false, "only the events of your own jobs")
	command.Flags().VarP(cli.OptionalValue(&query.Last, job.AtLeast[int32](0)), "last", "n", "begin with only the latest `N`")
	return command
}
