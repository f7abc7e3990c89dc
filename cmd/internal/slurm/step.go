package slurm

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// runStep starts tasks in the job that this process is in, or else in the one that is named.
func runStep(ctx context.Context, a *cli.App, jobID string, args []string) error {
	target, env := a.Enclosing(), cli.CallersEnvironment()
	if named := cmp.Or(jobID, env.Get("SLURM_JOB_ID")); !isInsideJob() || named != env.Get("SLURM_JOB_ID") {
		j, err := runningJob(ctx, target.Client(), named)
		if err != nil {
			return err
		}
		target.Attempt, target.Inside, env = j.AttemptID(), false, environmentOutside(j, env)
	}
	command, err := srun.Parse(args, env)
	if err != nil {
		return badOption(err)
	}
	step, err := command.Layout(env)
	if err == nil {
		err = checkNotForOpenMPI(step)
	}
	if err != nil {
		return err
	}
	addShortModelNames(ctx, a, step)
	held, err := awaitStep(ctx, a, target, step)
	if err != nil {
		return failedTo("Unable to create step for job "+target.Attempt.Job.Word(), err)
	}
	tasks := &attach.Tasks{Target: target, Step: held, KillOnFailure: step.KillOnFailure, Limit: step.Limit, Wait: step.Wait}
	if err = step.Place(held.Grant); err == nil {
		tasks.List, err = tasksOf(ctx, a, step, target.Inside)
	}
	if err != nil {
		held.End(job.StepResult{Code: new(job.ExitCode(cli.StatusFailed))})
		return err
	}
	tasks.PMI = step.PMIName()
	tasks.Failed = func(i int, code job.ExitCode, err error) {
		if err != nil || !step.Quiet {
			a.Complain(fmt.Sprintf("error: %s: task %d: %v", step.Tasks[i].Node, i, cmp.Or(err, fmt.Errorf("Exited with exit code %d", code)))) //nolint:staticcheck // Slurm's words.
		}
	}
	tasks.Stopping = func(why string) {
		a.Complain(fmt.Sprintf("error: ending step %s.%d, since %s", target.Attempt.Job.Word(), held.ID, why))
	}
	var code job.ExitCode
	if step.Terminal {
		code, err = target.Exec(ctx, held, &tasks.List[0], cli.IsShell(step.Args))
	} else {
		code, err = tasks.Run(ctx)
	}
	return cmp.Or[error](cli.OwnFailure(err), cli.QuietExit(code))
}

// addShortModelNames lets a step name its GPUs in any way that a job can, such as "ampere". The job's own node knows only
// their short names, and those must do while the controller is away.
func addShortModelNames(ctx context.Context, a *cli.App, step *srun.Step) {
	named := step.Request.Models
	if len(named) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	nodes, _ := a.Client().Nodes(ctx)
	for _, node := range nodes {
		for _, gpu := range node.Hardware.GPUs {
			short := inventory.GPU{Model: gpu.Model}
			if slices.Contains(step.JobNodes, node.Name) && slices.ContainsFunc(named, gpu.Is) && !slices.ContainsFunc(step.Request.Models, short.Is) {
				step.Request.Models = append(step.Request.Models, string(gpu.Model))
			}
		}
	}
}

func awaitStep(ctx context.Context, a *cli.App, target attach.Target, step *srun.Step) (*attach.Step, error) {
	order := &attach.StepOrder{Request: step.Request, Patience: step.Patience, Waiting: func() {
		if !step.Quiet {
			a.Complain("this step waits for CPUs or GPUs that the job's other steps hold; with --overlap it would share them")
		}
	}}
	return cli.AwaitStep(ctx, target, order)
}

