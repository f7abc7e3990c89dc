package wire

import (
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// FromLine converts a row.
func FromLine(l *job.Line) *v1.Line {
	line := &v1.Line{
		Id: FromID(l.ID), Array: l.Array, Name: l.Name, User: l.User, Queue: string(l.Queue), State: string(l.State), Gpus: l.GPUs, Parameters: l.Parameters,
		StartedAt: fromTime(l.StartedAt), EndedAt: fromTime(l.EndedAt), LimitMs: l.Limit.Milliseconds(),
		Where: l.Where, Why: l.Why, ExpectedStart: fromTime(l.ExpectedStart), ExpectedStartIsForecast: l.StartIsForecast, ForecastMs: l.Forecast.Milliseconds(),
		Uid: uint32(l.UID), Account: l.Account, ReasonCode: string(l.Code), Size: l.Size, Frames: l.Frames, FramesDone: l.FramesDone,
	}
	if m := l.Members; m != (job.Tally{}) {
		line.Members = &v1.LineTally{Waiting: int32(m.Waiting), Running: int32(m.Running), Succeeded: int32(m.Succeeded), Failed: int32(m.Failed), Cancelled: int32(m.Cancelled)}
	}
	return line
}

// ToLine converts a row.
func ToLine(l *v1.Line) job.Line {
	m := l.GetMembers()
	return job.Line{
		ID: ToID(l.GetId()), Array: l.GetArray(), Name: l.GetName(), User: l.GetUser(), Queue: job.QueueName(l.GetQueue()),
		State: job.State(l.GetState()), GPUs: l.GetGpus(), Parameters: l.GetParameters(), StartedAt: toTime(l.GetStartedAt()), EndedAt: toTime(l.GetEndedAt()),
		Limit: time.Duration(l.GetLimitMs()) * time.Millisecond, Where: l.GetWhere(), Why: l.GetWhy(), ExpectedStart: toTime(l.GetExpectedStart()),
		StartIsForecast: l.GetExpectedStartIsForecast(), Forecast: time.Duration(l.GetForecastMs()) * time.Millisecond,
		UID: job.UID(l.GetUid()), Account: l.GetAccount(), Code: job.ReasonCode(l.GetReasonCode()), Size: l.GetSize(), Frames: l.GetFrames(), FramesDone: l.GetFramesDone(),
		Members: job.Tally{
			Waiting: int(m.GetWaiting()), Running: int(m.GetRunning()), Succeeded: int(m.GetSucceeded()), Failed: int(m.GetFailed()), Cancelled: int(m.GetCancelled()),
		},
	}
}
