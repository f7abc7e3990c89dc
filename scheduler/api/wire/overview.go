package wire

import (
	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// FromOverview converts an overview.
func FromOverview(o *link.Overview) *v1.GetOverviewResponse {
	return &v1.GetOverviewResponse{
		Caller: fromUser(o.Caller), Operator: o.Operator, Nodes: Each(o.Nodes, FromNodeView), Placed: Each(o.Placed, FromView), SetAsides: Each(o.SetAsides, FromSetAside),
		Reserved: Each(o.Reserved, fromReserved), Expected: Each(o.Expected, fromReserved),
		Gauges: Each(o.Gauges, func(g link.Gauge) *v1.Gauge {
			return &v1.Gauge{GpuUuid: string(g.GPU), Job: FromID(g.Job), At: fromTime(g.At), Recent: g.Recent, MemoryBytes: (*int64)(g.Memory), Watts: g.Watts}
		}),
	}
}

// ToOverview converts an overview.
func ToOverview(o *v1.GetOverviewResponse) *link.Overview {
	return &link.Overview{
		Caller: toUser(o.GetCaller()), Operator: o.GetOperator(), Nodes: Each(o.GetNodes(), ToNodeView), Placed: Each(o.GetPlaced(), ToView), SetAsides: Each(o.GetSetAsides(), ToSetAside),
		Reserved: Each(o.GetReserved(), toReserved), Expected: Each(o.GetExpected(), toReserved),
		Gauges: Each(o.GetGauges(), func(g *v1.Gauge) link.Gauge {
			return link.Gauge{
				GPU: inventory.UUID(g.GetGpuUuid()), Job: ToID(g.GetJob()), At: toTime(g.GetAt()), Recent: g.GetRecent(), Memory: (*inventory.Bytes)(g.MemoryBytes), Watts: g.Watts,
			}
		}),
	}
}

func fromReserved(r link.Reserved) *v1.Reserved {
	return &v1.Reserved{Job: FromView(r.Job), Parts: Each(r.Parts, fromPart)}
}

func toReserved(r *v1.Reserved) link.Reserved {
	return link.Reserved{Job: ToView(r.GetJob()), Parts: Each(r.GetParts(), toPart)}
}
