// Package torchrun gives a job the variables by which torchrun, and programs that use torch.distributed
// without it, find each other. torchrun takes the default of each flag from PET_ and the flag's name.
package torchrun

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const receipt job.Receipt = "TESSEL_TORCH_DEFAULTS"

// Place is where one process stands among those that are to meet.
type Place struct {
	job.Rendezvous
	Nodes, Rank int
	// GPUs is how many the process can use.
	GPUs int
}

// Provide sets the variables that the user has not.
func Provide(env job.Environment, at Place) job.Environment {
	host := at.Address
	if strings.Contains(host, ":") { // torchrun puts the port after it.
		host = "[" + host + "]"
	}
	wanted := []string{
		"MASTER_ADDR=" + at.Address, fmt.Sprint("MASTER_PORT=", at.Port), fmt.Sprint("NODE_RANK=", at.Rank),
		"PET_MASTER_ADDR=" + host, fmt.Sprint("PET_MASTER_PORT=", at.Port), fmt.Sprint("PET_NODE_RANK=", at.Rank), fmt.Sprint("PET_NNODES=", at.Nodes),
	}
	if at.GPUs > 0 {
		wanted = append(wanted, fmt.Sprint("PET_NPROC_PER_NODE=", at.GPUs))
	}
	env = env.WithoutNoted(receipt)
	wanted = slices.DeleteFunc(wanted, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, own := env.Lookup(name)
		return own
	})
	return env.WithNoted(receipt, wanted...)
}

// ForNewJob takes out of a submitter's environment what is true only of a job or a torchrun that it runs in.
func ForNewJob(env job.Environment) job.Environment {
	inWorker := env.Get("TORCHELASTIC_RUN_ID") != ""
	if inWorker || env.Get("TESSEL_JOB_ID") != "" || env.Get("SLURM_JOB_ID") != "" {
		// Whoever set them, they name that job's nodes.
		env = env.Without("MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_RDZV_ENDPOINT")
	}
	if inWorker {
		env = env.Without(strings.Fields("RANK LOCAL_RANK GROUP_RANK ROLE_RANK ROLE_NAME WORLD_SIZE LOCAL_WORLD_SIZE GROUP_WORLD_SIZE ROLE_WORLD_SIZE")...).
			Keep(func(name string) bool { return !strings.HasPrefix(name, "TORCHELASTIC_") })
	}
	return env.WithoutNoted(receipt)
}
