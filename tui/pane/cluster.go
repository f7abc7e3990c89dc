package pane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Booking is a job's hold on one GPU, now or from its expected start.
type Booking struct {
	Job    *job.View
	Device job.Device
}

type gaugeKey struct {
	gpu inventory.UUID
	job job.ID
}

// Cluster is a message: an overview, indexed by GPU. It is never changed once made.
type Cluster struct {
	*link.Overview
	Tenants, Reservations map[inventory.UUID][]Booking
	// Prospects are the forecast starts for which nothing is reserved.
	Prospects map[inventory.UUID][]Booking
	Asides    map[inventory.UUID][]*job.SetAside
	// Members has those of each array that are placed, and the job itself for any other.
	Members map[job.Number][]*job.View
	// Held and Out are how much of all the GPUs jobs hold, and how much is free but out of service.
	GPUs      int
	Held, Out inventory.Share
	// Dead and Drained count the GPUs that are so by themselves, and NodesIn the nodes in each state.
	Dead, Drained int
	NodesIn       map[link.NodeState]int
	gauges        map[gaugeKey]*link.Gauge
}

// NewCluster makes the indexes.
func NewCluster(o *link.Overview) *Cluster {
	c := &Cluster{
		Overview: o, Tenants: map[inventory.UUID][]Booking{}, Reservations: map[inventory.UUID][]Booking{}, Asides: map[inventory.UUID][]*job.SetAside{},
		Prospects: map[inventory.UUID][]Booking{}, Members: map[job.Number][]*job.View{}, gauges: map[gaugeKey]*link.Gauge{}, NodesIn: map[link.NodeState]int{},
	}
	book := func(into map[inventory.UUID][]Booking, j *job.View, parts []job.Part) {
		for _, part := range parts {
			for _, device := range part.Devices {
				into[device.GPU] = append(into[device.GPU], Booking{j, device})
			}
		}
	}
	slices.SortFunc(o.Placed, func(a, b *job.View) int { return a.ID.Compare(b.ID) })
	slices.SortFunc(o.Nodes, func(a, b link.NodeView) int { return compareNames(string(a.Name), string(b.Name)) })
	for _, j := range o.Placed {
		book(c.Tenants, j, j.Last().Holding())
		c.Members[j.ID.Number] = append(c.Members[j.ID.Number], j)
	}
	for _, r := range o.Reserved {
		book(c.Reservations, r.Job, r.Parts)
	}
	for _, r := range o.Expected {
		book(c.Prospects, r.Job, r.Parts)
	}
	for i := range o.SetAsides {
		for _, part := range o.SetAsides[i].Parts {
			for _, device := range part.Devices {
				c.Asides[device.GPU] = append(c.Asides[device.GPU], &o.SetAsides[i])
			}
		}
	}
	for i, g := range o.Gauges {
		c.gauges[gaugeKey{g.GPU, g.Job}] = &o.Gauges[i]
	}
	c.count()
	return c
}

// compareNames puts n2 before n10.
func compareNames(a, b string) int {
	return cmp.Or(cmp.Compare(strings.TrimRight(a, "0123456789"), strings.TrimRight(b, "0123456789")), len(a)-len(b), cmp.Compare(a, b))
}

func (c *Cluster) count() {
	for i := range c.Nodes {
		state := c.Nodes[i].State()
		c.NodesIn[state]++
		for _, gpu := range c.Nodes[i].Hardware.GPUs {
			if gpu.Fault() != "" && state != link.NodeDown && state != link.NodeUnknown {
				c.Dead++
			} else if gpu.Outage == inventory.Drained && state == link.NodeUp {
				c.Drained++
			}
			held := c.HeldOf(gpu.UUID)
			c.GPUs, c.Held = c.GPUs+1, c.Held+held
			if Trouble(&c.Nodes[i], &gpu) != "" {
				c.Out += inventory.WholeGPU - held
			}
		}
	}
}

// HeldOf is how much of a GPU jobs hold.
func (c *Cluster) HeldOf(gpu inventory.UUID) (held inventory.Share) {
	for _, b := range c.Tenants[gpu] {
		held += b.Device.Share
	}
	return held
}

// Gauge gives a job's latest readings on a GPU, or with the zero ID the card's. It is empty if there are none.
func (c *Cluster) Gauge(gpu inventory.UUID, id job.ID) *link.Gauge {
	return cmp.Or(c.gauges[gaugeKey{gpu, id}], &link.Gauge{})
}

// NodeTrouble says why a node takes no jobs, and is empty if it does.
func NodeTrouble(n *link.NodeView) string {
	if !n.Connected {
		return "it is not connected"
	}
	return n.Reason()
}

// Trouble does the same for a GPU.
func Trouble(n *link.NodeView, gpu *inventory.GPU) string { return cmp.Or(gpu.Problem, NodeTrouble(n)) }

// Label is a job's id and name.
func Label(j *job.View) string { return fmt.Sprint(j.ID, " ", j.Request.Name) }

// Matches needs each word of a filter in some field, in any case.
func Matches(filter string, fields ...string) bool {
	text := strings.ToLower(strings.Join(fields, " "))
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// NodeMatches looks in a node's name, state and models.
func NodeMatches(n *link.NodeView, filter string) bool {
	if filter == "" {
		return true
	}
	fields := []string{string(n.Name), string(n.State())}
	for i := range n.Hardware.GPUs {
		fields = append(fields, string(n.Hardware.GPUs[i].Model))
	}
	return Matches(filter, fields...)
}
