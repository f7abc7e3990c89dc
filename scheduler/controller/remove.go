package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// RemoveNode forgets a node and revokes its machine. With force, its jobs end as lost.
func (o *operations) RemoveNode(now time.Time, caller Caller, name inventory.NodeName, force bool) error {
	_, enrolled := o.Site.Registry.Machines[name]
	switch {
	case !caller.Operator:
		return onlyOperators("remove a node")
	case o.Node(name) == nil && !enrolled:
		return refusal{ErrNotFound, fmt.Sprintf("there is no node or machine named %.80q; `tessel nodes` and `tessel machines` list them", name)}
	case o.Connected(name) && !enrolled:
		return Invalid(fmt.Errorf("node %s runs on the controller's machine; run `sudo tessel down --shim` there first", name))
	case len(o.state.PlacedOn(name)) > 0 && !force:
		return Invalid(fmt.Errorf("node %s has %s; run `tessel drain --wait %[1]s` first, or add --force to give them up as lost",
			name, job.Count(len(o.state.PlacedOn(name)), "job")))
	}
	for _, j := range o.state.PlacedOn(name) {
		o.attempts.lose(now, j, name, fmt.Sprintf("node %s was removed", name))
	}
	if o.Connected(name) { // Its last messages may still be on their way here.
		o.state.SetConnection(name, o.Connection(name)+1)
	}
	o.setNode(name, nil)
	o.setRegistry(o.Site.Registry.Without(name), job.Notice{At: now, Kind: job.EventNodeRemoved, Node: name, By: caller.User})
	return nil
}

// RemoveNode forgets a node and revokes its machine.
func (c *Controller) RemoveNode(caller Caller, name inventory.NodeName, force bool) error {
	return commitStep(c, func(now time.Time) error { return c.core.RemoveNode(now, caller, name, force) })
}
