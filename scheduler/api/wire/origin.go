package wire

import (
	"slices"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func fromOrigin(o *job.Origin) *v1.Origin {
	if len(o.Dialects)+len(o.Queue)+len(o.Features) == 0 {
		return nil
	}
	return &v1.Origin{
		Dialects: job.Texts[string](o.Dialects), Slots: int32(o.Slots), Queue: string(o.Queue), Features: o.Features, Packs: o.Packs,
		AllGpus: o.AllGPUs, Range: o.Range, Resources: Each(o.Resources, fromLicense), Spreads: fromAmounts(o.Spreads),
		AfterNames: Each(o.AfterNames, func(d job.NamedDependency) *v1.Dependency {
			return &v1.Dependency{Job: job.Printable(d.Name), On: string(d.On)}
		}),
	}
}

func toOrigin(o *v1.Origin) job.Origin {
	return job.Origin{
		Dialects: job.Texts[job.Dialect](o.GetDialects()), Slots: int(o.GetSlots()), Queue: job.QueueName(o.GetQueue()), Features: o.GetFeatures(), Packs: o.GetPacks(),
		AllGPUs: o.GetAllGpus(), Range: o.GetRange(), Resources: Each(o.GetResources(), toLicense), Spreads: toAmounts(o.GetSpreads()),
		AfterNames: Each(o.GetAfterNames(), func(d *v1.Dependency) job.NamedDependency {
			return job.NamedDependency{Name: d.GetJob(), On: job.Condition(d.GetOn())}
		}),
	}
}

func fromAmounts(a job.Amounts) (fields []string) {
	if a.CPUs {
		fields = append(fields, string(job.FieldCPUs))
	}
	if a.GPUs {
		fields = append(fields, string(job.FieldGPUs))
	}
	if a.Memory {
		fields = append(fields, string(job.FieldMemory))
	}
	return fields
}

func toAmounts(fields []string) job.Amounts {
	has := func(field job.Field) bool { return slices.Contains(fields, string(field)) }
	return job.Amounts{CPUs: has(job.FieldCPUs), GPUs: has(job.FieldGPUs), Memory: has(job.FieldMemory)}
}
