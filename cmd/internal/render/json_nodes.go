package render

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// NodeJSON is a node as nodes gives it.
type NodeJSON struct {
	Name         inventory.NodeName `json:"name"`
	State        string             `json:"state"`
	Reason       *string            `json:"reason"`
	Fence        link.Fence         `json:"fence"`
	Simulated    bool               `json:"simulated"`
	Driver       *string            `json:"driver"`
	Runtime      *string            `json:"container_runtime"`
	CPUs         float64            `json:"cpus"`
	BookedCPUs   float64            `json:"booked_cpus"`
	Memory       inventory.Bytes    `json:"mem_bytes"`
	BookedMemory inventory.Bytes    `json:"booked_mem_bytes"`
	Notes        []string           `json:"notes"`
	GPUs         []gpuJSON          `json:"gpus"`
}

type gpuJSON struct {
	Index       int                `json:"index"`
	UUID        inventory.UUID     `json:"uuid"`
	Model       inventory.Model    `json:"model"`
	Product     string             `json:"product"`
	Arch        *inventory.Arch    `json:"architecture"`
	Memory      *inventory.Bytes   `json:"memory_bytes"`
	State       string             `json:"state"`
	Reason      *string            `json:"reason"`
	DevicePath  *string            `json:"device_path"`
	Jobs        []string           `json:"jobs"`
	Unified     bool               `json:"unified_memory"`
	MIG         *migJSON           `json:"mig"`
	Instances   []instanceJSON     `json:"instances"`
	Outsiders   []outsiderJSON     `json:"outside_processes"`
	Temperature *inventory.Celsius `json:"temperature_c"`
	Errors      int64              `json:"errors"`
	ErrorsByXID []errorCountJSON   `json:"errors_by_xid"`
}

type errorCountJSON struct {
	XID   inventory.XID `json:"xid"`
	Count int64         `json:"count"`
}

type migJSON struct {
	Enabled    bool                    `json:"enabled"`
	Dynamic    bool                    `json:"dynamic"`
	Switchable bool                    `json:"switchable"`
	Reason     *string                 `json:"reason"`
	Profiles   []inventory.ProfileName `json:"profiles"`
}

type instanceJSON struct {
	UUID     inventory.UUID        `json:"uuid"`
	Profile  inventory.ProfileName `json:"profile"`
	Start    int                   `json:"start"`
	Memory   inventory.Bytes       `json:"memory_bytes"`
	CapPaths []string              `json:"cap_paths"`
	Job      *job.ID               `json:"job"`
	Reason   *string               `json:"reason"`
}

type outsiderJSON struct {
	PID     inventory.PID `json:"pid"`
	User    string        `json:"user"`
	Command string        `json:"command"`
	Desktop bool          `json:"desktop"`
}

// NodesJSON converts a list of nodes.
func NodesJSON(nodes []link.NodeView) []NodeJSON {
	return list(nodes, func(n link.NodeView) NodeJSON {
		return NodeJSON{
			Name: n.Name, State: nodeState(&n).text, Reason: known(n.Reason()), Fence: n.Fence, Simulated: n.Simulated,
			CPUs: n.Hardware.CPUs.Float(), BookedCPUs: n.BookedCPUs.Float(), Memory: n.Hardware.Memory, BookedMemory: n.BookedMemory,
			Notes: texts(n.Notes), Driver: known(n.Driver), Runtime: known(n.Hardware.Runtime),
			GPUs: list(n.Hardware.GPUs, func(gpu inventory.GPU) gpuJSON { return gpuOf(&n, &gpu) }),
		}
	})
}

func gpuOf(n *link.NodeView, gpu *inventory.GPU) gpuJSON {
	jobs, _ := tenantsOf(n, gpu.UUID)
	out := gpuJSON{
		Index: gpu.Index, UUID: gpu.UUID, Model: gpu.Model, Product: gpu.Product, Arch: known(gpu.Arch), Memory: known(gpu.Memory),
		State: gpuState(n, gpu).text, Reason: known(cmp.Or(gpu.Problem, n.Reason())), DevicePath: known(gpu.DevicePath),
		Jobs: idTexts(jobs), Unified: gpu.Unified, Instances: []instanceJSON{},
		Outsiders: list(gpu.Outsiders, func(o inventory.Outsider) outsiderJSON { return outsiderJSON(o) }),
		Errors:    gpu.Errors.Total(), ErrorsByXID: errorCounts(gpu),
	}
	if degrees, read := n.Temperatures[gpu.UUID]; read {
		out.Temperature = &degrees
	}
	if mig := gpu.MIG; mig != nil {
		profiles := list(mig.Profiles, func(p inventory.Profile) inventory.ProfileName { return p.Name })
		out.MIG = &migJSON{mig.Enabled, mig.Dynamic, mig.Switchable, known(mig.Stuck), profiles}
		out.Instances = list(mig.Instances, func(i inventory.Instance) instanceJSON {
			return instanceJSON{i.UUID, i.Profile, i.Positions.Start(), i.Memory, texts(i.CapPaths), known(tenantOn(n, gpu.UUID, &i)), known(i.Problem)}
		})
	}
	return out
}

// errorCounts are in the order of their codes.
func errorCounts(gpu *inventory.GPU) []errorCountJSON {
	counts := gpu.Errors.ByXID()
	return list(slices.Sorted(maps.Keys(counts)), func(xid inventory.XID) errorCountJSON { return errorCountJSON{xid, counts[xid]} })
}
