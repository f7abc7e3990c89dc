package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// View is the cluster at one moment. One that is published never changes, so any goroutine may read it with no lock.
// To keep that true, the writer replaces a field's value and never changes what a field points to.
type View struct {
	// jobs have not ended, and placed are those of them that hold resources.
	jobs, placed jobList
	nodes        map[inventory.NodeName]*Node
	// planNodes gives the nodes as the planner sees them. It works them out once.
	planNodes func() []plan.Node

	Site Site
	// Configured is the policy of the configuration file, and Rules is that with the site's overrides.
	Configured, Rules *policy.Policy
	Uses              rank.Uses
	Runs              *forecast.History
	Spending          budget.Ledger
	Avoided           []plan.Avoidance
	// Absences has the nodes that lately lost their connection. Snapshot leaves out those that have come back.
	Absences []plan.Absence

	Volatile
}

// Volatile is the part of a View that a failed transaction leaves as it is.
type Volatile struct {
	// LastNumber never goes back, since a commit that failed may have reached the disk.
	LastNumber job.Number
	// Plan is that of the latest pass.
	Plan *plan.Plan
	// connections has the lowest that each node may still use. A connection is open or not, whatever the disk says.
	connections map[inventory.NodeName]link.Connection
}

// Live gives nil for a job that has ended or has no record.
func (v *View) Live(id job.ID) *job.Job { return v.jobs.get(id) }

// Current is Live, but also gives a member of an array that waits with no record.
func (v *View) Current(id job.ID) *job.Job {
	if j := v.Live(id); j != nil || !id.Member {
		return j
	}
	if array := v.Live(id.Array()); array != nil && array.Members != nil {
		if member := array.Unrecorded(id); member != nil && !member.State.Ended() {
			return member
		}
	}
	return nil
}

// Unfinished reports whether Current would give a job, without the cost of making a member.
func (v *View) Unfinished(id job.ID) bool {
	return v.Live(id) != nil || id.Member && v.Live(id.Array()).HasUnstarted(id)
}

// LiveMembers gives the members of an array that have a record and have not ended. A plain job has none.
func (v *View) LiveMembers(of *job.Job) (members []*job.Job) {
	if of.Members == nil {
		return nil
	}
	for j := range v.jobs.from(job.ID{Number: of.ID.Number, Member: true}) {
		if j.ID.Number != of.ID.Number {
			break
		}
		members = append(members, j)
	}
	return members
}

// AllJobs gives the live jobs in the order of their ids.
func (v *View) AllJobs() iter.Seq[*job.Job] { return v.jobs.from(job.ID{}) }

// Jobs is AllJobs as a new slice.
func (v *View) Jobs() []*job.Job { return v.jobs.slice() }

// JobCount is the number of live jobs.
func (v *View) JobCount() int { return v.jobs.length }

// Placed gives the jobs that hold resources, in the order of their ids.
func (v *View) Placed() iter.Seq[*job.Job] { return v.placed.from(job.ID{}) }

// PlacedByNode gives the jobs that hold a part on each node.
func (v *View) PlacedByNode() map[inventory.NodeName][]*job.Job {
	byNode := map[inventory.NodeName][]*job.Job{}
	for j := range v.placed.from(job.ID{}) {
		for _, part := range j.Last().Holding() {
			byNode[part.Node] = append(byNode[part.Node], j)
		}
	}
	return byNode
}

// CountWaiting gives what State.Waiting keeps count of, by a walk over all jobs.
func (v *View) CountWaiting() WaitingCounts {
	counts := WaitingCounts{}
	for j := range v.AllJobs() {
		counts.add(j, +1)
	}
	return counts
}

// Node gives nil for a name that no node has.
func (v *View) Node(name inventory.NodeName) *Node { return v.nodes[name] }

// AllNodes gives the nodes in no order.
func (v *View) AllNodes() iter.Seq[*Node] { return maps.Values(v.nodes) }

// NodeNames gives the names in order.
func (v *View) NodeNames() []inventory.NodeName { return slices.Sorted(maps.Keys(v.nodes)) }

// Connection is the lowest that a node may still use.
func (v *View) Connection(name inventory.NodeName) link.Connection { return v.connections[name] }

// Connected reports whether a node has sent its report on a connection that is still open.
func (v *View) Connected(name inventory.NodeName) bool {
	n := v.nodes[name]
	return n != nil && n.Reported != 0 && n.Reported == v.connections[name]
}

// PlanNodes gives the nodes as the planner sees them. The caller must not change them.
func (v *View) PlanNodes() []plan.Node { return v.planNodes() }

func (v *View) listPlanNodes() []plan.Node {
	nodes := make([]plan.Node, 0, len(v.nodes))
	for _, name := range v.NodeNames() {
		node := plan.Node{Name: name, Hardware: v.nodes[name].UsableHardware(), Unavailable: v.nodes[name].Unavailable()}
		if !v.Connected(name) {
			node.Unavailable = "it is not connected"
		} else {
			node.OnlyDrained = node.Unavailable != "" && v.nodes[name].Problem == ""
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Snapshot gives the planner's input.
func (v *View) Snapshot() plan.Snapshot {
	return plan.Snapshot{
		Nodes: v.PlanNodes(), Jobs: v.Jobs(), Reservations: v.Plan.Reservations, Memory: v.Plan.Memory,
		SetAsides: v.Site.SetAsides, Avoided: v.Avoided, Uses: v.Uses, Runs: v.Runs, Spending: v.Spending,
		Absent: slices.DeleteFunc(slices.Clone(v.Absences), func(a plan.Absence) bool { return !v.wouldTakeJobsOnReturn(a.Node) }),
	}
}

func (v *View) wouldTakeJobsOnReturn(name inventory.NodeName) bool {
	n := v.nodes[name]
	return n != nil && !v.Connected(name) && n.Unavailable() == "" && !slices.Contains(v.Site.Down, name)
}

// Past gives what priorities take from the jobs that have ended.
func (v *View) Past() rank.Past { return rank.Past{Uses: v.Uses, Runs: v.Runs} }
