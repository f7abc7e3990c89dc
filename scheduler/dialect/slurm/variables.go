package slurm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func isOwnVariable(name string, _ job.Environment) bool {
	return strings.HasPrefix(name, "SLURM_") || strings.HasPrefix(name, "SLURMD_")
}

// sizeVariables gives the variables by which scripts size their threads and processes. As in Slurm, each is set only
// if the script used its option. Its value follows any flag that changes what the script asked for.
func (p *parser) sizeVariables(asked job.Request, allTasks int) func(*job.Request) []string {
	return func(final *job.Request) []string {
		tasks, cpus, gpus := max(final.Origin.Slots, 1), script.WholeCPUs(final), final.Devices()
		newCPUs, newGPUs := final.CPUs != asked.CPUs, gpus != asked.Devices()
		newNodes := final.Nodes != asked.Nodes
		if final.GPUCounts() != nil { // Only an attempt has a count.
			gpus, newGPUs = 0, true
		}
		// Memory that has grown with the CPUs or GPUs is still the same for each.
		newMemory := final.Memory != asked.Memory && !p.MemoryByCPU && !p.MemoryByGPU
		var v script.Variables
		add := func(names string, inScript int, isOutdated bool, updated int) {
			value := inScript
			if inScript != 0 && isOutdated {
				value = updated
			}
			if value != 0 {
				script.Set(&v, names, value)
			}
		}
		add("SLURM_MEM_PER_GPU", int(p.memoryPerGPU/inventory.MiB), newMemory, 0)
		add("SLURM_MEM_PER_CPU", int(p.memoryPerCPU/inventory.MiB), newMemory, 0)
		add("SLURM_GPUS_PER_TASK", p.gpusPerTask.Count, newGPUs || newNodes, gpus/tasks)
		add("SLURM_GPUS_PER_NODE", p.gpusPerNode.Count, newGPUs || newNodes, gpus)
		add("SLURM_GPUS", p.gpusPerJob.Count, newGPUs || newNodes, gpus*final.Nodes)
		add("SLURM_CPUS_PER_GPU", p.cpusPerGPU, newCPUs || newGPUs, cpus/max(gpus, 1)*min(gpus, 1))
		add("SLURM_CPUS_PER_TASK", p.cpusPerTask, newCPUs || newNodes, max(cpus/tasks, 1))
		add("SLURM_NTASKS_PER_NODE", p.tasksPerNode, newCPUs || newNodes, tasks)
		add("SLURM_NTASKS_PER_GPU", p.tasksPerGPU, false, 0)
		if p.gpuBinding != "" {
			script.Set(&v, "SLURM_GPU_BIND", p.gpuBinding)
		}
		if p.distribution != "" {
			script.Set(&v, "SLURM_DISTRIBUTION", p.distribution)
		}
		add("SLURM_NPROCS SLURM_NTASKS", allTasks, newCPUs || newNodes, tasks*final.Nodes)
		return v
	}
}

func atSubmission(v *script.Variables, request *job.Request, caller script.Caller) {
	script.Set(v, "SLURM_SUBMIT_DIR", caller.Folder)
	script.Set(v, "SLURM_SUBMIT_HOST", caller.Host)
	if ranges := request.Array.Ranges; len(ranges) > 0 {
		script.Set(v, "SLURM_ARRAY_TASK_COUNT", request.Array.Count())
		script.Set(v, "SLURM_ARRAY_TASK_MIN", ranges[0].First)
		script.Set(v, "SLURM_ARRAY_TASK_MAX", ranges[len(ranges)-1].Last)
		script.Set(v, "SLURM_ARRAY_TASK_STEP", ranges[0].Step)
	}
}

func atLaunch(v *script.Variables, l *script.Launch) {
	id, request := l.Attempt.Job, &l.Request
	// Programs read it as a number, and use it to keep members apart, so Tessel's own 12_3 will not do.
	script.Set(v, "SLURM_JOB_ID SLURM_JOBID", cmp.Or(l.Alias, id.Number))
	if id.Member {
		script.Set(v, "SLURM_ARRAY_JOB_ID", id.Number)
		script.Set(v, "SLURM_ARRAY_TASK_ID", id.Index)
	}
	script.Set(v, "SLURM_JOB_NAME", request.Name)
	script.Set(v, "SLURM_JOB_PARTITION", request.Queue)
	script.Set(v, "SLURM_JOB_USER", l.Owner.Name)
	script.Set(v, "SLURM_JOB_UID", l.Owner.UID)
	script.Set(v, "SLURM_CLUSTER_NAME", job.Server)
	script.Set(v, "SLURM_JOB_NODELIST SLURM_NODELIST", strings.Join(l.Nodes, ","))
	script.Set(v, "SLURM_JOB_NUM_NODES SLURM_NNODES", len(l.Nodes))
	script.Set(v, "SLURMD_NODENAME", l.Nodes[l.Rank])
	script.Set(v, "SLURM_NODEID SLURM_PROCID", l.Rank)
	script.Set(v, "SLURM_LOCALID", 0)
	script.Set(v, "SLURM_CPUS_ON_NODE", l.Cpus)
	repeated := ""
	if len(l.Nodes) > 1 {
		repeated = fmt.Sprintf("(x%d)", len(l.Nodes))
	}
	script.Set(v, "SLURM_JOB_CPUS_PER_NODE", fmt.Sprint(l.Cpus, repeated))
	script.Set(v, "SLURM_TASKS_PER_NODE", fmt.Sprint(l.Slots, repeated))
	if request.NodeCounts() != nil && request.Origin.Slots > 0 {
		script.Set(v, "SLURM_NPROCS SLURM_NTASKS", l.Slots*len(l.Nodes))
	}
	var indices []string
	for _, device := range l.Part().Devices {
		indices = append(indices, fmt.Sprint(device.Index))
	}
	for name, value := range map[string]string{"SLURM_JOB_ACCOUNT": request.Account, "SLURM_JOB_QOS": request.QOS, "SLURM_JOB_GPUS": strings.Join(indices, ",")} {
		if value != "" {
			script.Set(v, name, value)
		}
	}
	for name, value := range map[string]int{
		"SLURM_GPUS_ON_NODE": len(indices), "SLURM_SHARDS_ON_NODE": request.Shards,
		"SLURM_MEM_PER_NODE": int(request.Memory / inventory.MiB), "SLURM_RESTART_COUNT": int(l.Attempt.Number) - 1,
	} {
		if value > 0 {
			script.Set(v, name, value)
		}
	}
}
