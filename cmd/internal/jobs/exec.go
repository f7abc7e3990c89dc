package jobs

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// execution is one call of exec.
type execution struct {
	*cli.App
	command                    *cobra.Command
	node                       inventory.NodeName
	each, label, killOnFailure bool
	attempt                    job.AttemptID
	inside                     bool
	filter                     job.Selector
}

func execCommand(a *cli.App) *cobra.Command {
	e := &execution{App: a}
	e.command = a.WithAction(&cobra.Command{
		Use: "exec [--each | --on NODE] [ID] [-- COMMAND...]", Short: "Open a shell, or run a command, inside a running job's fence",
		Long: `Open a shell, or run a command, inside a running job's fence.

It has the job's GPUs, limits, folder and environment, and ends with the job.
It is for the job's owner and root. Inside a job the id may be left out, and
the command gets the caller's folder and environment. A filter may stand
for the id, if it picks one job that runs.

With --each it runs once on every node of the job. Lines of output never mix,
and the exit status is the highest.`,
		Example:               "  tessel exec 12\n  tessel exec --on gpu02 12 -- nvidia-smi\n  tessel exec --each -- torchrun train.py   # in a job's script",
		DisableFlagsInUseLine: true,
	}, e.run)
	flags := e.command.Flags()
	flags.SetInterspersed(false)
	cli.SelectorFlags(e.command, &e.filter)
	flags.BoolVar(&e.each, "each", false, "on every node of the job")
	flags.Var(cli.FlagValue(&e.node, inventory.ParseNodeName), "on", "on this `node` of the job, and not the first")
	flags.BoolVarP(&e.label, "label", "l", false, "with --each, begin each line with its node's name")
	flags.BoolVarP(&e.killOnFailure, "kill-on-failure", "K", false, "with --each, end all when one fails")
	return e.command
}

// findJob gives the command, which follows the id if there is one.
func (e *execution) findJob(ctx context.Context, args []string) ([]string, error) {
	if e.filter.Filtered() {
		return args, e.pickJob(ctx)
	}
	own := cli.EnclosingAttempt()
	e.attempt, e.inside = own, own != (job.AttemptID{}) && e.Folder == ""
	if len(args) > 0 && e.command.ArgsLenAtDash() != 0 {
		id, err := job.ParseID(args[0])
		if err == nil {
			e.inside = e.inside && id == own.Job
			if !e.inside {
				e.attempt = job.AttemptID{Job: id}
			}
			err = e.command.Flags().Parse(args[1:]) // Flags may follow the id too.
			return e.command.Flags().Args(), err
		} else if !e.inside {
			return nil, err
		}
	}
	if !e.inside {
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
	e.attempt = job.AttemptID{Job: ids[0]}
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
	case len(args) == 0:
		args = []string{cli.UsersShell()}
	}
	task := attach.Task{Task: console.Task{Args: job.Texts[job.Raw](args)}, Node: e.node, Output: os.Stdout, Errors: os.Stderr, TakesInput: true}
	if e.inside {
		folder, _ := os.Getwd() // If it has gone, the job's will do.
		task.Env, task.Folder = cli.CallersEnvironment(), job.Raw(folder)
	}
	var code job.ExitCode
	if e.each || e.inside && !cli.IsTerminal(os.Stdin) {
		code, err = e.runTasks(ctx, task)
	} else {
		code, err = attach.Exec(ctx, e.Client(), e.attempt, &task, cli.IsShell(args))
	}
	if err != nil {
		return cli.OwnFailure(err)
	}
	if code > cli.StatusSignal && !e.inside {
		if j, err := e.Client().Job(ctx, e.attempt.Job); err == nil && (j.State == job.Stopping || j.State.Ended()) {
			fmt.Fprintf(os.Stderr, "\ntessel: job %s ended: %s\n", j.ID, job.Printable(j.Reason.Text))
		}
	}
	return cli.QuietExit(code)
}

func (e *execution) runTasks(ctx context.Context, task attach.Task) (job.ExitCode, error) {
	nodes, err := e.nodes(ctx)
	if err != nil {
		return 0, err
	}
	tasks := &attach.Tasks{Client: e.Client(), Attempt: e.attempt, Inside: e.inside, KillOnFailure: e.killOnFailure}
	for _, task.Node = range nodes {
		if e.label {
			task.Label = string(task.Node) + ": "
		}
		tasks.List = append(tasks.List, task)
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

// nodes does not ask the controller from inside a job, which must not fail because that is restarting.
func (e *execution) nodes(ctx context.Context) (nodes []inventory.NodeName, err error) {
	switch {
	case !e.each:
		return []inventory.NodeName{e.node}, nil
	case e.inside:
		return job.Texts[inventory.NodeName](strings.Split(os.Getenv("TESSEL_NODES"), ",")), nil
	}
	j, err := e.Client().Job(ctx, e.attempt.Job)
	switch {
	case err != nil:
		return nil, err
	case j.Members != nil || j.State != job.Starting && j.State != job.Running:
		return nil, cli.Usagef("job %s is not running, or is an array; its state is %s", j.ID, j.State)
	}
	e.attempt = j.AttemptID()
	for _, part := range j.Last().Holding() {
		nodes = append(nodes, part.Node)
	}
	return nodes, nil
}
