package wire

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func fromNode(n *link.Node) *v1.Node {
	return &v1.Node{
		Name: string(n.Name), Incarnation: string(n.Incarnation), MilliCpus: int64(n.Hardware.CPUs),
		MemoryBytes: int64(n.Hardware.Memory), Fence: string(n.Fence), Simulated: n.Simulated, Address: job.Printable(n.Address),
		Problem: job.Printable(n.Problem), Notes: Each(n.Notes, job.Printable), Driver: job.Printable(n.Driver), Runtime: job.Printable(n.Hardware.Runtime),
		Gpus: Each(n.Hardware.GPUs, func(g inventory.GPU) *v1.GPU {
			return &v1.GPU{
				Uuid: string(g.UUID), Index: int32(g.Index), Product: job.Printable(g.Product), Model: job.Printable(g.Model),
				Arch: string(g.Arch), MemoryBytes: int64(g.Memory), DevicePath: job.Printable(g.DevicePath), Problem: job.Printable(g.Problem),
				Closeness: Each(g.Closeness, func(c inventory.Closeness) int32 { return int32(c) }),
				Outage:    string(g.Outage), Unified: g.Unified, Mig: fromMIG(g.MIG), ExclusiveMode: g.ExclusiveMode, Unreachable: g.Unreachable,
				Errors: Each(g.Errors, func(e inventory.ErrorCount) *v1.ErrorCount {
					return &v1.ErrorCount{Xid: int32(e.XID), Positions: uint32(e.Positions), Count: e.Count}
				}),
				Outsiders: Each(g.Outsiders, func(o inventory.Outsider) *v1.Outsider {
					return &v1.Outsider{Pid: int32(o.PID), User: job.Printable(o.User), Command: job.Printable(o.Command), Desktop: o.Desktop}
				}),
			}
		}),
	}
}

func toNode(n *v1.Node) link.Node {
	return link.Node{
		Name: inventory.NodeName(n.GetName()), Incarnation: link.Incarnation(n.GetIncarnation()), Fence: link.Fence(n.GetFence()),
		Simulated: n.GetSimulated(), Problem: n.GetProblem(), Notes: n.GetNotes(), Address: n.GetAddress(), Driver: n.GetDriver(),
		Hardware: inventory.Hardware{
			CPUs: inventory.MilliCPU(n.GetMilliCpus()), Memory: inventory.Bytes(n.GetMemoryBytes()), Runtime: n.GetRuntime(),
			GPUs: Each(n.GetGpus(), func(g *v1.GPU) inventory.GPU {
				return inventory.GPU{
					UUID: inventory.UUID(g.GetUuid()), Index: int(g.GetIndex()), Product: g.GetProduct(),
					Model: inventory.Model(g.GetModel()), Arch: inventory.Arch(g.GetArch()),
					Memory: inventory.Bytes(g.GetMemoryBytes()), DevicePath: g.GetDevicePath(), Problem: g.GetProblem(),
					Closeness: Each(g.GetCloseness(), func(c int32) inventory.Closeness { return inventory.Closeness(c) }),
					Outage:    inventory.Outage(g.GetOutage()), Unified: g.GetUnified(), MIG: toMIG(g.GetMig()),
					ExclusiveMode: g.GetExclusiveMode(), Unreachable: g.GetUnreachable(),
					Errors: Each(g.GetErrors(), func(e *v1.ErrorCount) inventory.ErrorCount {
						return inventory.ErrorCount{XID: inventory.XID(e.GetXid()), Positions: inventory.Positions(e.GetPositions()), Count: e.GetCount()}
					}),
					Outsiders: Each(g.GetOutsiders(), func(o *v1.Outsider) inventory.Outsider {
						return inventory.Outsider{PID: inventory.PID(o.GetPid()), User: o.GetUser(), Command: o.GetCommand(), Desktop: o.GetDesktop()}
					}),
				}
			}),
		},
	}
}

// FromNodeView converts a node as users see it.
func FromNodeView(n link.NodeView) *v1.NodeView {
	return &v1.NodeView{
		Node: fromNode(&n.Node), Connected: n.Connected, BookedMilliCpus: int64(n.BookedCPUs), BookedMemoryBytes: int64(n.BookedMemory),
		Tenants: Each(n.Tenants, fromTenant), Strays: Each(n.Strays, fromTenant),
		Drains:       Each(n.Drains, func(d link.Drain) *v1.Drain { return &v1.Drain{GpuUuid: string(d.GPU), Text: d.Text} }),
		Temperatures: fromTemperatures(n.Temperatures), Maintenance: n.Maintenance,
	}
}

