package slurm

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Each word is the end of a variable's name. The option's name is that in lower case, or follows a colon.
const (
	commonVariables = `ACCOUNT PARTITION QOS TIMELIMIT:time CONSTRAINT RESERVATION GRES GPUS GPUS_PER_NODE GPUS_PER_TASK CPUS_PER_GPU
		MEM_PER_NODE:mem MEM_PER_CPU MEM_PER_GPU EXCLUSIVE GPU_BIND NTASKS_PER_GPU DISTRIBUTION SIGNAL CLUSTERS CONTAINER BURST_BUFFER:bb`
	batchVariables = "JOB_NAME ARRAY_INX:array EXPORT OUTPUT ERROR INPUT OPEN_MODE NO_REQUEUE REQUEUE WAIT IGNORE_PBS"
)

// optionsFromVariables reads those such as SBATCH_PARTITION. srun's begin with SLURM_.
func optionsFromVariables(submitter Submitter, env job.Environment, options script.Options) (given []getopt.Option) {
	prefix, words := strings.ToUpper(string(submitter))+"_", commonVariables
	switch submitter {
	case Sbatch:
		words += " " + batchVariables
	case Srun:
		prefix = "SLURM_"
	case Salloc:
	}
	for word := range strings.FieldsSeq(words) {
		suffix, name, renamed := strings.Cut(word, ":")
		if !renamed {
			name = strings.ReplaceAll(strings.ToLower(suffix), "_", "-")
		}
		value := env.Get(prefix + suffix)
		if value == "" || options[name].Words == 0 && script.IsOneOf(value, "0 no") {
			continue
		}
		given = append(given, getopt.Option{Match: getopt.Match{Name: name, Value: value}, Text: prefix + suffix + "=" + value})
	}
	return given
}
