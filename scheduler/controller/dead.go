package controller

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// DeclareDead takes an operator's word that a silent node runs nothing, and gives the jobs that it lost.
// The node stays in the cluster, and its next report puts it back in service.
func (o *operations) DeclareDead(now time.Time, caller Caller, name inventory.NodeName) (lost []job.ID, err error) {
	switch {
	case !caller.Operator:
		return nil, onlyOperators("declare a node dead")
	case o.Node(name) == nil:
		return nil, refusal{ErrNotFound, fmt.Sprintf("there is no node named %.80q; `tessel nodes` lists them", name)}
	case o.Connected(name):
		return nil, Invalid(fmt.Errorf("node %s is connected, so it is not dead; `tessel drain --evict %[1]s` moves its jobs off it", name))
	}
	dead := &state.Node{Node: o.Node(name).Node}
	dead.Problem = "it was declared dead by " + caller.Name
	o.setNode(name, dead)
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventNodeDead, Node: name, By: caller.User}})
	for _, j := range o.state.PlacedOn(name) {
		lost = append(lost, j.ID)
		o.attempts.lose(now, j, name, fmt.Sprintf("node %s was declared dead by %s", name, caller.Name))
	}
	return lost, nil
}

// DeclareDead is Core.DeclareDead, made durable.
func (c *Controller) DeclareDead(caller Caller, name inventory.NodeName) ([]job.ID, error) {
	return commit(c, func(now time.Time) ([]job.ID, error) { return c.core.DeclareDead(now, caller, name) })
}
