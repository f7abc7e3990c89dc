package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// need is what one job needs of one node, with the device that it would get on each GPU.
type need struct {
	timeline.Need
	device *device
}

// needsOn gives what a request would book on a node, for each of its device options there. The list is valid until
// the next call.
func (t *demandTable) needsOn(demand *resourceDemand, n *node) []need {
	t.needs = t.needs[:0]
	options := demand.optionsOn(n)
	for i := range options {
		// The need is built in place, because this runs for each job and node.
		last := len(t.needs)
		t.needs = slices.Grow(t.needs, 1)[:last+1]
		if allowed := demand.needFor(n, &options[i], &t.needs[last]); !allowed {
			t.needs = t.needs[:last]
		}
	}
	return t.needs
}

// needFor fills in the amounts that a request leaves to the node, and reports whether the node may take it.
func (demand *resourceDemand) needFor(n *node, option *deviceOption, want *need) bool {
	want.Resources = demand.Resources
	want.Portion = option.Portion
	want.Among, want.Count = option.Among, demand.devices
	want.MustLeaveKept = false
	want.device = &option.device
	shareOfNode := func(resource timeline.Resource) int64 {
		return inventory.Scale(n.present.KeptPerGPU[resource], option.Share*inventory.Share(want.Count))
	}
	switch {
	case demand.CPUs() == allCPUs:
		want.Resources[timeline.CPU] = n.capacity[timeline.CPU]
	case !demand.asksCPUs && want.Count > 0:
		want.Resources[timeline.CPU] = shareOfNode(timeline.CPU)
	case !demand.asksCPUs:
		want.Resources[timeline.CPU] = int64(min(inventory.OneCPU, n.capacity.CPUs()))
	}
	if n.unified && option.Among != 0 {
		want.Resources[timeline.Memory] = int64(option.hostMemory(n.Node, demand.Memory()))
	} else if !demand.asksMemory {
		want.Resources[timeline.Memory] = shareOfNode(timeline.Memory)
	}
	if want.Count == 0 {
		// A job that could never leave the kept amounts is not backfilled while a GPU job wants the node.
		want.MustLeaveKept = n.unkept.Covers(&want.Resources)
		if !want.MustLeaveKept && n.wantedByGPUJob && !demand.inTurn {
			return false
		}
	}
	return !want.Exceeds(&n.capacity)
}

// markWanted notes the nodes that waiting GPU jobs could use.
func (t *demandTable) markWanted() {
	for _, demand := range t.gpuDemands {
		if demand.devices > 0 {
			for i := range demand.usable.all() {
				t.nodes.all[i].wantedByGPUJob = true
			}
		}
	}
	t.minUnkept = timeline.Unlimited()
	for i := range t.nodes.all {
		if n := &t.nodes.all[i]; n.healthy != 0 {
			t.minUnkept = t.minUnkept.Min(n.unkept)
		}
	}
}

// hasNodesFor reports whether enough nodes in service could meet a demand if they were empty.
func (t *demandTable) hasNodesFor(demand *resourceDemand) bool {
	found := 0
	for i := range demand.usable.all() {
		if demand.impossible {
			break
		}
		found += min(len(t.needsOn(demand, &t.nodes.all[i])), 1)
		if found == demand.nodeCount {
			return true
		}
	}
	demand.impossible = true
	return false
}