// ToNodeView converts a node as users see it.
func ToNodeView(n *v1.NodeView) link.NodeView {
	node := toNode(n.GetNode())
	node.Drains = Each(n.GetDrains(), func(d *v1.Drain) link.Drain {
		return link.Drain{GPU: inventory.UUID(d.GetGpuUuid()), Text: d.GetText()}
	})
	return link.NodeView{
		Node: node, Connected: n.GetConnected(), Maintenance: n.GetMaintenance(), Temperatures: toTemperatures(n.GetTemperatures()),
		BookedCPUs: inventory.MilliCPU(n.GetBookedMilliCpus()), BookedMemory: inventory.Bytes(n.GetBookedMemoryBytes()),
		Tenants: Each(n.GetTenants(), toTenant), Strays: Each(n.GetStrays(), toTenant),
	}
}

func fromTenant(t link.Tenant) *v1.Tenant {
	return &v1.Tenant{Job: FromID(t.Job), GpuUuid: string(t.GPU), Share: t.Share.Float(), Positions: uint32(t.Positions)}
}

func toTenant(t *v1.Tenant) link.Tenant {
	return link.Tenant{Job: ToID(t.GetJob()), GPU: inventory.UUID(t.GetGpuUuid()), Share: toShare(t.GetShare()), Positions: inventory.Positions(t.GetPositions())}
}

func fromTemperatures(temperatures inventory.Temperatures) []*v1.Temperature {
	return Each(slices.Sorted(maps.Keys(temperatures)), func(gpu inventory.UUID) *v1.Temperature {
		return &v1.Temperature{GpuUuid: string(gpu), Celsius: int32(temperatures[gpu])}
	})
}

func toTemperatures(list []*v1.Temperature) inventory.Temperatures {
	if len(list) == 0 {
		return nil
	}
	temperatures := inventory.Temperatures{}
	for _, reading := range list[:min(len(list), inventory.MaxGPUsPerNode)] {
		temperatures[inventory.UUID(reading.GetGpuUuid())] = inventory.Celsius(reading.GetCelsius())
	}
	return temperatures
}

// FromFinding converts a result of the self-test.
func FromFinding(f finding.Finding) *v1.SelfTestResponse {
	none := ""
	return &v1.SelfTestResponse{Check: string(f.Check), Subject: *cmp.Or(f.Subject, &none), Status: string(f.Status), Text: f.Text, Remedy: *cmp.Or(f.Remedy, &none)}
}

// ToFinding converts a result of the self-test.
func ToFinding(f *v1.SelfTestResponse) finding.Finding {
	return finding.New(finding.Check(f.GetCheck()), f.GetSubject(), finding.Status(f.GetStatus()), f.GetText(), f.GetRemedy())
}

func fromMIG(m *inventory.MIG) *v1.MIG {
	if m == nil {
		return nil
	}
	return &v1.MIG{
		Enabled: m.Enabled, Dynamic: m.Dynamic, Switchable: m.Switchable, Stuck: job.Printable(m.Stuck), Slices: int32(m.Slices),
		Profiles: Each(m.Profiles, func(p inventory.Profile) *v1.Profile {
			return &v1.Profile{
				Name: string(p.Name), Compute: int32(p.Compute), MemoryBytes: int64(p.Memory),
				Places: Each(p.Places, func(place inventory.Positions) uint32 { return uint32(place) }),
			}
		}),
		Instances: Each(m.Instances, func(i inventory.Instance) *v1.Instance {
			return &v1.Instance{
				Uuid: string(i.UUID), Profile: string(i.Profile), Positions: uint32(i.Positions), Compute: int32(i.Compute),
				MemoryBytes: int64(i.Memory), SharesMemory: i.SharesMemory, CapPaths: Each(i.CapPaths, job.Printable), Problem: job.Printable(i.Problem),
			}
		}),
	}
}

func toMIG(m *v1.MIG) *inventory.MIG {
	if m == nil {
		return nil
	}
	return &inventory.MIG{
		Enabled: m.GetEnabled(), Dynamic: m.GetDynamic(), Switchable: m.GetSwitchable(), Stuck: m.GetStuck(), Slices: int(m.GetSlices()),
		Profiles: Each(m.GetProfiles(), func(p *v1.Profile) inventory.Profile {
			return inventory.Profile{
				Name: inventory.ProfileName(p.GetName()), Compute: int(p.GetCompute()), Memory: inventory.Bytes(p.GetMemoryBytes()),
				Places: Each(p.GetPlaces(), func(place uint32) inventory.Positions { return inventory.Positions(place) }),
			}
		}),
		Instances: Each(m.GetInstances(), func(i *v1.Instance) inventory.Instance {
			return inventory.Instance{
				UUID: inventory.UUID(i.GetUuid()), Profile: inventory.ProfileName(i.GetProfile()), Positions: inventory.Positions(i.GetPositions()),
				Compute: int(i.GetCompute()), Memory: inventory.Bytes(i.GetMemoryBytes()), SharesMemory: i.GetSharesMemory(),
				CapPaths: i.GetCapPaths(), Problem: i.GetProblem(),
			}
		}),
	}
}
