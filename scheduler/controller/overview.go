package controller

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/nodehealth"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Nodes lists the nodes by name, without their temperatures.
func (c *reader) Nodes() []link.NodeView { return c.nodeViews(c.PlacedByNode()) }

func (c *reader) nodeViews(placed map[inventory.NodeName][]*job.Job) []link.NodeView {
	var views []link.NodeView
	for _, name := range c.NodeNames() {
		view := link.NodeView{Node: c.Node(name).Node, Connected: c.Connected(name)}
		view.Hardware = c.Node(name).UsableHardware()
		for _, j := range placed[name] {
			part := j.Last().Parts[j.Last().Rank(name)]
			view.BookedCPUs += part.CPUs
			view.BookedMemory += part.Memory
			for _, device := range part.Devices {
				view.Tenants = append(view.Tenants, link.Tenant{Job: j.ID, GPU: device.GPU, Share: device.Share, Positions: device.Positions})
			}
		}
		for _, stray := range c.Node(name).Strays {
			for _, gpu := range stray.GPUs {
				view.Strays = append(view.Strays, link.Tenant{Job: stray.Attempt.Job, GPU: gpu, Share: inventory.WholeGPU})
			}
			if len(stray.GPUs) == 0 {
				view.Strays = append(view.Strays, link.Tenant{Job: stray.Attempt.Job})
			}
		}
		views = append(views, view)
	}
	return views
}

// annotate adds to the views of nodes what holds only for the moment.
func (c *Controller) annotate(views []link.NodeView, published *reader, now time.Time) []link.NodeView {
	avoided := published.Avoided
	notes := map[inventory.NodeName][]string{}
	for i := range avoided {
		if a := &avoided[i]; a.Until.After(now) {
			notes[a.Node] = append(notes[a.Node], nodehealth.DescribeAvoidance(a, now))
		}
	}
	for i := range views {
		view := &views[i]
		view.Notes = append(slices.Clip(view.Notes), notes[view.Name]...)
		if s := published.maintenanceOf(view.Name, now); s != nil {
			view.Maintenance = s.Describe()
		}
		view.Temperatures = c.core.telemetry.temperaturesOf(view)
	}
	return views
}

// Nodes lists the nodes by name.
func (c *Controller) Nodes() []link.NodeView {
	published := c.read()
	return c.annotate(published.Nodes(), published, time.Now())
}

// Overview gives the cluster as it is, and as it is planned.
func (c *Controller) Overview(caller Caller) *link.Overview {
	published, now := c.read(), time.Now()
	placed := published.PlacedByNode()
	out := &link.Overview{
		Caller: caller.User, Operator: caller.Operator,
		Nodes: c.annotate(published.nodeViews(placed), published, now), SetAsides: published.SetAsides(now),
	}
	withForecast := func(j *job.Job) *job.View {
		view := viewFor(caller, j)
		view.Forecast = forecastOf(published.Runs, j, now).Length
		return view
	}
	addGauge := func(n *link.NodeView, key gaugeKey) {
		if g, fresh := c.core.telemetry.gaugeOf(n, key, now); fresh {
			out.Gauges = append(out.Gauges, g)
		}
	}
	for _, n := range out.Nodes {
		for _, gpu := range n.Hardware.GPUs {
			addGauge(&n, gaugeKey{gpu: gpu.UUID})
		}
		for _, j := range placed[n.Name] {
			if j.Last().Holding()[0].Node == n.Name {
				out.Placed = append(out.Placed, withForecast(j))
			}
			for _, device := range j.Last().Parts[j.Last().Rank(n.Name)].Devices {
				addGauge(&n, gaugeKey{device.GPU, j.AttemptID()})
			}
		}
	}
	planned := map[job.ID]*job.View{}
	addPlanned := func(list *[]link.Reserved, id job.ID, parts []job.Part, start time.Time, isForecast bool) {
		if j := published.Current(id); j != nil && j.State == job.Queued {
			if planned[id] == nil {
				planned[id] = withForecast(j)
				*list = append(*list, link.Reserved{Job: planned[id], Parts: parts})
			}
			planned[id].ExpectedStart, planned[id].StartIsForecast = start, isForecast
		}
	}
	for _, reservation := range published.Plan.Reservations {
		addPlanned(&out.Reserved, reservation.Job, reservation.Parts, reservation.Start, reservation.IsForecast)
	}
	for _, prospect := range published.Plan.Prospects() {
		addPlanned(&out.Expected, prospect.Job, prospect.Parts, prospect.Start, true)
	}
	return out
}

// Queues lists them, the default one first.
func (c *Controller) Queues() (queues []policy.Queue) {
	rules := c.read().Rules
	for _, name := range rules.QueueNames() {
		queue := *rules.Queue(name)
		queue.Name = name
		queues = append(queues, queue)
	}
	return queues
}

// Outline gives what a caller may know of the site's other settings.
func (c *Controller) Outline(caller Caller) policy.Outline {
	return c.read().Rules.OutlineFor(caller.personFor(caller.User))
}

// CountLive counts the jobs that have not ended, by state.
func (c *Controller) CountLive() map[job.State]int {
	counts := map[job.State]int{}
	for j := range c.read().AllJobs() {
		if j.Members == nil {
			counts[j.State]++
		} else {
			counts[j.State] += j.Members.Unstarted.Count()
		}
	}
	return counts
}
