package hindsight

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Cause is why a job failed.
type Cause string

// The causes that can be told.
const (
	CUDAOutOfMemory Cause = "cuda_out_of_memory"
	HostOutOfMemory Cause = "host_out_of_memory"
	MissingModule   Cause = "missing_module"
	MissingFile     Cause = "missing_file"
	MissingCommand  Cause = "missing_command"
	NCCLTimeout     Cause = "nccl_timeout"
	TimeLimit       Cause = "time_limit"
)

// Diagnosis is why a job failed, and what to ask for in its place.
type Diagnosis struct {
	Cause Cause
	// Evidence is the line of its log that shows it, if one does.
	Evidence string
	Change
}

// Diagnose gives nil unless it is sure. It takes the end of what the latest attempt wrote to standard error,
// and the sizes of the cluster's GPUs.
func Diagnose(j *job.View, log string, gpuSizes []inventory.Bytes) *Diagnosis {
	if j.State != job.Failed || j.Last() == nil {
		return nil
	}
	switch j.Reason.Code { //nolint:exhaustive // Any other reason says all that is known.
	case job.ReasonOutOfMemory:
		return &Diagnosis{Cause: HostOutOfMemory, Change: moreHostMemory(j)}
	case job.ReasonGPUQuota:
		return &Diagnosis{Cause: CUDAOutOfMemory, Change: moreGPUMemory(j, gpuSizes)}
	case job.ReasonTimeout:
		change := Change{Text: "It ran out of time.", Flags: []string{"--time", job.FormatDuration(2 * j.Request.Time)}}
		if j.Request.TimeoutRequeues == 0 {
			change.Text += " A job that saves its work and resumes can take --requeue-on-timeout."
		}
		change.Continues = j.Files.Snapshot.Root != "" && !j.Request.NoRerun
		return &Diagnosis{Cause: TimeLimit, Change: change}
	case job.ReasonExit:
		return diagnoseLog(j, log, gpuSizes)
	}
	return nil
}

func diagnoseLog(j *job.View, log string, gpuSizes []inventory.Bytes) *Diagnosis {
	const mostEvidence, statusNoCommand = 300, 127
	cause, missing, line := lastError(log)
	d := &Diagnosis{Cause: cause, Evidence: fmt.Sprintf("%.*s", mostEvidence, job.Printable(line))}
	missing, node := fmt.Sprintf("%.200s", job.Printable(missing)), j.Last().Blamed()
	switch code := j.Last().Exit.Code; {
	case cause == CUDAOutOfMemory && j.Request.Devices() > 0:
		d.Change = moreGPUMemory(j, gpuSizes)
	case cause == HostOutOfMemory:
		d.Change = moreHostMemory(j)
	case cause == MissingModule:
		d.Text = fmt.Sprintf("Python found no module named %s. A job has the environment that was active when it was submitted; activate the right one, or install the module.", missing)
	case cause == MissingFile:
		d.Text = fmt.Sprintf("There is no file %s on node %s. A relative path starts from the job's folder, and a node may lack a disk that this machine has.", missing, node)
	case cause == MissingCommand && code != nil && *code == statusNoCommand: // A script goes on after one, and may fail of something else.
		d.Text = fmt.Sprintf("Node %s has no command %s in the job's PATH.", node, missing)
	case cause == NCCLTimeout:
		d.Text = "An NCCL collective timed out: a rank hung, died or skipped it, or the nodes cannot reach each other."
		d.Flags = []string{"--env", "NCCL_DEBUG=INFO"}
	default:
		return nil
	}
	return d
}

// peakOf is the highest of the latest attempt's, on its GPUs or on its hosts.
func peakOf(j *job.View, ofGPUs bool) (peak inventory.Bytes) {
	for _, record := range j.Usage {
		if record.Attempt == int32(j.Last().Number) && (record.GPU != "") == ofGPUs && record.Peak != nil {
			peak = max(peak, *record.Peak)
		}
	}
	return peak
}

func moreHostMemory(j *job.View) Change {
	had := cmp.Or(j.Request.Memory, max(j.Last().Parts[0].Memory, peakOf(j, false)))
	if had == 0 {
		return Change{Text: "It ran out of host memory. Ask for what it needs with --mem."}
	}
	return Change{Text: fmt.Sprintf("It ran out of host memory, of which it had %s.", had), Flags: []string{"--mem", (2 * had).String()}}
}

func moreGPUMemory(j *job.View, gpuSizes []inventory.Bytes) Change {
	devices := j.Last().Parts[0].Devices
	if len(devices) == 0 {
		return Change{Text: "It ran out of GPU memory."}
	}
	had := devices[0].Memory
	change := Change{Text: fmt.Sprintf("It ran out of GPU memory, of which it had %s.", had)}
	if peak := peakOf(j, true); peak > 0 {
		change.Text = fmt.Sprintf("It ran out of GPU memory, of which it had %s and was seen to use %s.", had, peak)
	}
	larger := slices.DeleteFunc(slices.Clone(gpuSizes), func(size inventory.Bytes) bool { return size < had+had/10 })
	if len(larger) == 0 {
		change.Text += " No GPU here has more, so use a smaller batch, or share the model among several GPUs."
		return change
	}
	change.Flags = []string{"--gpu-mem", min(max(2*had, withHeadroom(peakOf(j, true))), slices.Max(larger)).String()}
	if devices[0].Kind == job.KindGPU {
		change.Flags = []string{"--gpus", fmt.Sprint(len(devices)), "--gpu-mem", slices.Min(larger).String()}
		if len(j.Request.Models) > 0 {
			change.Flags = append(change.Flags, "--model", "none")
		}
	}
	return change
}
