package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// FollowInteractive passes on an interactive job at each change until it ends, and cancels it if the caller leaves before that.
// One who was only cutOff has until cancelAbandoned to come back.
func (c *Controller) FollowInteractive(ctx context.Context, caller Caller, id job.ID, cutOff func() bool, send func(*job.View) error) error {
	// A job's reason changes with the plan, and no event tells of that.
	const reasonEvery = time.Second
	j, err := c.find(ctx, id)
	if err != nil {
		return err
	}
	if j.Owner.UID != caller.UID || !j.Request.Interactive {
		return refusal{ErrForbidden, fmt.Sprintf("job %s is not an interactive job of yours", id)}
	}
	c.followers.add(id, 1)
	defer c.followers.add(id, -1)
	for err == nil {
		view, now := viewFor(caller, j), time.Now()
		if j.State == job.Queued {
			published := c.read()
			c.outlookOf(published.View, now).addTo(view, j, published.Plan.ListedWait)
		}
		err = send(view)
		if err != nil || j.State.Ended() {
			break
		}
		soon, cancel := context.WithTimeout(ctx, reasonEvery)
		seen := j
		j, err = c.Await(soon, id, func(latest *job.Job) bool { return latest != seen })
		if errors.Is(err, context.DeadlineExceeded) {
			j, err = seen, ctx.Err()
		}
		cancel()
	}
	if err != nil && !errors.Is(err, ErrStopped) && !cutOff() {
		_, _ = c.Control(ctx, Act{Caller: caller, Selector: &job.Selector{IDs: []job.ID{id}}, Action: job.Cancel, Because: clientGone})
	}
	return err
}

func notOn(j *job.Job, name inventory.NodeName) error {
	var names []inventory.NodeName
	for _, part := range j.Last().Parts {
		names = append(names, part.Node)
	}
	return Invalid(fmt.Errorf("job %s has no node %.80q; it has %s", j.ID, name, job.List(names)))
}

// Attachment is a console on one node of a job.
type Attachment struct {
	link.Attach
	// Node is empty for the first, and a task's attempt is 0 for the present one, until they are ordered.
	Node inventory.NodeName
}

// OrderAttach asks a job's node to open a console on a stream. A task runs as the job's owner, which operators
// may not do: it would let them act as anyone.
func (c *Controller) OrderAttach(ctx context.Context, caller Caller, order *Attachment) error {
	id, isTask := order.Attempt.Job, order.Task != ""
	j, err := c.Await(ctx, id, func(j *job.Job) bool { return !isTask || j.State != job.Starting })
	switch {
	case err != nil:
		return err
	case caller.UID != j.Owner.UID && (caller.UID != 0 || !isTask):
		return refusal{ErrForbidden, fmt.Sprintf("job %s belongs to %s; only its owner and root may run a command in it", id, j.Owner.Name)}
	case isTask && !order.Task.Valid():
		return Invalid(errors.New("a task's id is up to 32 capitals and digits"))
	case j.Members != nil:
		return Invalid(fmt.Errorf("job %s is an array; name a member that runs, from `tessel queue --members %[1]s`", id))
	case !j.State.Placed() || isTask && !order.Resume && j.State != job.Running:
		return Invalid(fmt.Errorf("job %s is not running; its state is %s", id, j.State))
	case !isTask && (!j.Request.Interactive || j.AttemptID() != order.Attempt):
		return Invalid(fmt.Errorf("attempt %s is not one that is running interactively", order.Attempt))
	case order.Attempt.Number != 0 && j.AttemptID() != order.Attempt:
		return Invalid(fmt.Errorf("attempt %d of job %s has ended", order.Attempt.Number, id))
	}
	if !isTask {
		order.Node = j.Last().Parts[0].Node
	}
	order.Attempt, order.Node = j.AttemptID(), cmp.Or(order.Node, j.Last().Holding()[0].Node)
	if j.Last().Rank(order.Node) < 0 {
		return notOn(j, order.Node)
	}
	if j.Last().EndOn(order.Node) != nil {
		return Invalid(fmt.Errorf("job %s has ended on node %s", id, order.Node))
	}
	if !c.sendNow(order.Node, link.Order{Attach: new(order.Attach)}) {
		return ErrNodeAway
	}
	return nil
}

// HangUp ends a task whose client has left. A controller that is stopping does nothing, so tasks outlast it.
func (c *Controller) HangUp(left *Attachment) {
	_ = c.post(task{step: func(time.Time) {
		c.core.outbox.add(left.Node, link.Order{HangUp: &link.Task{Attempt: left.Attempt, ID: left.Task}})
	}})
}
