package link

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Fence says whether the kernel keeps a node's jobs to their own GPUs.
type Fence string

// The kinds of fence.
const (
	FenceHard     Fence = "hard"
	FenceAdvisory Fence = "advisory"
)

// Node is what a shim says of its machine.
type Node struct {
	Name        inventory.NodeName `json:"name"`
	Incarnation Incarnation        `json:"incarnation"`
	Hardware    inventory.Hardware `json:"hardware"`
	Fence       Fence              `json:"fence"`
	// Address is where the other nodes reach it: a host name or an IP address.
	Address string `json:"address,omitempty"`
	// Driver is the version of NVIDIA's, and is empty if that is not known.
	Driver string `json:"driver,omitempty"`
	// Simulated is only a label.
	Simulated bool `json:"simulated,omitempty"`
	// Problem says why the node takes no new jobs, and is empty if it does.
	Problem string `json:"problem,omitempty"`
	// Notes are what an operator should know, such as that there is no driver.
	Notes []string `json:"notes,omitempty"`
	// Drains are the controller's own, and never come from a shim.
	Drains []Drain `json:"drains,omitempty"`
}

// Drain keeps new jobs off a node, or off one of its GPUs.
type Drain struct {
	// GPU is empty for the whole node.
	GPU inventory.UUID `json:"gpu,omitempty"`
	// Text says who did it, and why.
	Text string `json:"text"`
}

// Drained gives the text of a GPU's own drain, or with "" of the node's.
func (n *Node) Drained(gpu inventory.UUID) string {
	for _, drain := range n.Drains {
		if drain.GPU == gpu {
			return drain.Text
		}
	}
	return ""
}

// Target is a node, or with an Index one of its GPUs.
type Target struct {
	Node  inventory.NodeName
	Index *int32
}

// ParseTarget reads NODE or NODE:INDEX.
func ParseTarget(text string) (target Target, err error) {
	name, digits, oneGPU := strings.Cut(text, ":")
	if oneGPU {
		index, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return target, fmt.Errorf("%q is not NODE or NODE:INDEX; `tessel nodes` lists them", text)
		}
		target.Index = new(int32(index))
	}
	target.Node, err = inventory.ParseNodeName(name)
	return target, err
}

// Covers reports whether a GPU of the node is part of the target.
func (t Target) Covers(gpu *inventory.GPU) bool { return t.Index == nil || int(*t.Index) == gpu.Index }

// Holds reports whether a part of an attempt is on the target.
func (t Target) Holds(part job.Part) bool {
	return part.Node == t.Node && (t.Index == nil || slices.ContainsFunc(part.Devices, func(d job.Device) bool { return d.Index == int(*t.Index) }))
}

func (t Target) String() string {
	if t.Index == nil {
		return string(t.Node)
	}
	return fmt.Sprintf("%s:%d", t.Node, *t.Index)
}

// NodeView is a node as users see it.
type NodeView struct {
	Node
	// Connected is false for a silent node, whose jobs may well be running.
	Connected bool
	// Maintenance describes the reservation that has the whole node for maintenance now, if one does.
	Maintenance string
	// BookedCPUs, BookedMemory and Tenants cover the jobs that are placed on it.
	BookedCPUs   inventory.MilliCPU
	BookedMemory inventory.Bytes
	Tenants      []Tenant
	// Strays are the jobs that run there and that the controller does not know, as after a restore. One with no GPUs has no GPU.
	Strays []Tenant
	// Temperatures has none for a GPU or a node that does not answer.
	Temperatures inventory.Temperatures
}

// NodeState says whether a node takes jobs, and if not, why.
type NodeState string

// The states. A node that is both silent and drained is unknown, and so on in this order.
const (
	NodeUnknown     NodeState = "unknown"
	NodeDrained     NodeState = "drained"
	NodeDown        NodeState = "down"
	NodeMaintenance NodeState = "maintenance"
	NodeUp          NodeState = "up"
)

// NodeStates lists them all.
func NodeStates() []NodeState {
	return []NodeState{NodeUp, NodeMaintenance, NodeDrained, NodeDown, NodeUnknown}
}

// State gives the node's.
func (n *NodeView) State() NodeState {
	switch {
	case !n.Connected:
		return NodeUnknown
	case n.Drained("") != "":
		return NodeDrained
	case n.Problem != "":
		return NodeDown
	case n.Maintenance != "":
		return NodeMaintenance
	default:
		return NodeUp
	}
}

// Reason says why a node takes no jobs, where more is known than that it is silent.
func (n *NodeView) Reason() string { return cmp.Or(n.Drained(""), n.Problem, n.Maintenance) }

// Tenant is a job's hold on a GPU.
type Tenant struct {
	Job   job.ID
	GPU   inventory.UUID
	Share inventory.Share
	// Positions is set for an instance.
	Positions inventory.Positions
}
