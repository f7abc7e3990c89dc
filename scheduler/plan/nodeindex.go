package plan

import "github.com/tessel-scheduler/tessel/inventory"

// nodeIndex groups nodes by what they have free now, so that a start need not look at them all.
type nodeIndex struct {
	// byIdle has, at n, the GPU nodes with n idle GPUs.
	byIdle []nodeSet
	// shared nodes have a GPU that is partly free. reserved nodes may have a gap to backfill.
	shared, reserved, withoutGPUs nodeSet
}

// build indexes the nodes. It skips those that were carried over from the previous pass, which are indexed already.
func (x *nodeIndex) build(nodes []node) {
	if x.shared == nil {
		x.shared = newNodeSet(len(nodes))
		x.reserved = newNodeSet(len(nodes))
		x.withoutGPUs = newNodeSet(len(nodes))
	}
	for i := range nodes {
		if nodes[i].carriedOver {
			continue
		}
		for len(x.byIdle) <= len(nodes[i].GPUs) {
			x.byIdle = append(x.byIdle, newNodeSet(len(nodes)))
		}
		x.withoutGPUs.put(i, len(nodes[i].GPUs) == 0)
		x.update(&nodes[i])
	}
}

func (x *nodeIndex) update(n *node) {
	now := n.present.Now()
	x.byIdle[n.idleGPUs].put(n.position, false)
	n.idleGPUs = now.Idle.Count()
	x.byIdle[n.idleGPUs].put(n.position, len(n.GPUs) > 0)
	x.shared.put(n.position, now.FreeShare > inventory.GPUs(n.idleGPUs))
	x.reserved.put(n.position, n.reserved)
}
