package srun

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Task is one process of a step.
type Task struct {
	Node inventory.NodeName
	// Rank is its place in the step, NodeRank its node's, and LocalRank its own on that node.
	Rank, NodeRank, LocalRank int
	// GPUs are its own, by their places among the job's on its node. If there are none it sees them all.
	GPUs []int
}

// Step is the tasks of one call.
type Step struct {
	*Command
	Nodes []inventory.NodeName
	Tasks []Task
	// JobNodes are all that the job has.
	JobNodes []inventory.NodeName

	counts []int
	env    job.Environment
}

func numberIn(env job.Environment, name string) int {
	number, _ := strconv.Atoi(env.Get(name))
	return max(number, 0)
}

func ceiling(count, each int) int { return (count + each - 1) / each }

// Layout places the tasks in blocks, as evenly as it can. The environment is that of a process of the job.
func (c *Command) Layout(env job.Environment) (*Step, error) {
	s := &Step{Command: c, env: env, JobNodes: job.Texts[inventory.NodeName](strings.Split(env.Get("TESSEL_NODES"), ","))}
	total, err := s.pickNodes()
	if err != nil {
		return nil, err
	}
	most := ceiling(total, len(s.Nodes))
	switch {
	case c.tasksPerNode > 0 && most > c.tasksPerNode:
		return nil, fmt.Errorf("%d tasks do not fit %s at %d each", total, job.Count(len(s.Nodes), "node"), c.tasksPerNode)
	case most > job.MaxSlots:
		return nil, fmt.Errorf("a node takes at most %d tasks", job.MaxSlots)
	case c.Terminal && total > 1:
		return nil, errors.New("--pty is for one task; add -n 1")
	}
	if _, err := strconv.ParseUint(c.input, 10, 31); err != nil && c.input != "all" && c.input != "none" {
		return nil, errors.New("--input takes all, none or a task's number; redirect a file with <")
	}
	each, err := s.gpusOfEach(most)
	for nodeRank, node := range s.Nodes {
		count := ceiling(total-len(s.Tasks), len(s.Nodes)-nodeRank)
		s.counts = append(s.counts, count)
		for local := range count {
			task := Task{Node: node, Rank: len(s.Tasks), NodeRank: nodeRank, LocalRank: local}
			for i := range each {
				task.GPUs = append(task.GPUs, local*each+i)
			}
			s.Tasks = append(s.Tasks, task)
		}
	}
	return s, err
}

// pickNodes gives the number of tasks. Flags come first, and then what the job asked for.
func (s *Step) pickNodes() (total int, err error) {
	for _, node := range s.on {
		if !slices.Contains(s.JobNodes, node) {
			return 0, fmt.Errorf("the job has no node %s; it has %s", node, job.List(s.JobNodes))
		}
	}
	usable := slices.DeleteFunc(slices.Clone(s.JobNodes), func(node inventory.NodeName) bool { return slices.Contains(s.notOn, node) })
	named := slices.DeleteFunc(slices.Clone(usable), func(node inventory.NodeName) bool { return !slices.Contains(s.on, node) })
	if len(named) == 0 && len(s.on) > 0 {
		return 0, errors.New("--exclude leaves none of the nodes of --nodelist")
	}
	count := cmp.Or(s.nodes, len(named), len(usable))
	if count == 0 || count > len(usable) {
		return 0, fmt.Errorf("it needs %s, and the job has %d for it", job.Count(max(count, 1), "node"), len(usable))
	}
	ofJob := cmp.Or(numberIn(s.env, "SLURM_NTASKS"), len(s.JobNodes))
	switch {
	case s.tasks > 0:
		total = s.tasks
		if s.nodes+len(named) == 0 && s.tasksPerNode > 0 {
			count = min(count, ceiling(total, s.tasksPerNode))
		}
	case s.Terminal:
		total = 1
	case s.tasksPerNode > 0 || count != len(s.JobNodes):
		total = count * cmp.Or(s.tasksPerNode, ceiling(ofJob, len(s.JobNodes)))
	default:
		total = ofJob
	}
	// Those that were named come first, and then all go back into the job's order.
	chosen := slices.Concat(named, slices.DeleteFunc(slices.Clone(usable), func(node inventory.NodeName) bool { return slices.Contains(named, node) }))
	chosen = chosen[:min(count, total)]
	s.Nodes = slices.DeleteFunc(usable, func(node inventory.NodeName) bool { return !slices.Contains(chosen, node) })
	return total, nil
}

// gpusOfEach is 0 if the tasks are to share them all.
func (s *Step) gpusOfEach(tasksOnANode int) (int, error) {
	have, each := numberIn(s.env, "SLURM_GPUS_ON_NODE"), cmp.Or(s.gpusPerTask, numberIn(s.env, "SLURM_GPUS_PER_TASK"))
	switch {
	case each <= have/tasksOnANode:
		return each, nil
	case s.gpusPerTask == 0:
		return 0, nil
	}
	return 0, fmt.Errorf("--gpus-per-task %d is too many for %s on a node where the job has %s", each, job.Count(tasksOnANode, "task"), job.Count(have, "GPU"))
}

// TakesInput reports whether a task gets a copy of the standard input.
func (s *Step) TakesInput(task Task) bool {
	return s.input == "all" || s.input == strconv.Itoa(task.Rank)
}

// Partial reports whether the step has fewer nodes or tasks than its job.
func (s *Step) Partial() bool {
	return len(s.Nodes) < len(s.JobNodes) || len(s.Tasks) < numberIn(s.env, "SLURM_NTASKS")
}

// GPUWarning says that tasks will see more GPUs than they asked for, and is otherwise empty.
func (s *Step) GPUWarning() string {
	have, asked := numberIn(s.env, "SLURM_GPUS_ON_NODE"), cmp.Or(s.gpusPerNode, ceiling(s.gpus, len(s.Nodes)))
	if have < 2 || s.Tasks[0].GPUs != nil || s.binding == "" && (asked == 0 || asked >= have) {
		return ""
	}
	return fmt.Sprintf("each task sees all %d of the job's GPUs on its node; use --gpus-per-task, or set CUDA_VISIBLE_DEVICES in the task", have)
}
