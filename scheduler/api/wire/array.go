package wire

import (
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func fromRange(r job.Range) *v1.Range {
	if r == (job.Range{}) {
		return nil
	}
	return &v1.Range{First: int32(r.First), Last: int32(r.Last), Step: int32(r.Step)}
}

func toRange(r *v1.Range) job.Range {
	if r == nil {
		return job.Range{}
	}
	return job.Range{First: job.Index(r.GetFirst()), Last: job.Index(r.GetLast()), Step: max(job.Index(r.GetStep()), 1)}
}

func fromDependency(d job.Dependency) *v1.Dependency {
	return &v1.Dependency{Job: FromID(d.Job), On: string(d.On)}
}

func toDependency(d *v1.Dependency) job.Dependency {
	return job.Dependency{Job: ToID(d.GetJob()), On: job.Condition(d.GetOn())}
}

// fromMembers gives only the counts, and when the first started.
func fromMembers(m *job.Members) *v1.Members {
	if m == nil {
		return nil
	}
	return &v1.Members{
		Waiting: int32(m.Waiting), Running: int32(m.Running), Succeeded: int32(m.Succeeded), Failed: int32(m.Failed), Cancelled: int32(m.Cancelled),
		StartedAt: fromTime(m.StartedAt), Unstarted: fromSet(m.Unstarted), Dropped: fromSet(m.Dropped),
		DropReason: fromReason(m.DropReason), DroppedAt: fromTime(m.DroppedAt), FramesShort: int32(m.FramesShort),
	}
}

func toMembers(m *v1.Members) *job.Members {
	if m == nil {
		return nil
	}
	return &job.Members{
		StartedAt: toTime(m.GetStartedAt()), Unstarted: toSet(m.GetUnstarted()), Dropped: toSet(m.GetDropped()),
		DropReason: toReason(m.GetDropReason()), DroppedAt: toTime(m.GetDroppedAt()), FramesShort: int(m.GetFramesShort()),
		Tally: job.Tally{
			Waiting: int(m.GetWaiting()), Running: int(m.GetRunning()), Succeeded: int(m.GetSucceeded()), Failed: int(m.GetFailed()), Cancelled: int(m.GetCancelled()),
		},
	}
}

func fromSet(s job.Set) []int32 { return Each(s, func(edge job.Ordinal) int32 { return int32(edge) }) }

func toSet(edges []int32) job.Set {
	return Each(edges, func(edge int32) job.Ordinal { return job.Ordinal(edge) })
}