// checkNotForOpenMPI refuses what would run as so many separate programs, each of them rank 0.
func checkNotForOpenMPI(step *srun.Step) error {
	if len(step.Tasks) == 1 || step.PMIName() == "" || step.Container.Image != "" {
		return nil
	}
	path := step.Args[0]
	if found, err := exec.LookPath(path); err == nil {
		path = found
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // Its node says what is wrong.
	}
	program, err := elf.Open(path)
	if err != nil {
		return nil // It may be a script.
	}
	defer program.Close()
	// Each library of MPI has a number of its own, and this has been Open MPI's since version 3.
	if libraries, _ := program.ImportedLibraries(); slices.ContainsFunc(libraries, func(name string) bool { return strings.HasPrefix(name, "libmpi") && strings.HasSuffix(name, ".so.40") }) {
		return fmt.Errorf("%s is built with Open MPI, which needs PMIx under srun, and srun has none; start it with `mpirun -n %d %[1]s`", step.Args[0], len(step.Tasks))
	}
	return nil
}

func isInsideJob() bool { return os.Getenv("TESSEL_NODES") != "" }

func runningJob(ctx context.Context, client *api.Client, text string) (*job.View, error) {
	id, err := job.ParseID(text)
	if err != nil {
		return nil, err
	}
	j, err := client.Job(ctx, id)
	if err == nil && (!j.State.Placed() || j.Members != nil) {
		err = fmt.Errorf("job %s is %s, so no task can start in it; name one that runs, or unset SLURM_JOB_ID to make a new one", text, j.State)
	}
	return j, err
}

// variablesOf gives those that Slurm has for a whole job, and none that are about one of its nodes or tasks.
func variablesOf(j *job.View) job.Environment {
	start := &link.Start{Attempt: j.AttemptID(), Owner: j.Owner, Request: j.Request, Parts: j.Last().Parts, Alias: j.Alias}
	start.Request.Origin.Dialects = []job.Dialect{job.Slurm}
	return job.Environment(job.Texts[job.Raw](dialect.AtLaunch(start, ""))).Without("SLURMD_NODENAME", "SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_JOB_GPUS")
}

// environmentOutside is what a step is laid out by, for a caller that is not in its job. Under salloc, the caller's counts of tasks hold.
func environmentOutside(j *job.View, callers job.Environment) job.Environment {
	own := variablesOf(j)
	if callers.Get("SLURM_JOB_ID") != own.Get("SLURM_JOB_ID") {
		callers = submit.ForTask(callers)
	}
	return callers.With(job.Texts[string](own)...).With("TESSEL_NODES=" + own.Get("SLURM_JOB_NODELIST"))
}

func tasksOf(ctx context.Context, a *cli.App, step *srun.Step, inside bool) (tasks []attach.Task, err error) {
	folder, err := filepath.Abs(step.Folder)
	if err != nil {
		return nil, fmt.Errorf("the current folder is gone: %w", err)
	}
	env, address := step.Exported(), addressOfFirst(ctx, a, step)
	files := &taskFiles{folder: folder, keep: step.Append || os.Getenv("SLURM_RESTART_COUNT") != "", opened: map[string]*os.File{}}
	for _, place := range step.Tasks {
		task := attach.Task{Node: place.Node, TakesInput: step.TakesInput(place), Task: console.Task{
			Args: job.Texts[job.Raw](step.Args), Folder: job.Raw(folder), Env: env, Set: step.Variables(place).With("PWD=" + folder),
			GPUs: place.GPUs, NoGPUs: len(place.GPUs) == 0, CPUs: place.CPUs, Container: step.Container, SearchFolder: true, EndsLeftovers: true,
		}}
		if !inside { // It gets the job's own variables, with the caller's over them.
			task.Env, task.Set = nil, submit.ForTask(env).With(job.Texts[string](task.Set)...)
		}
		if len(step.Grant.Shares) == 1 {
			task.Peers = console.PeersOn(step.Grant.Shares[0])
		} else if len(step.Grant.Shares) < len(step.JobNodes) {
			task.Peers = &console.Peers{Nodes: len(step.Grant.Shares), Rank: place.NodeRank, Address: address}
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
func addressOfFirst(ctx context.Context, a *cli.App, step *srun.Step) string {
	first := step.Grant.Shares[0].Node
	if len(step.Grant.Shares) == 1 || first == step.JobNodes[0] {
		return ""
	}
	nodes, _ := a.Client().Nodes(ctx)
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
