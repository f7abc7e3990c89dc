package pbs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func pbsdshCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "pbsdsh [-c COPIES | -n INDEX | -h HOST | -u] [-s] [--] PROGRAM [ARG...]", Short: "Run tasks on a job's nodes, as in PBS",
		Long: `Run tasks on a job's nodes, as in PBS: one for each line of $PBS_NODEFILE. They
have the caller's folder and variables. The exit status is the highest.

  -c COPIES   so many, going round the lines     -u  one on each node
  -n INDEX    one, for that line, from 0         -s  one after another
  -h HOST     one, on that node

Each task has its number, from 0, in PBS_VNODENUM.`,
		Example: "  pbsdsh -- ./worker\n  pbsdsh -n 1 -- nvidia-smi",
	}, func(ctx context.Context, args []string) error {
		options := getopt.NewTable("c= n= h= u s v").Refusing("o", "the output is always kept; to go on without waiting, end the line with &")
		options.EndsAtOperand = true
		given, words, err := options.Parse(args)
		if err := cmp.Or(err, cli.CheckInsideJob()); err != nil {
			return cli.UsageError{Cause: err}
		}
		tasks, err := tasksToSpawn(given, words)
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		together, highest := len(tasks), job.ExitCode(0)
		if given.Has("s") {
			together = 1
		}
		for some := range slices.Chunk(tasks, together) {
			code, err := a.RunTasks(ctx, filepath.Base(words[0]), some)
			if err != nil {
				return cli.OwnFailure(err)
			}
			highest = max(highest, code)
		}
		return cli.QuietExit(highest)
	})
}

func tasksToSpawn(given getopt.Given, words []string) (tasks []attach.Task, err error) {
	hosts, err := cli.ReadHostFile(os.Getenv("PBS_NODEFILE"))
	first, count := 0, len(hosts)
	switch {
	case err != nil:
	case len(words) == 0 || len(hosts) == 0:
		err = cli.Usagef("there is nothing to run; give a program")
	case given.Has("h"):
		hosts, count = given["h"], 1
	case given.Has("u"):
		hosts = slices.Compact(hosts)
		count = len(hosts)
	case given.Has("n"):
		first, err = script.ParseCount(given.Last("n"))
		count = 1
	case given.Has("c"):
		count, err = script.ParsePositive(given.Last("c"))
	}
	if err == nil && count > len(hosts)*job.MaxSlots {
		err = fmt.Errorf("a node takes at most %d tasks", job.MaxSlots)
	}
	if err != nil {
		return nil, err
	}
	for number := first; number < first+count; number++ {
		node, err := cli.EnclosingNode(hosts[number%len(hosts)])
		if err != nil {
			return nil, err
		}
		task := cli.CallersTask(node, words)
		task.Set = task.Set.With(fmt.Sprint("PBS_VNODENUM=", number), fmt.Sprint("PBS_TASKNUM=", number+2)) // The script is task 1.
		tasks = append(tasks, task)
	}
	return tasks, nil
}
