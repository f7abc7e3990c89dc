package srun

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Exported is what the tasks get of the caller's environment. What describes the job always goes with them.
func (s *Step) Exported() job.Environment {
	var all bool
	var kept, set []string
	for item := range strings.SplitSeq(s.given.Last("export"), ",") {
		if strings.Contains(item, "=") {
			set = append(set, item)
		} else {
			all, kept = all || strings.EqualFold(item, "ALL"), append(kept, item)
		}
	}
	return s.env.Without("PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID").Keep(func(name string) bool {
		return all || slices.Contains(kept, name) || slices.Contains([]string{"PATH", "HOME", "USER", "LOGNAME"}, name) ||
			slices.ContainsFunc([]string{"SLURM_", "TESSEL_", "MASTER_", "PET_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}).With(set...)
}

// Variables tell a task where it stands.
func (s *Step) Variables(task Task) (variables job.Environment) {
	set := func(names, value string) {
		for name := range strings.FieldsSeq(names) {
			variables = append(variables, job.Raw(name+"="+value))
		}
	}
	set("SLURM_PROCID", strconv.Itoa(task.Rank))
	set("SLURM_LOCALID", strconv.Itoa(task.LocalRank))
	set("SLURM_NODEID", strconv.Itoa(task.NodeRank))
	var nodes, ranks, gpus []string
	var counts []int
	for i, share := range s.Grant.Shares {
		nodes, counts = append(nodes, string(share.Node)), append(counts, s.Request.Needs[i].Tasks)
	}
	for _, other := range s.Tasks {
		if other.NodeRank == task.NodeRank {
			ranks = append(ranks, strconv.Itoa(other.Rank))
		}
	}
	set("SLURM_STEP_NUM_TASKS", strconv.Itoa(len(s.Tasks)))
	set("SLURM_STEP_NUM_NODES", strconv.Itoa(len(nodes)))
	if !s.given.Has("preserve-env") {
		set("SLURM_NTASKS SLURM_NPROCS", strconv.Itoa(len(s.Tasks)))
		set("SLURM_NNODES", strconv.Itoa(len(nodes)))
		set("SLURM_TASKS_PER_NODE", runs(counts))
	}
	set("SLURM_STEP_NODELIST", strings.Join(nodes, ","))
	set("SLURM_STEP_TASKS_PER_NODE", runs(counts))
	set("SLURM_STEP_ID SLURM_STEPID TESSEL_STEP_ID", fmt.Sprint(s.Grant.ID))
	set("SLURM_GTIDS", strings.Join(ranks, ","))
	share := s.Grant.Shares[task.NodeRank]
	for _, index := range share.Indices {
		gpus = append(gpus, strconv.Itoa(index))
	}
	set("SLURM_CPUS_ON_NODE", strconv.Itoa(len(share.CPUs)))
	if len(gpus) > 0 || s.inherited("SLURM_GPUS_ON_NODE") > 0 {
		set("SLURM_GPUS_ON_NODE", strconv.Itoa(len(gpus)))
		set("SLURM_STEP_GPUS", strings.Join(gpus, ","))
	}
	if name := s.PMIName(); name != "" {
		set("PMI_JOBID", name)
		set("PMI_RANK", strconv.Itoa(task.Rank))
		set("PMI_SIZE", strconv.Itoa(len(s.Tasks)))
	}
	for name, given := range map[string]int{"SLURM_NTASKS_PER_NODE": s.tasksPerNode, "SLURM_CPUS_PER_TASK": s.cpusPerTask, "SLURM_GPUS_PER_TASK": s.gpusPerTask} {
		if given > 0 {
			set(name, strconv.Itoa(given))
		}
	}
	return variables
}

// runs writes 2, 2, 1 as 2(x2),1.
func runs(counts []int) string {
	var texts []string
	for len(counts) > 0 {
		same := 1
		for same < len(counts) && counts[same] == counts[0] {
			same++
		}
		text := strconv.Itoa(counts[0])
		if same > 1 {
			text += fmt.Sprintf("(x%d)", same)
		}
		texts, counts = append(texts, text), counts[same:]
	}
	return strings.Join(texts, ",")
}

// Files gives the paths of a task's output and errors, where "" stands for srun's own.
func (s *Step) Files(task Task) (output, errors string) {
	return s.expand(s.given.Last("output"), task), s.expand(cmp.Or(s.given.Last("error"), s.given.Last("output")), task)
}

func (s *Step) expand(pattern string, task Task) string {
	if pattern == "none" {
		return "/dev/null"
	} else if !strings.Contains(pattern, "%") {
		return pattern
	}
	id := s.env.Get("SLURM_JOB_ID")
	values := map[byte]string{
		'%': "%", 'j': id, 'J': fmt.Sprint(id, ".", s.Grant.ID), 's': fmt.Sprint(s.Grant.ID), 'A': cmp.Or(s.env.Get("SLURM_ARRAY_JOB_ID"), id), 'a': s.env.Get("SLURM_ARRAY_TASK_ID"),
		'x': strings.ReplaceAll(s.env.Get("SLURM_JOB_NAME"), "/", "_"), 'u': s.env.Get("SLURM_JOB_USER"),
		't': strconv.Itoa(task.Rank), 'n': strconv.Itoa(task.NodeRank), 'N': string(task.Node),
	}
	return regexp.MustCompile(`%\d?[%jJsAaxutnN]`).ReplaceAllStringFunc(pattern, func(field string) string {
		value := values[field[len(field)-1]]
		if width, _ := strconv.Atoi(field[1 : len(field)-1]); value != "" && strings.Trim(value, "0123456789") == "" {
			return strings.Repeat("0", max(width-len(value), 0)) + value
		}
		return value
	})
}
