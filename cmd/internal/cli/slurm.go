package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// slurmTool is the whole command line of a link with one of the names of job.SlurmTools.
func (a *app) slurmTool(name string) *cobra.Command {
	a.name = name
	return a.does(&cobra.Command{
		Use: name, DisableFlagParsing: true, SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}, map[string]action{"srun": a.srun, "scontrol": a.scontrol}[name])
}

func (a *app) scontrol(_ context.Context, args []string) error {
	if len(args) < 2 || args[0] != "show" || args[1] != "hostnames" && args[1] != "hostname" {
		return usagef("here it does only `scontrol show hostnames [LIST]`; use `tessel show`, `tessel edit` or `tessel requeue`")
	}
	nodes, err := slurm.HostList(cmp.Or(strings.Join(args[2:], ","), os.Getenv("SLURM_JOB_NODELIST")))
	if err != nil {
		return usageError{err}
	}
	return a.printText(strings.Join(job.Texts[string](nodes), "\n"))
}

func (a *app) srun(ctx context.Context, args []string) error {
	command, err := srun.Parse(args)
	if errors.Is(err, srun.ErrHelp) {
		return a.printText(srun.Usage)
	}
	var step *srun.Step
	if err == nil {
		step, err = command.Layout(callersEnvironment())
	}
	if err != nil {
		return usageError{err}
	}
	tasks := &attach.Tasks{Client: a.client(), Attempt: enclosing(), Inside: true, KillOnFailure: step.KillOnFailure}
	if tasks.List, err = a.tasksOf(ctx, step); err != nil {
		return err
	}
	if step.WantsOwnResources && step.Partial() && !step.Quiet {
		a.complain("steps that run at once share the job's CPUs and GPUs, and none waits for another; place each with -w")
	}
	if warning := step.GPUWarning(); warning != "" && !step.Quiet {
		a.warn([]string{warning})
	}
	tasks.Failed = func(i int, code job.ExitCode, err error) {
		if err != nil || !step.Quiet {
			a.complain(fmt.Sprintf("error: %s: task %d: %v", step.Tasks[i].Node, i, cmp.Or(err, fmt.Errorf("exited with status %d", code))))
		}
	}
	var code job.ExitCode
	if step.Terminal {
		code, err = attach.Exec(ctx, tasks.Client, tasks.Attempt, &tasks.List[0], isShell(step.Args))
	} else {
		code, err = tasks.Run(ctx)
	}
	return cmp.Or[error](ownFailure(err), quietExit(code))
}

func (a *app) tasksOf(ctx context.Context, step *srun.Step) (tasks []attach.Task, err error) {
	folder, err := filepath.Abs(step.Folder)
	if err != nil {
		return nil, fmt.Errorf("the current folder is gone: %w", err)
	}
	env, address := step.Exported(), a.addressOfFirst(ctx, step)
	files := &taskFiles{folder: folder, keep: step.Append || os.Getenv("SLURM_RESTART_COUNT") != "", opened: map[string]*os.File{}}
	for _, place := range step.Tasks {
		task := attach.Task{Node: place.Node, TakesInput: step.TakesInput(place), Task: console.Task{
			Args: job.Texts[job.Raw](step.Args), Folder: job.Raw(folder), Env: env, Set: step.Variables(place).With("PWD=" + folder), GPUs: place.GPUs,
		}}
		if len(step.Nodes) < len(step.JobNodes) {
			task.Peers = &console.Peers{Nodes: len(step.Nodes), Rank: place.NodeRank, Address: address}
		}
		if step.Label {
			task.Label = fmt.Sprintf("%*d: ", len(fmt.Sprint(len(step.Tasks)-1)), place.Rank)
		}
		output, errs := step.Files(place)
		if task.Output, err = files.open(output, os.Stdout); err == nil {
			task.Errors, err = files.open(errs, os.Stderr)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot open the output file: %w", err)
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// addressOfFirst is empty where the nodes need not be told. Without the controller, the node's name must do.
func (a *app) addressOfFirst(ctx context.Context, step *srun.Step) string {
	first := step.Nodes[0]
	if len(step.Nodes) == 1 || first == step.JobNodes[0] {
		return ""
	}
	nodes, _ := a.client().Nodes(ctx)
	if i := slices.IndexFunc(nodes, func(n link.NodeView) bool { return n.Name == first }); i >= 0 {
		return cmp.Or(nodes[i].Address, string(first))
	}
	return string(first)
}

// taskFiles are written by srun itself, so nodes need share no disk.
type taskFiles struct {
	folder string
	keep   bool
	opened map[string]*os.File
}

func (f *taskFiles) open(path string, own *os.File) (file *os.File, err error) {
	if path == "" {
		return own, nil
	}
	if !filepath.IsAbs(path) {
		path = f.folder + "/" + path
	}
	if f.opened[path] == nil {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if !f.keep && !isOwnOutput(path) {
			flags |= os.O_TRUNC
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // If it fails, the open says why.
		f.opened[path], err = os.OpenFile(path, flags, 0o666)
	}
	return f.opened[path], err
}

// isOwnOutput holds where a script names the job's own file again.
func isOwnOutput(path string) bool {
	named, err := os.Stat(path)
	return err == nil && slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(own *os.File) bool {
		info, err := own.Stat()
		return err == nil && os.SameFile(info, named)
	})
}
