package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// placement is what a job would get on one node, with its score.
type placement struct {
	node *node
	need
	gpus  timeline.GPUSet
	score score
}

func (place *placement) booking(next queueEntry, at timeline.Instant) booking {
	return booking{
		Booking: timeline.Booking{
			From: at, To: at.After(next.length), Resources: place.Resources, GPUs: place.gpus, Portion: place.Portion, MustLeaveKept: place.MustLeaveKept,
		},
		job: next.job, class: next.class, latestEnd: at.After(next.limit),
		// A job that starts in this pass cannot also be preempted in it.
		protectedUntil: max(next.class.minRun(), 1),
	}
}

func partsOf(j *job.Job, placements []placement) []job.Part {
	parts := make([]job.Part, len(placements))
	for i, place := range placements {
		parts[i] = job.Part{Node: place.node.Name, CPUs: place.CPUs(), Memory: place.Memory()}
		for position := range place.gpus.All() {
			parts[i].Devices = append(slices.Grow(parts[i].Devices, place.Count-len(parts[i].Devices)), place.deviceOn(position, &j.Request))
		}
	}
	return parts
}

func (place *placement) deviceOn(position int, request *job.Request) job.Device {
	gpu := &place.node.GPUs[position]
	d := job.Device{
		Kind: job.KindGPU, GPU: gpu.UUID, Index: gpu.Index, Model: gpu.Model, Share: place.Share,
		Memory: place.device.memoryOn(gpu), Limit: job.LimitHard, Profile: place.device.profile, Positions: place.Positions,
	}
	if place.Positions != 0 {
		d.Kind = job.KindMIG
	} else if place.Share.Partial() {
		d.Kind = job.KindShard
	}
	if gpu.Unified {
		d.Memory = place.Memory() - request.Memory
	}
	// Only the node can tell whether it can also cap a shard's memory, so the plan promises the weaker limit.
	if d.Kind == job.KindShard || place.device.sharesMemory || gpu.Unified {
		d.Limit = job.LimitWatched
	}
	return d
}
