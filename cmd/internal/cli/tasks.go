package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// EnclosingNodes are those of the job that this process is in.
func EnclosingNodes() []inventory.NodeName {
	return job.Texts[inventory.NodeName](strings.FieldsFunc(os.Getenv("TESSEL_NODES"), func(r rune) bool { return r == ',' }))
}

// EnclosingNode finds a node of the job that this process is in. Launchers may add a domain to its name, or leave one out.
func EnclosingNode(host string) (inventory.NodeName, error) {
	nodes := EnclosingNodes()
	short := func(name string) string { return strings.Split(name, ".")[0] }
	i := slices.Index(nodes, inventory.NodeName(host))
	if i < 0 {
		i = slices.IndexFunc(nodes, func(node inventory.NodeName) bool { return short(string(node)) == short(host) })
	}
	if i >= 0 {
		return nodes[i], nil
	}
	if own, _ := os.Hostname(); host == own || host == "localhost" {
		return inventory.NodeName(os.Getenv("TESSEL_NODE")), nil
	}
	return "", Usagef("the job has no node %.80s; it has %s", host, job.List(nodes))
}

// CheckInsideJob refuses a command that only a job's script can call.
func CheckInsideJob() error {
	if len(EnclosingNodes()) == 0 {
		return Usagef("this command works only inside a job; from outside, use `tessel exec --on NODE ID -- COMMAND`")
	}
	return nil
}

// CallersTask has the folder, variables and output of a process of a job.
func CallersTask(node inventory.NodeName, args []string) attach.Task {
	folder, _ := os.Getwd() // If it has gone, the job's will do.
	return attach.Task{
		Task: console.Task{Args: job.Texts[job.Raw](args), Env: CallersEnvironment(), Folder: job.Raw(folder)},
		Node: node, Output: os.Stdout, Errors: os.Stderr,
	}
}

// InStep tells tasks which step they are in.
func InStep(tasks []attach.Task, held *attach.Step) {
	for i := range tasks {
		tasks[i].Set = tasks[i].Set.With(fmt.Sprint("TESSEL_STEP_ID=", held.ID))
	}
}

// OverlappingStep records tasks as a step that sees all of the job, and holds none of it. Each must name its node.
func OverlappingStep(ctx context.Context, target attach.Target, name string, tasks []attach.Task) (*attach.Step, error) {
	order := &attach.StepOrder{Request: step.Request{Name: name, Overlap: true}}
	for _, task := range tasks {
		if !slices.Contains(order.On, task.Node) {
			order.On, order.Needs = append(order.On, task.Node), append(order.Needs, step.Need{CPUs: step.All, GPUs: step.All})
		}
		order.Needs[slices.Index(order.On, task.Node)].Tasks++
	}
	held, err := AwaitStep(ctx, target, order)
	if err == nil {
		InStep(tasks, held)
	}
	return held, err
}

// RunTasks runs tasks side by side, as one overlapping step of the job that this process is in. It gives their highest status.
func (a *App) RunTasks(ctx context.Context, name string, list []attach.Task) (job.ExitCode, error) {
	tasks := &attach.Tasks{Target: a.Enclosing(), List: list, Stopping: a.SayStepEnds}
	tasks.Failed = func(i int, code job.ExitCode, err error) {
		a.Complain(fmt.Sprintf("on node %s: %v", list[i].Node, cmp.Or(err, fmt.Errorf("exited with status %d", code))))
	}
	var err error
	if tasks.Step, err = OverlappingStep(ctx, tasks.Target, name, list); err != nil {
		return 0, err
	}
	return tasks.Run(ctx)
}

// SayStepEnds tells why the tasks of this process are being ended.
func (a *App) SayStepEnds(why string) { a.Complain("ending the step, since " + why) }

// ReadHostFile gives the names in a file, or with no path each node of the job that this process is in.
func ReadHostFile(path string) ([]string, error) {
	if path == "" {
		return job.Texts[string](EnclosingNodes()), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of hosts: %w", err)
	}
	return strings.Fields(string(job.UnixText(data))), nil
}
