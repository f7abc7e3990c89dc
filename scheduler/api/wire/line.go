package wire

import (
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// FromLine converts a row.
func FromLine(l *job.Line) *v1.Line {
	return &v1.Line{
		Id: FromID(l.ID), Array: l.Array, Name: l.Name, User: l.User, Queue: string(l.Queue), State: string(l.State), Gpus: l.GPUs, Parameters: l.Parameters,
		StartedAt: fromTime(l.StartedAt), EndedAt: fromTime(l.EndedAt), LimitMs: l.Limit.Milliseconds(),
		Where: l.Where, Why: l.Why, ExpectedStart: fromTime(l.ExpectedStart), ExpectedStartIsForecast: l.StartIsForecast, ForecastMs: l.Forecast.Milliseconds(),
	}
}

// ToLine converts a row.
func ToLine(l *v1.Line) job.Line {
	return job.Line{
		ID: ToID(l.GetId()), Array: l.GetArray(), Name: l.GetName(), User: l.GetUser(), Queue: job.QueueName(l.GetQueue()),
		State: job.State(l.GetState()), GPUs: l.GetGpus(), Parameters: l.GetParameters(), StartedAt: toTime(l.GetStartedAt()), EndedAt: toTime(l.GetEndedAt()),
		Limit: time.Duration(l.GetLimitMs()) * time.Millisecond, Where: l.GetWhere(), Why: l.GetWhy(), ExpectedStart: toTime(l.GetExpectedStart()),
		StartIsForecast: l.GetExpectedStartIsForecast(), Forecast: time.Duration(l.GetForecastMs()) * time.Millisecond,
	}
}
