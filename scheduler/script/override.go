package script

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Override puts flags over a reading, and keeps in step what the dialect worked out from the old values.
func (r *Directives) Override(edit *job.Edit) (err error) {
	request, before := &r.Request, r.Request
	// A script's own way to pick its GPUs must not outlive a request for none.
	if edit.Sets(job.FieldGPUs) && edit.Values.Devices() == 0 {
		request.GPUNeed, request.Models = job.GPUNeed{}, nil
	}
	if edit.Sets(job.FieldGPUs) || edit.Values.Devices() > 0 || edit.Sets(job.FieldExclusive) && !edit.Values.Exclusive {
		request.Origin.AllGPUs = false
	}
	if edit.Sets(job.FieldNodes) {
		request.Origin.Packs = edit.Values.Origin.Packs
	}
	if edit.SetsDependencies() {
		request.Origin.AfterNames = nil
	}
	if request.NoRerun && !edit.Sets(job.FieldNoRerun) && (edit.Sets(job.FieldRetries) && edit.Values.Retries > 0 || edit.Sets(job.FieldRerunIfLost) && edit.Values.RerunIfLost) {
		request.NoRerun = false
		r.Ignored = append(r.Ignored, Note{Text: "the script's ban on reruns", Why: "--retries and --rerun-if-lost override it", Matters: true})
	}
	if *request, err = edit.On(*request); err != nil {
		return err
	}
	if request.Devices() > 0 && !edit.Sets(job.FieldModel) {
		r.recallModels()
	}
	if !edit.Sets(job.FieldSignal) {
		r.fitWarning()
	}
	if request.CPUs != before.CPUs {
		// Slurm's tasks stay as they are. The others' slots are CPUs, unless the script set them apart.
		if slots := &request.Origin.Slots; slices.Contains(request.Origin.Dialects, job.Slurm) || cpusOf(*slots) != before.CPUs {
			*slots = min(*slots, wholeCPUs(request))
		} else {
			*slots = min(wholeCPUs(request), job.MaxSlots)
		}
	}
	r.redefine(&before)
	r.growMemory(edit, &before)
	return nil
}

// growMemory gives more to a job whose script gave it for each CPU or GPU, if a flag has added some of those.
func (r *Directives) growMemory(edit *job.Edit, before *job.Request) {
	request := &r.Request
	switch {
	case edit.Sets(job.FieldMemory):
		r.memoryByCPU, r.memoryByGPU = false, false
	case r.memoryByCPU:
		request.Memory = max(request.Memory, times(request.Memory/inventory.Bytes(wholeCPUs(before)), wholeCPUs(request)))
	case r.memoryByGPU && before.Devices() > 0:
		request.Memory = max(request.Memory, times(request.Memory/inventory.Bytes(before.Devices()), request.Devices()))
	}
}

func wholeCPUs(request *job.Request) int { return max(int(request.CPUs/inventory.OneCPU), 1) }

// redefine mends Slurm's variables, by which scripts size their threads and processes.
func (r *Directives) redefine(before *job.Request) {
	request, values := &r.Request, map[string]int{}
	tasks, gpus := max(request.Origin.Slots, 1), request.Devices()
	if request.CPUs != before.CPUs || request.Nodes != before.Nodes {
		values["NTASKS"], values["NPROCS"], values["NTASKS_PER_NODE"] = tasks*request.Nodes, tasks*request.Nodes, tasks
		values["CPUS_PER_TASK"] = max(wholeCPUs(request)/tasks, 1)
	}
	if gpus != before.Devices() || request.Nodes != before.Nodes {
		values["GPUS"], values["GPUS_PER_NODE"], values["GPUS_PER_TASK"] = gpus*request.Nodes, gpus, gpus/tasks
	}
	if request.CPUs != before.CPUs || gpus != before.Devices() {
		values["CPUS_PER_GPU"] = wholeCPUs(request) / max(gpus, 1) * min(gpus, 1)
	}
	if request.Memory != before.Memory {
		values["MEM_PER_CPU"], values["MEM_PER_GPU"] = 0, 0
	}
	var kept []string
	for _, variable := range r.Variables {
		name, _, _ := strings.Cut(variable, "=")
		short, isSlurms := strings.CutPrefix(name, "SLURM_")
		if value, changes := values[short]; !isSlurms || !changes {
			kept = append(kept, variable)
		} else if value > 0 {
			kept = append(kept, fmt.Sprint(name, "=", value))
		}
	}
	r.Variables = kept
}

// SetArray gives the job other indices. If that makes it an array, its members get their dialect's files for one.
func (r *Directives) SetArray(array job.Array) {
	own := &r.Request.Array
	if len(own.Ranges) == 0 && r.output != nil {
		plain, member := r.output(false), r.output(true)
		for i, path := range []*job.Raw{&r.Files.Stdout, &r.Files.Stderr} {
			if *path == plain.paths[i] {
				*path = member.paths[i]
			}
		}
		r.InFolder = member.inFolder
	}
	own.Ranges, own.Throttle = array.Ranges, cmp.Or(array.Throttle, own.Throttle)
}

// AddVariables sets more, beneath any that qsub's flags gave.
func (r *Directives) AddVariables(variables []string) {
	r.Variables = slices.Insert(r.Variables, len(r.Variables)-r.flagVariables, variables...)
}
