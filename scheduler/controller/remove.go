package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// RemoveNode forgets a node and revokes its machine. With force, its jobs end as lost.
func (c *Core) RemoveNode(now time.Time, caller Caller, name inventory.NodeName, force bool) error {
	_, enrolled := c.Site.Registry.Machines[name]
	switch {
	case !caller.Operator:
		return onlyOperators("remove a node")
	case c.Node(name) == nil && !enrolled:
		return refusal{ErrNotFound, fmt.Sprintf("there is no node or machine named %.80q; `tessel nodes` and `tessel machines` list them", name)}
	case c.Connected(name) && !enrolled:
		return Invalid(fmt.Errorf("node %s runs on the controller's machine; run `sudo tessel down --shim` there first", name))
	case len(c.state.PlacedOn(name)) > 0 && !force:
		return Invalid(fmt.Errorf("node %s has %s; run `tessel drain --wait %[1]s` first, or add --force to give them up as lost",
			name, job.Count(len(c.state.PlacedOn(name)), "job")))
	}
	for _, j := range c.state.PlacedOn(name) {
		c.lose(now, j, name, fmt.Sprintf("node %s was removed", name))
	}
	if c.Connected(name) { // Its last messages may still be on their way here.
		c.state.SetConnection(name, c.Connection(name)+1)
	}
	c.setNode(name, nil)
	c.setRegistry(c.Site.Registry.Without(name), job.Notice{At: now, Kind: job.EventNodeRemoved, Node: name, By: caller.User})
	return nil
}

// RemoveNode forgets a node and revokes its machine.
func (c *Controller) RemoveNode(caller Caller, name inventory.NodeName, force bool) error {
	return commitStep(c, func(now time.Time) error { return c.core.RemoveNode(now, caller, name, force) })
}
