package srun

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// Task is one process of a step.
type Task struct {
	Node inventory.NodeName
	// Rank is its place in the step, NodeRank its node's, and LocalRank its own on that node.
	Rank, NodeRank, LocalRank int
	// CPUs and GPUs are its own, by their places among the job's on its node.
	CPUs, GPUs []int
}

// Step is the tasks of one call.
type Step struct {
	*Command
	// Request is what it needs of its job. Tasks lack their nodes and resources until Place.
	Request step.Request
	Tasks   []Task
	// JobNodes are all that the job has.
	JobNodes []inventory.NodeName
	Grant    step.Grant

	env job.Environment
}

func (s *Step) inherited(name string) int {
	text := s.env.Get(name)
	number, _ := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
	return max(number, 0)
}

// Layout works out what the step needs. The environment is that of a process of the job.
func (c *Command) Layout(env job.Environment) (*Step, error) {
	s := &Step{Command: c, env: env, JobNodes: job.Texts[inventory.NodeName](strings.Split(env.Get("TESSEL_NODES"), ","))}
	s.Request = step.Request{
		Name: cmp.Or(c.given.Last("job-name"), filepath.Base(c.Args[0])), Overlap: c.given.Has("overlap") || c.startsLauncher(), SharesGPUs: c.sharesGPUs,
		Models: c.models, Profile: c.profile,
	}
	nodes, total, err := s.count()
	if err != nil {
		return nil, err
	}
	switch most := script.DivideUp(total, nodes); {
	case c.tasksPerNode > 0 && most > c.tasksPerNode:
		return nil, fmt.Errorf("%d tasks do not fit %s at %d each", total, job.Count(nodes, "node"), c.tasksPerNode)
	case most > job.MaxSlots:
		return nil, fmt.Errorf("a node takes at most %d tasks", job.MaxSlots)
	case c.Terminal && total > 1:
		return nil, errors.New("--pty is for one task; add -n 1")
	}
	s.distribute(nodes, total)
	gpusLeft := c.gpus
	for i := range s.Request.Needs {
		share := script.DivideUp(gpusLeft, len(s.Request.Needs)-i)
		gpusLeft -= share
		s.fill(&s.Request.Needs[i], share)
	}
	return s, nil
}

// count gives the numbers of nodes and tasks. Flags come first, and then what the job asked for.
func (s *Step) count() (nodes, total int, err error) {
	for _, node := range s.on {
		if !slices.Contains(s.JobNodes, node) {
			return 0, 0, fmt.Errorf("the job has no node %s; it has %s", node, job.List(s.JobNodes))
		}
	}
	s.Request.NotOn = slices.Concat(s.notOn, s.JobNodes[:min(s.firstNode, len(s.JobNodes))])
	usable := slices.DeleteFunc(slices.Clone(s.JobNodes), func(node inventory.NodeName) bool { return slices.Contains(s.Request.NotOn, node) })
	named := slices.DeleteFunc(slices.Clone(usable), func(node inventory.NodeName) bool { return !slices.Contains(s.on, node) })
	if len(named) == 0 && len(s.on) > 0 {
		return 0, 0, errors.New("--exclude leaves none of the nodes of --nodelist")
	}
	nodes = cmp.Or(s.nodes, len(named), len(usable))
	if nodes == 0 || nodes > len(usable) {
		return 0, 0, fmt.Errorf("it needs %s, and the job has %d for it", job.Count(max(nodes, 1), "node"), len(usable))
	}
	ofJob := cmp.Or(s.inherited("SLURM_NTASKS"), len(s.JobNodes))
	switch {
	case s.tasks > 0:
		total = s.tasks
		if s.nodes+len(named) == 0 && s.tasksPerNode > 0 {
			nodes = min(nodes, script.DivideUp(total, s.tasksPerNode))
		}
	case s.Terminal:
		total = 1
	case s.tasksPerGPU > 0:
		total = s.tasksPerGPU * max(cmp.Or(s.gpus, nodes*cmp.Or(s.gpusPerNode, s.inherited("SLURM_GPUS_ON_NODE"))), 1)
	case s.tasksPerNode > 0 || nodes != len(s.JobNodes):
		total = nodes * cmp.Or(s.tasksPerNode, script.DivideUp(ofJob, len(s.JobNodes)))
	default:
		total = ofJob
	}
	nodes, s.Request.On = min(nodes, total), named
	if s.given.Has("relative") && len(named) == 0 {
		s.Request.On = usable[:nodes]
	}
	return nodes, total, nil
}

