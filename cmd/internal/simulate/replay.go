package simulate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

type replayer struct {
	*cli.App
	nodes, jobs, config, out string
	history                  bool
	from, to                 time.Time
}

func replayCommand(a *cli.App) *cobra.Command {
	r := &replayer{App: a}
	command := a.WithJSON(&cobra.Command{
		Use: "replay", Short: "Simulate how a policy would schedule a list of jobs", Args: cobra.NoArgs,
		Long: `Try a policy on a workload, with the real planner on a virtual clock.

  nodes.csv     name,gpus,model,cpus,mem
  jobs.csv      id,submit,runtime,time,nodes,gpus,model,cpus,mem,user,now,name
  schedule.csv  id,start,end,node,gpus

Times are seconds, and empty cells take defaults. --jobs also reads the Standard
Workload Format, where each processor stands for a GPU.

To see how Tessel would have run a Slurm cluster's last month, pass slurm.conf
to --nodes. Save the output of this command in a file, and pass that to --jobs:

  ` + replay.SacctCommand,
		Example: `  tessel replay --nodes nodes.csv --jobs jobs.csv --out schedule.csv
  tessel replay --jobs log.swf --config fifo.toml
  tessel replay --nodes slurm.conf --jobs sacct.txt --config tessel.toml
  tessel replay --history --from last-month --to last-month --config new.toml`,
	}, r.run)
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&r.nodes, "nodes", "", "the nodes, as a CSV `file` or a slurm.conf")
	flags.StringVar(&r.jobs, "jobs", "", "the jobs, as a CSV or SWF `file`, or the output of sacct -P")
	flags.BoolVar(&r.history, "history", false, "replay this instance's past jobs, by default on its nodes")
	flags.Var(cli.FlagValue(&r.from, func(text string) (time.Time, error) { return job.ParsePast(text, time.Now(), false) }),
		"from", "with --history, the jobs from this `time`, such as 30d")
	flags.Var(cli.FlagValue(&r.to, func(text string) (time.Time, error) { return job.ParsePast(text, time.Now(), true) }),
		"to", "with --history, the jobs up to this `time`; a day or\nmonth that you name is included")
	flags.StringVar(&r.config, "config", "", "the configuration `file` to try, instead of the defaults")
	flags.StringVar(&r.out, "out", "", "write the schedule to this CSV `file`")
	return command
}

func (r *replayer) check() error {
	switch {
	case r.history && r.jobs != "":
		return errors.New("--history and --jobs conflict; give one of them")
	case !r.history && r.jobs == "":
		return errors.New("there is nothing to replay; give --jobs FILE, or --history")
	case !r.history && (!r.from.IsZero() || !r.to.IsZero()):
		return errors.New("--from and --to pick among this instance's jobs; add --history")
	case !r.to.IsZero() && !r.from.Before(r.to):
		return errors.New("--from is not before --to; swap them")
	}
	if out, err := os.Stat(r.out); err == nil && out.Mode().IsRegular() {
		for _, path := range []string{r.nodes, r.jobs, r.config} {
			if in, err := os.Stat(path); err == nil && os.SameFile(in, out) {
				return fmt.Errorf("--out would overwrite the input %s; name another file", path)
			}
		}
	}
	return nil
}

func (r *replayer) run(ctx context.Context, _ []string) (err error) {
	config, workload := configs.Default(), &replay.Workload{}
	err = r.check()
	if err == nil && r.config != "" {
		config, err = configs.Load(r.config)
	}
	if err == nil && r.nodes != "" {
		err = workload.LoadNodes(r.nodes)
	}
	var recorded *replay.Schedule
	if err == nil && !r.history {
		recorded, err = workload.LoadJobs(r.jobs)
	}
	if err != nil {
		return cli.UsageError{Cause: err}
	}
	if r.history {
		if recorded, err = r.readHistory(ctx, workload); err != nil {
			return err
		}
	}
	if recorded != nil {
		workload.FitTo(&config.Scheduler)
	}
	// Opened first, so that a wrong path costs no wait; and emptied only when there is a schedule.
	var out *os.File
	if isStdout(r.out) {
		out = os.Stdout
	} else if r.out != "" {
		if out, err = os.OpenFile(r.out, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
			return cli.UsageError{Cause: err}
		}
		defer out.Close()
	}
	bar := render.NewProgress(os.Stderr, len(workload.Jobs))
	schedule, err := replay.Replay(ctx, workload, config.Scheduler, bar.Set)
	bar.Clear()
	if err == nil && out == os.Stdout {
		err = schedule.WriteCSV(out)
	} else if err == nil && out != nil {
		_ = out.Truncate(0) // A pipe has nothing to empty.
		err = errors.Join(schedule.WriteCSV(out), out.Close())
	}
	if err != nil {
		return err
	}
	if recorded != nil {
		recorded.KeepJobsOf(schedule)
	}
	for _, note := range workload.Notes {
		cli.Say("Note: %s.", note)
	}
	if r.JSON {
		return render.JSON(os.Stdout, render.ReplayOf(workload, schedule, recorded))
	}
	return r.Screen().Replay(workload, schedule, recorded)
}

func isStdout(path string) bool {
	named, namedErr := os.Stat(path)
	own, ownErr := os.Stdout.Stat()
	return namedErr == nil && ownErr == nil && os.SameFile(named, own)
}

func (r *replayer) readHistory(ctx context.Context, workload *replay.Workload) (*replay.Schedule, error) {
	client := r.Client()
	if r.nodes == "" {
		nodes, err := client.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		workload.UseNodes(nodes)
	}
	// Members that were cancelled before they ran can be millions, and are of no use here.
	jobs, err := client.Jobs(ctx, &job.Selector{Ended: true, Members: true, Recorded: true})
	return workload.UseHistory(jobs, r.from, r.to), err
}
