package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// outbox holds the orders of the open transaction, which are sent only once that is durable.
type outbox struct {
	orders []order
	// programs are those that were read for starts, since an array's members share one.
	programs map[ownedHashes]job.Program
}

type order struct {
	link.Order
	node inventory.NodeName
	// start is set in place of the Order for a job to start, whose program is read only as it is sent.
	start *job.Job
}

type ownedHashes struct {
	owner  job.UID
	hashes job.Hashes
}

func (o *outbox) add(name inventory.NodeName, what link.Order) {
	o.orders = append(o.orders, order{Order: what, node: name})
}

func (o *outbox) addStart(name inventory.NodeName, j *job.Job) {
	o.orders = append(o.orders, order{node: name, start: j})
}

func (o *outbox) withdrawStart(name inventory.NodeName, id job.ID) {
	o.orders = slices.DeleteFunc(o.orders, func(one order) bool { return one.node == name && one.start != nil && one.start.ID == id })
}

// deliverOrders drops what it cannot send. The node's next report brings it up again.
func (r *recorder) deliverOrders(ctx context.Context) {
	for _, next := range r.outbox.orders {
		if !r.Connected(next.node) || r.Leads != nil && !r.Leads() {
			continue
		}
		if j := next.start; j != nil {
			program, programErr := r.outbox.programOf(ctx, r.Store, j)
			j, err := r.sweeps.expanded(ctx, j)
			if err = cmp.Or(programErr, err); err != nil {
				r.Log.Error("cannot read a job's program", zap.Stringer("job", j.ID), zap.Error(err))
				continue
			}
			next.Start = startOrder(j, next.node, program)
			next.Start.LeaseUntil = r.leases.until(j, next.node)
		}
		next.Epoch = r.epoch
		r.Transport.Send(r.Connection(next.node), next.Order)
	}
}

func startOrder(j *job.Job, name inventory.NodeName, program job.Program) *link.Start {
	rank := j.Last().Rank(name)
	start := &link.Start{
		Attempt: j.AttemptID(), Owner: j.Owner, Request: j.Request, Files: j.OutputOn(rank),
		Program: program.ExpandedFor(j), Parts: j.Last().Parts, Rank: rank, Covers: j.Frames(), Alias: j.Alias, Rerun: j.HasRun(),
	}
	if snapshot := j.Files.Snapshot; snapshot.Root != "" { // The output stays in the work tree itself.
		start.Files.Folder = snapshot.InWorkingCopy(start.Attempt, j.Files.Folder)
	}
	if j.ID.Member && !start.Rerun {
		sharesStdout, sharesStderr := j.SharesFiles()
		start.Rerun, start.EmptyStdout, start.EmptyStderr = sharesStdout || sharesStderr, !sharesStdout, !sharesStderr
	}
	return start
}

func (o *outbox) programOf(ctx context.Context, store Store, j *job.Job) (job.Program, error) {
	key := ownedHashes{j.Owner.UID, j.Program}
	if program, found := o.programs[key]; found {
		return program, nil
	}
	blobs, err := blobsOf(ctx, store, j, j.Program[:])
	if err != nil {
		return job.Program{}, err
	}
	program, err := blobs.Unpack()
	if err != nil {
		return job.Program{}, err
	}
	if o.programs == nil {
		o.programs = map[ownedHashes]job.Program{}
	}
	o.programs[key] = program
	return program, nil
}

func blobsOf(ctx context.Context, store Store, j *job.Job, pieces []job.Hash) (blobs job.Blobs, err error) {
	for _, hash := range pieces {
		data, kept, err := store.Blob(ctx, j.Owner.UID, hash)
		if err != nil {
			return blobs, err
		}
		if !kept {
			return blobs, fmt.Errorf("the script and environment of job %s are no longer kept", j.ID)
		}
		blobs = append(blobs, job.Blob{Hash: hash, Data: data})
	}
	return blobs, nil
}
