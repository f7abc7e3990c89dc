package jobs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// execution is one call of exec.
type execution struct {
	*cli.App
	attach.Target
	command                    *cobra.Command
	node                       inventory.NodeName
	each, label, killOnFailure bool
	filter                     job.Selector
	container                  job.Container
	// gpus and cpus are what it holds on each of its nodes. With neither, it sees all of the job and holds none of it.
	gpus, cpus int
}

func execCommand(a *cli.App) *cobra.Command {
	e := &execution{App: a}
	e.command = a.WithAction(&cobra.Command{
		Use: "exec [--each | --on NODE] [-g N] [-c N] [ID] [-- COMMAND...]", Short: "Open a shell, or run a command, inside a running job",
		Long: `Open a shell, or run a command, inside a running job.

The command gets the job's GPUs, limits, folder and environment, and ends when
the job ends. Only the job's owner and root may use exec. In place of the id,
you can give a filter that matches exactly one running job. Inside a job you can
leave out the id, and the command then gets the caller's folder and environment.

With --each, the command runs once on every node of the job. Lines of output
from different nodes never mix, and exec exits with the highest exit status.

With -g or -c, the command is a step that has that many of the job's GPUs or
CPUs to itself. The step runs on any of the job's nodes that has enough free,
or waits until a node does.`,
		Example:               "  tessel exec 12\n  tessel exec --on gpu02 12 -- nvidia-smi\n  tessel exec --each -- torchrun train.py   # in a job's script\n  for i in $(seq 20); do tessel exec -g 1 -- python train.py $i & done; wait",
		DisableFlagsInUseLine: true,
	}, e.run)
	flags := e.command.Flags()
	flags.SetInterspersed(false)
	cli.SelectorFlags(e.command, &e.filter)
	flags.BoolVar(&e.each, "each", false, "on every node of the job")
	flags.Var(cli.FlagValue(&e.node, inventory.ParseNodeName), "on", "run on this `node` of the job (default: the first)")
	flags.BoolVarP(&e.label, "label", "l", false, "with --each, begin each line with its node's name")
	flags.BoolVarP(&e.killOnFailure, "kill-on-failure", "K", false, "with --each, stop on all nodes if one fails")
	flags.VarP(cli.FlagValue(&e.gpus, job.AtLeast[int](1)), "gpus", "g", "have `N` of the job's GPUs on a node to itself")
	flags.VarP(cli.FlagValue(&e.cpus, job.AtLeast[int](1)), "cpus", "c", "have `N` of the job's CPUs on a node to itself")
	flags.StringVar((*string)(&e.container.Image), "image", "", "run in an Apptainer container from this\nimage `file`, folder or URI")
	flags.Func("mount", "mount `SRC[:DST[:ro]]` in that container", e.container.AddMounts)
	return e.command
}

// findJob gives the command, which follows the id if there is one.
func (e *execution) findJob(ctx context.Context, args []string) ([]string, error) {
	e.Target.Client = sync.OnceValue(e.App.Client)
	if e.filter.Filtered() {
		return args, e.pickJob(ctx)
	}
	own := cli.EnclosingAttempt()
	e.Attempt, e.Inside = own, own != (job.AttemptID{}) && e.Folder == ""
	if len(args) > 0 && e.command.ArgsLenAtDash() != 0 {
		id, err := job.ParseID(args[0])
		if err == nil {
			e.Inside = e.Inside && id == own.Job
			if !e.Inside {
				e.Attempt = job.AttemptID{Job: id}
			}
			err = e.command.Flags().Parse(args[1:]) // Flags may follow the id too.
			return e.command.Flags().Args(), err
		} else if !e.Inside {
			return nil, err
		}
	}
	if !e.Inside {
		return nil, cli.Usagef("give a job id; only inside a job may it be left out")
	}
	return args, nil
}

func (e *execution) pickJob(ctx context.Context) error {
	e.filter.Members = true
	if len(e.filter.States) == 0 {
		e.filter.States = []job.State{job.Running}
	}
	ids, err := pick(ctx, e.App, &e.filter, nil)
	if err != nil {
		return err
	}
	if len(ids) != 1 {
		return fmt.Errorf("the filter picks %s, and exec needs one that runs; give its id", job.Count(len(ids), "job"))
	}
	e.Attempt = job.AttemptID{Job: ids[0]}
	return nil
}

