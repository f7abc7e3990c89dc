package script

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Override puts flags over the directives. Slots and memory follow a change of CPUs or GPUs.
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
	if slices.ContainsFunc([]job.Field{job.FieldNodes, job.FieldCPUs, job.FieldGPUs, job.FieldMemory}, edit.Sets) { // Those are for each node.
		request.Origin.Spreads = job.Amounts{}
	}
	if edit.SetsDependencies() {
		request.Origin.AfterNames = nil
	}
	if request.NoRerun && !edit.Sets(job.FieldNoRerun) && (edit.Sets(job.FieldRetries) && edit.Values.Retries > 0 || edit.Sets(job.FieldRerunIfLost) && edit.Values.RerunIfLost ||
		edit.Sets(job.FieldRequeueOnTimeout) && edit.Values.TimeoutRequeues > 0) {
		request.NoRerun = false
		r.Ignored = append(r.Ignored, Note{Text: "the script's ban on reruns", Why: "a flag that asks for reruns overrides it", Matters: true})
	}
	*request, err = edit.On(*request)
	if err != nil {
		return err
	}
	if request.Devices() > 0 && !edit.Sets(job.FieldModel) {
		r.RecallModels()
	}
	if !edit.Sets(job.FieldSignal) {
		r.fitWarning()
	}
	if request.CPUs != before.CPUs {
		// A slot is a CPU, unless the script set the two apart.
		if slots := &request.Origin.Slots; r.SlotsAreTasks || CPUs(*slots) != before.CPUs {
			*slots = min(*slots, WholeCPUs(request))
		} else {
			*slots = min(WholeCPUs(request), job.MaxSlots)
		}
	}
	r.growMemory(edit, &before)
	return nil
}

// growMemory gives more to a job whose script gave it for each CPU or GPU, if a flag has added some of those.
func (r *Directives) growMemory(edit *job.Edit, before *job.Request) {
	request := &r.Request
	switch {
	case edit.Sets(job.FieldMemory):
		r.MemoryByCPU, r.MemoryByGPU = false, false
	case r.MemoryByCPU:
		request.Memory = max(request.Memory, Multiply(request.Memory/inventory.Bytes(WholeCPUs(before)), WholeCPUs(request)))
	case r.MemoryByGPU && before.Devices() > 0:
		request.Memory = max(request.Memory, Multiply(request.Memory/inventory.Bytes(before.Devices()), request.Devices()))
	}
}

// WholeCPUs gives a request's CPUs, rounded down to no fewer than one.
func WholeCPUs(request *job.Request) int { return max(int(request.CPUs/inventory.OneCPU), 1) }

// SetArray gives the job other indices. If that makes it an array, its members get their dialect's files for one.
func (r *Directives) SetArray(array job.Array) {
	own := &r.Request.Array
	if len(own.Ranges) == 0 && r.output != nil {
		plain, member := r.output(false), r.output(true)
		for i, path := range []*job.Raw{&r.Files.Stdout, &r.Files.Stderr} {
			if *path == plain.Paths[i] {
				*path = member.Paths[i]
			}
		}
		r.InFolder = member.InFolder
	}
	own.Ranges, own.Order, own.Throttle = array.Ranges, array.Order, cmp.Or(array.Throttle, own.Throttle)
}

// AddVariables sets more, beneath any that qsub's flags gave.
func (r *Directives) AddVariables(variables []string) {
	r.Variables = slices.Insert(r.Variables, len(r.Variables)-r.FlagVariables, variables...)
}

// PutUnder puts some fields of a command's flags over the directives of a script in another dialect. The job gets the
// variables of both.
func (r *Directives) PutUnder(flags *Directives, fields []job.Field) error {
	if err := r.Override(flags.AsEdit(fields)); err != nil {
		return err
	}
	if slices.Contains(fields, "array") {
		r.SetArray(flags.Request.Array)
	}
	if slices.Contains(fields, "output") {
		r.Files.Stdout, r.InFolder[0] = flags.Files.Stdout, flags.InFolder[0]
	}
	if slices.Contains(fields, "error") || slices.Contains(fields, "output") && r.UsualErrors {
		r.Files.Stderr, r.InFolder[1], r.UsualErrors = flags.Files.Stderr, flags.InFolder[1], false
	}
	origin, theirs := &r.Request.Origin, &flags.Request.Origin
	origin.Dialects, origin.Features = append(origin.Dialects, theirs.Dialects...), append(origin.Features, theirs.Features...)
	origin.AfterNames = append(origin.AfterNames, theirs.AfterNames...)
	r.Files.Folder, r.Files.Append = cmp.Or(flags.Files.Folder, r.Files.Folder), r.Files.Append || flags.Files.Append
	r.Files.Container = cmp.Or(flags.Files.Container, r.Files.Container)
	r.Files.Stdin = cmp.Or(flags.Files.Stdin, r.Files.Stdin)
	r.Export, r.Hold, r.Block = cmp.Or(flags.Export, r.Export), r.Hold || flags.Hold, r.Block || flags.Block
	r.Variables, r.Ignored, r.Unmet = append(r.Variables, flags.Variables...), append(r.Ignored, flags.Ignored...), append(r.Unmet, flags.Unmet...)
	return nil
}

// AsEdit gives those of some fields that can be edited. Among them, "after" stands for all dependencies.
func (r *Directives) AsEdit(fields []job.Field) *job.Edit {
	edit := &job.Edit{Fields: slices.DeleteFunc(slices.Clone(fields), func(field job.Field) bool { return !field.Editable() }), Values: r.Request}
	if edit.Sets(job.FieldGPUs) && len(r.Request.Models) > 0 {
		edit.Fields = append(edit.Fields, job.FieldModel)
	}
	if slices.Contains(fields, "after") {
		edit.Fields = append(edit.Fields, job.Field(job.OnAny.Flag()), job.Field(job.OnFailure.Flag()), job.Field(job.OnEach.Flag()))
	}
	return edit
}
