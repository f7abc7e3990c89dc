package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Node is the controller's record of one. It is never changed once made.
type Node struct {
	link.Node
	// Reported is the connection whose report was absorbed. Nothing is placed on the node before that.
	Reported link.Connection
	// Strays are attempts that run there, and that the controller gave up or never heard of.
	Strays []link.Status
}

// UsableHardware is the node's, less the GPUs that are drained or that strays hold.
func (n *Node) UsableHardware() inventory.Hardware {
	hardware := n.Hardware
	if len(n.Drains)+len(n.Strays) > 0 {
		hardware.GPUs = slices.Clone(hardware.GPUs)
	}
	for _, drain := range n.Drains {
		// A fault says more than the drain that it led to.
		if i := hardware.Find(drain.GPU); i >= 0 && (hardware.GPUs[i].Problem == "" || hardware.GPUs[i].Outage == inventory.Foreign) {
			hardware.GPUs[i].Problem, hardware.GPUs[i].Outage = drain.Text, inventory.Drained
		}
	}
	for _, stray := range n.Strays {
		for _, uuid := range stray.GPUs {
			if i := hardware.Find(uuid); i >= 0 {
				hardware.GPUs[i].Problem = fmt.Sprintf("job %s still runs on it, though this controller gave that job up or does not know it; `tessel drain --evict` stops it", stray.Attempt.Job)
			}
		}
	}
	return hardware
}

// Unavailable says why the node takes no jobs, and is empty if it does.
func (n *Node) Unavailable() string { return cmp.Or(n.Drained(""), n.Problem) }
