package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// OutputQuery picks a job's output.
type OutputQuery struct {
	Job    job.ID
	Stderr bool
	// Node is empty for the first.
	Node   inventory.NodeName
	Follow bool
}

// OutputFile is where an attempt writes.
type OutputFile struct {
	Attempt job.AttemptID
	Owner   job.User
	Node    inventory.NodeName
	Path    job.Raw
}

// FindOutput gives the file of the latest attempt that has started. When following, it first waits for one.
func (c *Controller) FindOutput(ctx context.Context, caller Caller, query OutputQuery) (OutputFile, error) {
	j, err := c.Await(ctx, query.Job, func(j *job.Job) bool { return !query.Follow || j.Members != nil || !caller.mayTouch(j) || j.HasRun() })
	switch {
	case err != nil:
		return OutputFile{}, err
	case !caller.mayTouch(j):
		return OutputFile{}, notYours(j)
	case j.Request.Interactive:
		return OutputFile{}, Invalid(fmt.Errorf("job %s is interactive, so its output went to the terminal that started it", j.ID))
	case j.Members != nil:
		return OutputFile{}, Invalid(fmt.Errorf("job %s is an array, and each member has its own output; name one, such as %s", j.ID, j.MemberID(0).Word()))
	case !j.HasRun() && j.State.Ended():
		return OutputFile{}, fmt.Errorf("job %s has no output, since it never ran: %s", j.ID, j.Reason.Text)
	case !j.HasRun():
		return OutputFile{}, fmt.Errorf("job %s has no output yet, since it is %s; -f waits for it", j.ID, j.State)
	}
	latest := len(j.Attempts) - 1
	for j.Attempts[latest].StartedAt.IsZero() {
		latest--
	}
	return c.outputOf(ctx, j, latest, query)
}

// NextOutput waits for an attempt after one, and gives its file. It reports false if the job ends with none.
func (c *Controller) NextOutput(ctx context.Context, query OutputQuery, after job.AttemptNumber) (OutputFile, bool, error) {
	next := func(j *job.Job) int {
		return slices.IndexFunc(j.Attempts, func(a job.Attempt) bool {
			return a.Number > after && !a.StartedAt.IsZero() && (query.Node == "" || a.Rank(query.Node) >= 0)
		})
	}
	j, err := c.Await(ctx, query.Job, func(j *job.Job) bool { return next(j) >= 0 })
	if err != nil || next(j) < 0 {
		return OutputFile{}, false, err
	}
	file, err := c.outputOf(ctx, j, next(j), query)
	return file, err == nil, err
}

// outputOf takes the attempt by its place in the job's list.
func (c *Controller) outputOf(ctx context.Context, whole *job.Job, attempt int, query OutputQuery) (OutputFile, error) {
	j := *whole
	j.Attempts = j.Attempts[:attempt+1]
	name := cmp.Or(query.Node, j.Last().Parts[0].Node)
	rank := j.Last().Rank(name)
	if rank < 0 {
		return OutputFile{}, notOn(&j, name)
	}
	if !j.Request.RunsOn(rank) {
		return OutputFile{}, Invalid(fmt.Errorf("job %s has its output on node %s alone, since it was not submitted with --each-node", j.ID, j.Last().Parts[0].Node))
	}
	expanded, err := c.core.sweeps.expanded(ctx, &j)
	if err != nil {
		return OutputFile{}, err
	}
	files := expanded.OutputOn(rank)
	file := OutputFile{Attempt: j.AttemptID(), Owner: j.Owner, Node: name, Path: files.Stdout}
	if query.Stderr {
		file.Path = files.Stderr
	}
	return file, nil
}

// OrderOutput asks a file's node to open a stream of it.
func (c *Controller) OrderOutput(file OutputFile, order link.ReadOutput) error {
	order.Owner, order.Path = file.Owner, file.Path
	switch {
	case c.sendNow(file.Node, link.Order{ReadOutput: &order}):
		return nil
	case order.Follow:
		return ErrNodeAway
	default:
		return fmt.Errorf("the output is %s on node %s, which is not connected", job.Printable(file.Path), file.Node)
	}
}
