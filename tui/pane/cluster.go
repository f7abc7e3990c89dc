package pane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Jobs is a message: the queue in the controller's order. It is never changed once made.
type Jobs struct {
	List []*job.View
	// InLine has those that wait, first to last. In the List, an array that runs is among the jobs that do.
	InLine []*job.View
	// Running and Waiting count the members of arrays.
	Running, Waiting int
}

// NewJobs counts and orders them.
func NewJobs(list []*job.View) *Jobs {
	jobs := &Jobs{List: list}
	for _, j := range list {
		switch {
		case j.Members != nil:
			jobs.Running, jobs.Waiting = jobs.Running+j.Members.Running, jobs.Waiting+j.Members.Waiting
		case j.State.Placed():
			jobs.Running++
		case j.State.Waiting():
			jobs.Waiting++
		}
		if Waits(j) {
			jobs.InLine = append(jobs.InLine, j)
		}
	}
	slices.SortStableFunc(jobs.InLine, func(a, b *job.View) int { return cmp.Compare(b.Priority, a.Priority) })
	return jobs
}

// Waits is true of an array with any member that does.
func Waits(j *job.View) bool { return j.State.Waiting() || j.Members != nil && j.Members.Waiting > 0 }

// WantEnded asks the root to have the jobs that have ended fetched too, or no longer.
type WantEnded bool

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
	// Members has those of each array that are placed.
	Members map[job.Number][]*job.View
	// Held and Out are how much of all the GPUs jobs hold, and how much is free but out of service.
	GPUs      int
	Held, Out inventory.Share
	gauges    map[gaugeKey]*link.Gauge
}

// NewCluster makes the indexes.
func NewCluster(o *link.Overview) *Cluster {
	c := &Cluster{
		Overview: o, Tenants: map[inventory.UUID][]Booking{}, Reservations: map[inventory.UUID][]Booking{}, Asides: map[inventory.UUID][]*job.SetAside{},
		Prospects: map[inventory.UUID][]Booking{}, Members: map[job.Number][]*job.View{}, gauges: map[gaugeKey]*link.Gauge{},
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
		if j.ID.Member {
			c.Members[j.ID.Number] = append(c.Members[j.ID.Number], j)
		}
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
		for _, gpu := range c.Nodes[i].Hardware.GPUs {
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
	return cmp.Or(n.Drained(""), n.Problem)
}

// Trouble does the same for a GPU.
func Trouble(n *link.NodeView, gpu *inventory.GPU) string { return cmp.Or(gpu.Problem, NodeTrouble(n)) }

// Roughly rounds, since a time ahead is only as exact as the limits before it.
func Roughly(length time.Duration) string {
	if length > 2*time.Minute {
		return job.FormatDuration(length.Round(time.Minute))
	}
	return job.FormatDuration(length.Round(time.Second))
}

// Percent shows the latest of a gauge's figures.
func Percent(g *link.Gauge) theme.Line {
	if len(g.Recent) == 0 || g.Recent[len(g.Recent)-1] < 0 {
		return theme.Text(theme.Faint, "-")
	}
	return theme.Textf(theme.Plain, "%d%%", g.Recent[len(g.Recent)-1])
}

// Label is a job's id and name.
func Label(j *job.View) string { return fmt.Sprint(j.ID, " ", j.Request.Name) }

// NodeMatches needs each word of a filter in a node's name or in one of its models.
func NodeMatches(n *link.NodeView, filter string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		if !has(string(n.Name)) && !slices.ContainsFunc(n.Hardware.GPUs, func(gpu inventory.GPU) bool { return has(string(gpu.Model)) }) {
			return false
		}
	}
	return true
}

// Legend names the owners of some jobs, each in their tone.
func Legend(owners theme.Owners, jobs []*job.View) (line theme.Line) {
	const most = 12
	var names []string
	for i := 0; i < len(jobs) && len(names) < most; i++ {
		if !slices.Contains(names, jobs[i].Owner.Name) {
			names = append(names, jobs[i].Owner.Name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		line = line.Add(owners.Of(name), "█ "+name+"  ")
	}
	return line
}