// distribute gives the ranks to the nodes: in blocks that are as even as can be, or so many to each in turn.
func (s *Step) distribute(nodes, total int) {
	s.Request.Needs = make([]step.Need, nodes)
	for node := 0; len(s.Tasks) < total; node = (node + 1) % nodes {
		left := total - len(s.Tasks)
		for range min(cmp.Or(s.plane, script.DivideUp(left, nodes-node)), left) {
			s.Tasks = append(s.Tasks, Task{Rank: len(s.Tasks), NodeRank: node, LocalRank: s.Request.Needs[node].Tasks})
			s.Request.Needs[node].Tasks++
		}
	}
	s.Request.Needs = slices.DeleteFunc(s.Request.Needs, func(need step.Need) bool { return need.Tasks == 0 })
}

// fill adds the amounts for a node. As in Slurm, a step takes all of the job's CPUs and GPUs there unless it counts its own.
func (s *Step) fill(need *step.Need, shareOfGPUs int) {
	have := s.inherited("SLURM_GPUS_ON_NODE")
	need.GPUs, need.CPUs = step.All, step.All
	switch asked := max(shareOfGPUs, s.gpusPerNode, s.gpusPerTask*need.Tasks); {
	case s.startsLauncher():
		return
	case asked > 0 || s.declinesGPUs || s.gpus > 0:
		need.GPUs = asked
	case s.tasksPerGPU > 0:
		need.GPUs = script.DivideUp(need.Tasks, s.tasksPerGPU)
	case s.inherited("SLURM_GPUS_PER_TASK") > 0:
		need.GPUs = min(have, need.Tasks*s.inherited("SLURM_GPUS_PER_TASK"))
	case s.inherited("SLURM_NTASKS_PER_GPU") > 0:
		need.GPUs = min(have, script.DivideUp(need.Tasks, s.inherited("SLURM_NTASKS_PER_GPU")))
	}
	gpus := need.GPUs
	if gpus == step.All {
		gpus = have
	}
	tasks := need.Tasks
	if s.given.Has("overcommit") {
		tasks = 1
	}
	cpus := cmp.Or(s.cpusPerTask*tasks, s.cpusPerGPU*gpus, s.inherited("SLURM_CPUS_PER_TASK")*tasks, s.inherited("SLURM_CPUS_PER_GPU")*gpus, tasks)
	if s.given.Has("exact", "exclusive", "cpus-per-task", "cpus-per-gpu") && !s.given.Has("whole") {
		need.CPUs = cpus
	}
	need.Memory = cmp.Or(s.memory, script.Multiply(s.memoryPerCPU, cpus), script.Multiply(s.memoryPerGPU, gpus))
}

// gpuBinding is that of --gpu-bind, or else what a count of GPUs or tasks implies.
func (s *Step) gpuBinding(need step.Need, gpus int) slurm.GPUBinding {
	switch perTask := s.inherited("SLURM_GPUS_PER_TASK"); {
	case s.given.Has("gpu-bind") || s.startsLauncher():
		return s.binding
	case s.gpusPerTask > 0:
		return slurm.GPUsPerTask(s.gpusPerTask)
	case s.tasksPerGPU > 0:
		return slurm.TasksPerGPU(s.tasksPerGPU)
	case s.gpus+s.gpusPerNode > 0:
		return s.binding
	case perTask > 0 && perTask*need.Tasks <= gpus:
		return slurm.GPUsPerTask(perTask)
	}
	return slurm.TasksPerGPU(s.inherited("SLURM_NTASKS_PER_GPU"))
}

// Place gives each task its node, and its part of what the step has there.
func (s *Step) Place(grant step.Grant) (err error) {
	s.Grant = grant
	for i := range s.Tasks {
		task := &s.Tasks[i]
		share, need := grant.Shares[task.NodeRank], s.Request.Needs[task.NodeRank]
		task.Node, task.CPUs = share.Node, share.CPUs
		if each := max(len(share.CPUs)/need.Tasks, 1); s.bindsCPUs && len(share.CPUs) > 0 {
			task.CPUs = share.CPUs[task.LocalRank*each%len(share.CPUs):][:each]
		}
		if task.GPUs, err = s.gpuBinding(need, len(share.GPUs)).For(task.LocalRank, share.GPUs); err != nil {
			return err
		}
	}
	return nil
}

// TakesInput reports whether a task gets a copy of the standard input.
func (s *Step) TakesInput(task Task) bool {
	return s.given.Last("input") == "all" || s.given.Last("input") == strconv.Itoa(task.Rank)
}

// PMIName is empty where the tasks get no PMI. A single task needs none, unless it asks.
func (s *Step) PMIName() string {
	if kind := s.given.Last("mpi"); kind == "none" || kind == "" && len(s.Tasks) == 1 || s.startsLauncher() || s.Terminal {
		return ""
	}
	return fmt.Sprint(s.env.Get("SLURM_JOB_ID"), ".", s.Grant.ID)
}