func (e *execution) run(ctx context.Context, args []string) (err error) {
	args, err = e.findJob(ctx, args)
	switch {
	case err != nil:
		return cli.UsageError{Cause: err}
	case e.each && e.node != "":
		return cli.Usagef("--each and --on conflict; give one of them")
	case e.each && len(args) == 0:
		return cli.Usagef("--each needs a command; --on NODE opens a shell on one node")
	case !e.each && (e.label || e.killOnFailure):
		return cli.Usagef("--label and --kill-on-failure go with --each")
	case e.container.Check() != nil:
		return cli.UsageError{Cause: e.container.Check()}
	case len(args) == 0:
		args = []string{cli.UsersShell()}
	}
	code, err := e.runTasks(ctx, args)
	if err != nil {
		return cli.OwnFailure(err)
	}
	if code > cli.StatusSignal && !e.Inside {
		if j, err := e.Target.Client().Job(ctx, e.Attempt.Job); err == nil && (j.State == job.Stopping || j.State.Ended()) {
			fmt.Fprintf(os.Stderr, "\ntessel: job %s ended: %s\n", j.ID, job.Printable(j.Reason.Text))
		}
	}
	return cli.QuietExit(code)
}

func (e *execution) holds() bool { return e.gpus+e.cpus > 0 }

func (e *execution) runTasks(ctx context.Context, args []string) (job.ExitCode, error) {
	nodes, err := e.nodes(ctx)
	if err != nil {
		return 0, err
	}
	tasks := &attach.Tasks{Target: e.Target, KillOnFailure: e.killOnFailure, Stopping: e.SayStepEnds}
	for _, node := range nodes {
		task := cli.CallersTask(node, args)
		if !e.Inside {
			task.Env, task.Folder = nil, ""
		}
		if e.label {
			task.Label = string(node) + ": "
		}
		task.Container, task.TakesInput = e.container, true
		tasks.List = append(tasks.List, task)
	}
	if name := filepath.Base(args[0]); e.holds() {
		tasks.Step, err = e.awaitShare(ctx, name, tasks.List)
	} else if e.Inside {
		tasks.Step, err = cli.OverlappingStep(ctx, e.Target, name, tasks.List)
	}
	if err != nil {
		return 0, err
	}
	if !e.each && (!e.Inside || cli.IsTerminal(os.Stdin)) {
		return e.Exec(ctx, tasks.Step, &tasks.List[0], cli.IsShell(args))
	}
	tasks.Failed = func(i int, code job.ExitCode, err error) {
		switch {
		case err != nil && !e.each:
			e.Complain(err.Error())
		case err != nil:
			e.Complain(fmt.Sprintf("on node %s: %v", nodes[i], err))
		case e.each:
			e.Complain(fmt.Sprintf("on node %s: exited with status %d", nodes[i], code))
		}
	}
	return tasks.Run(ctx)
}

// awaitShare gives each task its node, and what it has to itself there.
func (e *execution) awaitShare(ctx context.Context, name string, tasks []attach.Task) (*attach.Step, error) {
	order := &attach.StepOrder{Request: step.Request{Name: name}}
	for _, task := range tasks {
		order.Needs = append(order.Needs, step.Need{Tasks: 1, GPUs: e.gpus, CPUs: e.cpus})
		if task.Node != "" {
			order.On = append(order.On, task.Node)
		}
	}
	held, err := cli.AwaitStep(ctx, e.Target, order)
	if err != nil {
		return nil, err
	}
	for i, share := range held.Shares {
		task := &tasks[i]
		task.Node, task.GPUs, task.NoGPUs, task.CPUs, task.EndsLeftovers = share.Node, share.GPUs, len(share.GPUs) == 0, share.CPUs, true
		if !e.each { // To torchrun, it is alone.
			task.Peers = console.PeersOn(share)
		}
	}
	cli.InStep(tasks, held)
	return held, nil
}

// nodes does not ask the controller from inside a job, which must not fail because that is restarting. An empty name is
// the job's first node, or for a step any.
func (e *execution) nodes(ctx context.Context) (nodes []inventory.NodeName, err error) {
	switch {
	case e.each && e.Inside:
		return cli.EnclosingNodes(), nil
	case e.Inside && e.node == "" && !e.holds():
		return cli.EnclosingNodes()[:1], nil
	case e.Inside || !e.each && !e.holds():
		return []inventory.NodeName{e.node}, nil
	}
	j, err := e.Target.Client().Job(ctx, e.Attempt.Job)
	switch {
	case err != nil:
		return nil, err
	case j.Members != nil || j.State != job.Starting && j.State != job.Running:
		return nil, cli.Usagef("job %s is not running, or is an array; its state is %s", j.ID, j.State)
	}
	e.Attempt = j.AttemptID()
	if !e.each {
		return []inventory.NodeName{e.node}, nil
	}
	for _, part := range j.Last().Holding() {
		nodes = append(nodes, part.Node)
	}
	return nodes, nil
}
