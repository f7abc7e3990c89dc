package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// uuidsOf names each GPU, or its instance.
func uuidsOf(gpus []cards.Access) (uuids []string) {
	for _, card := range gpus {
		uuids = append(uuids, string(cmp.Or(card.Instance, card.UUID)))
	}
	return uuids
}

func jobVariables(start *link.Start, gpus []cards.Access, fenced bool) []string {
	var ordinals, nodes []string
	uuids := uuidsOf(gpus)
	for i := range gpus {
		ordinals = append(ordinals, strconv.Itoa(i))
	}
	for _, part := range start.Parts {
		nodes = append(nodes, string(part.Node))
	}
	// Inside a fence CUDA numbers the permitted GPUs from 0, and much software takes only numbers.
	// With no fence only UUIDs are safe, and for an instance they are the documented form.
	visible := uuids
	if fenced && (len(gpus) == 0 || gpus[0].Instance == "") {
		visible = ordinals
	}
	var optional []string
	if id, covers := start.Attempt.Job, start.Covers; id.Member {
		optional = []string{
			fmt.Sprint("TESSEL_ARRAY_ID=", id.Number), fmt.Sprint("TESSEL_ARRAY_INDEX=", covers.First),
			fmt.Sprint("TESSEL_ARRAY_END=", covers.Last), fmt.Sprint("TESSEL_ARRAY_STEP=", covers.Step),
		}
	}
	if start.Request.EachNode {
		optional = append(optional, "TESSEL_EACH_NODE=1")
	}
	if devices := start.Part().Devices; len(devices) > 0 {
		least := slices.MinFunc(devices, func(a, b job.Device) int { return cmp.Compare(a.Memory, b.Memory) })
		optional = append(optional, fmt.Sprint("TESSEL_GPU_MEM_BYTES=", int64(least.Memory)))
	}
	return append(optional,
		"TESSEL_JOB_ID="+start.Attempt.Job.String(),
		fmt.Sprint("TESSEL_ATTEMPT=", start.Attempt.Number),
		"TESSEL_NODE="+nodes[start.Rank],
		fmt.Sprint("TESSEL_NODE_RANK=", start.Rank),
		"TESSEL_NODES="+strings.Join(nodes, ","),
		fmt.Sprint("TESSEL_GPUS=", len(gpus)),
		"TESSEL_GPU_UUIDS="+strings.Join(uuids, ","),
		"CUDA_VISIBLE_DEVICES="+strings.Join(visible, ","),
		"CUDA_DEVICE_ORDER=PCI_BUS_ID",
	)
}

// localNames are the variables that a task must have from its own node, whatever its client had.
func (l *Launcher) localNames() []string {
	names := strings.Fields(`TESSEL_NODE TESSEL_NODE_RANK TESSEL_GPUS TESSEL_GPU_UUIDS TESSEL_GPU_MEM_BYTES TESSEL_DIR TESSEL_SLURM_BIN TESSEL_LSF_BIN TESSEL_PBS_BIN TESSEL_ATTEMPT_MARK TESSEL_TASK_SOCKET
		CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_MPS_PIPE_DIRECTORY
		SLURMD_NODENAME SLURM_NODEID SLURM_PROCID SLURM_JOB_GPUS SLURM_GPUS_ON_NODE SLURM_CPUS_ON_NODE
		PBS_NODEFILE PBS_NODENUM NCPUS PBS_NCPUS LSB_DJOB_HOSTFILE
		OMPI_MCA_plm_rsh_agent PRTE_MCA_plm_ssh_agent HYDRA_LAUNCHER_EXEC OMPI_MCA_orte_default_hostfile PRTE_MCA_prte_default_hostfile HYDRA_HOST_FILE`)
	for _, variable := range l.Env {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return names
}

// defaultVariables are those that a job gets unless its owner set them.
func defaultVariables(spec *supervisor.Spec, gpus []cards.Access) []string {
	defaults := []string{"PYTHONUNBUFFERED=1"}
	if spec.MPSFolder != "" {
		// In the usual folder, one job's MPS daemon would capture every other job's CUDA.
		defaults = append(defaults, "CUDA_MPS_PIPE_DIRECTORY="+spec.MPSFolder)
	}
	if len(gpus) > 0 && gpus[0].SharesMemory {
		// At their first operation TensorFlow would take nearly all of the card, and JAX three quarters.
		defaults = append(defaults, "TF_FORCE_GPU_ALLOW_GROWTH=true", "XLA_PYTHON_CLIENT_PREALLOCATE=false")
	}
	return defaults
}

// environment keeps the user's variables as they are, but for those that the node sets.
func environment(given job.Environment, set, defaults []string) job.Environment {
	defaults = slices.DeleteFunc(defaults, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, chosen := given.Lookup(name)
		return chosen
	})
	return given.With(set...).WithNoted(job.OwnDefaults, defaults...)
}
