package controller

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// Connection numbers a node's link, from 1. A later one replaces an earlier.
type Connection uint64

// node is never changed once made.
type node struct {
	link.Node
	// reported is the connection whose report was absorbed. Nothing is placed on the node before.
	reported Connection
	// strays are attempts that run there and that the controller gave up, or never heard of.
	strays []link.Status
}

func (c *Core) connected(name inventory.NodeName) bool {
	n := c.nodes[name]
	return n != nil && n.reported != 0 && n.reported == c.connections[name]
}

func (c *Core) send(name inventory.NodeName, what link.Order) {
	c.orders = append(c.orders, order{Order: what, node: name})
}

// setNode replaces a node, or with nil removes it.
func (c *Core) setNode(name inventory.NodeName, n *node) {
	if _, touched := c.nodesBefore[name]; !touched {
		c.nodesBefore[name] = c.nodes[name]
	}
	if n == nil {
		delete(c.nodes, name)
		c.batch.Nodes[name] = nil
	} else {
		c.nodes[name], c.batch.Nodes[name] = n, &n.Node
	}
	c.machines, c.stale = nil, true
}

// CheckNode refuses a record that the rest of the controller could not hold.
func CheckNode(record *link.Node) error {
	const maxCPUs = 1_000_000 * inventory.OneCPU
	if _, err := inventory.ParseNodeName(string(record.Name)); err != nil {
		return Invalid(err)
	}
	if hardware := record.Hardware; hardware.CPUs <= 0 || hardware.CPUs > maxCPUs || hardware.Memory <= 0 || hardware.Memory > inventory.PiB ||
		len(hardware.GPUs) > inventory.MaxGPUsPerNode {
		return Invalid(fmt.Errorf("node %s must have CPUs, memory and at most %d GPUs", record.Name, inventory.MaxGPUsPerNode))
	}
	return nil
}

// absorb takes in a node's record, and reports whether the node may have forgotten its attempts.
func (c *Core) absorb(now time.Time, from Connection, record *link.Node, strays []link.Status) (restarted bool) {
	before := c.nodes[record.Name]
	after := &node{*record, from, strays}
	var hardwareBefore inventory.Hardware
	if after.Drains = nil; before != nil {
		after.Drains, hardwareBefore = before.Drains, before.Hardware
	}
	notice := job.Notice{At: now, Node: record.Name}
	switch {
	case before == nil || before.reported != from:
		notice.Kind, notice.Text = job.EventNodeUp, job.Count(len(record.Hardware.GPUs), "GPU")+", "+string(record.Fence)+" fence"
	case !reflect.DeepEqual(before.Node, after.Node):
		notice.Kind, notice.Text = job.EventNodeChanged, describeChange(&before.Node, record)
	case !slices.EqualFunc(before.strays, strays, func(a, b link.Status) bool { return a.Attempt == b.Attempt }):
		notice.Kind, notice.Text = job.EventNodeChanged, job.Count(len(strays), "unknown job")
	default:
		return false
	}
	c.review(now, record.Name)
	c.setNode(record.Name, after)
	c.recordGPUErrors(now, record.Name, hardwareBefore, record.Hardware)
	if notice.Text != "" {
		c.apply(&job.Event{Notice: notice})
	}
	return before != nil && before.Incarnation != record.Incarnation
}

// describeChange is empty for what is routine, such as a new MIG layout.
func describeChange(before, after *link.Node) string {
	var changes []string
	if before.Problem != after.Problem {
		changes = append(changes, cmp.Or(after.Problem, "it is back in service"))
	}
	for _, gpu := range after.Hardware.GPUs {
		switch i := before.Hardware.Find(gpu.UUID); {
		case i < 0:
			changes = append(changes, fmt.Sprintf("GPU %d is new", gpu.Index))
		case before.Hardware.GPUs[i].Problem != gpu.Problem:
			changes = append(changes, fmt.Sprintf("GPU %d: %s", gpu.Index, cmp.Or(gpu.Problem, "it is back in service")))
		case gpu.MIG != nil && gpu.MIG.Stuck != "" && before.Hardware.GPUs[i].MIG != nil && before.Hardware.GPUs[i].MIG.Stuck == "":
			changes = append(changes, fmt.Sprintf("GPU %d: %s", gpu.Index, gpu.MIG.Stuck))
		}
	}
	return strings.Join(changes, "; ")
}

// Disconnected notes the end of a link. The node's jobs stay as they are: silent is not dead.
func (c *Core) Disconnected(now time.Time, name inventory.NodeName, from Connection) {
	if from < c.connections[name] {
		return
	}
	if c.connected(name) {
		c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventNodeSilent, Node: name, Text: "its jobs keep what they hold"}})
	}
	c.connections[name] = from + 1 // Its last messages may still be on their way here.
	c.machines, c.stale = nil, true
}

// hardware is the node's, less the GPUs that are drained or that strays hold.
func (n *node) hardware() inventory.Hardware {
	hardware := n.Hardware
	if len(n.Drains)+len(n.strays) > 0 {
		hardware.GPUs = slices.Clone(hardware.GPUs)
	}
	for _, drain := range n.Drains {
		// A fault says more than the drain that it led to.
		if i := hardware.Find(drain.GPU); i >= 0 && (hardware.GPUs[i].Problem == "" || hardware.GPUs[i].Outage == inventory.Foreign) {
			hardware.GPUs[i].Problem, hardware.GPUs[i].Outage = drain.Text, inventory.Drained
		}
	}
	for _, stray := range n.strays {
		for _, uuid := range stray.GPUs {
			if i := hardware.Find(uuid); i >= 0 {
				hardware.GPUs[i].Problem = fmt.Sprintf("a job %s that this controller gave up or does not know still runs on it", stray.Attempt.Job)
			}
		}
	}
	return hardware
}

func (n *node) unavailable() string { return cmp.Or(n.Drained(""), n.Problem) }

// planNodes is a step: it may fill a cache.
func (c *Core) planNodes() []plan.Node {
	if c.machines == nil {
		c.machines = c.listPlanNodes()
	}
	return c.machines
}

func (c *Core) listPlanNodes() []plan.Node {
	machines := make([]plan.Node, 0, len(c.nodes))
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		machine := plan.Node{Name: name, Hardware: c.nodes[name].hardware(), Unavailable: c.nodes[name].unavailable()}
		if !c.connected(name) {
			machine.Unavailable = "it is not connected"
		}
		machines = append(machines, machine)
	}
	return machines
}

// Nodes lists the nodes by name. It only reads.
func (c *Core) Nodes() []link.NodeView {
	var views []link.NodeView
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		view := link.NodeView{Node: c.nodes[name].Node, Connected: c.connected(name), Temperatures: c.temperaturesOf(name)}
		view.Hardware = c.nodes[name].hardware()
		for _, j := range c.placedOn(name) {
			part := j.Last().Parts[j.Last().Rank(name)]
			view.BookedCPUs += part.CPUs
			view.BookedMemory += part.Memory
			for _, device := range part.Devices {
				view.Tenants = append(view.Tenants, link.Tenant{Job: j.ID, GPU: device.GPU, Share: device.Share, Positions: device.Positions})
			}
		}
		views = append(views, view)
	}
	return views
}
