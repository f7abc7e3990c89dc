package wire

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func numbersAs[To, From ~int64](numbers []From) []To {
	return Each(numbers, func(number From) To { return To(number) })
}

// FromChanges converts one message of a watch.
func FromChanges(c *link.Changes) *v1.WatchResponse {
	out := &v1.WatchResponse{
		BeginsSnapshot: c.BeginsSnapshot, EndsSnapshot: c.EndsSnapshot, Events: Each(c.Events, FromNotice), Running: int64(c.Running), Waiting: int64(c.Waiting),
		Rows: Each(c.Rows, func(r link.Row) *v1.Row {
			return &v1.Row{Line: FromLine(r.Line), Priority: int64(r.Priority), Place: int32(r.Place)}
		}),
	}
	if c.Order != nil {
		out.Order = &v1.Order{Numbers: numbersAs[int64](c.Order.Numbers), Priorities: numbersAs[int64](c.Order.Priorities)}
	}
	if c.Overview != nil {
		out.Overview = FromOverview(c.Overview)
	}
	return out
}

// ToChanges converts one message of a watch.
func ToChanges(c *v1.WatchResponse) *link.Changes {
	out := &link.Changes{
		BeginsSnapshot: c.GetBeginsSnapshot(), EndsSnapshot: c.GetEndsSnapshot(), Events: Each(c.GetEvents(), ToNotice), Running: int(c.GetRunning()), Waiting: int(c.GetWaiting()),
		Rows: Each(c.GetRows(), func(r *v1.Row) link.Row {
			return link.Row{Line: new(ToLine(r.GetLine())), Priority: job.Points(r.GetPriority()), Place: link.Place(r.GetPlace())}
		}),
	}
	if order := c.GetOrder(); order != nil {
		out.Order = &link.QueueOrder{Numbers: numbersAs[job.Number](order.GetNumbers()), Priorities: numbersAs[job.Points](order.GetPriorities())}
	}
	if c.GetOverview() != nil {
		out.Overview = ToOverview(c.GetOverview())
	}
	return out
}

// FromHoldsSince converts a request for holds.
func FromHoldsSince(from time.Time) *v1.ListHoldsRequest {
	return &v1.ListHoldsRequest{From: fromTime(from)}
}

// FromHold converts a hold.
func FromHold(h link.Hold) *v1.Hold {
	return &v1.Hold{Job: FromID(h.Job), Name: h.Name, User: h.User, GpuUuid: string(h.GPU), Share: h.Share.Float(), From: fromTime(h.From), To: fromTime(h.To)}
}

// ToHold converts a hold.
func ToHold(h *v1.Hold) link.Hold {
	return link.Hold{
		Job: ToID(h.GetJob()), Name: h.GetName(), User: h.GetUser(), GPU: inventory.UUID(h.GetGpuUuid()), Share: toShare(h.GetShare()),
		From: toTime(h.GetFrom()), To: toTime(h.GetTo()),
	}
}
