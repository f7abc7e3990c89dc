package server

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// connectionBroke reports whether the network connection from the caller's machine failed, as opposed to the caller leaving.
func connectionBroke(ctx context.Context) bool {
	return originOf(ctx).remote != nil && originOf(ctx).remote.broken.Load()
}

func (s *service) TendJob(ctx context.Context, request *v1.TendJobRequest, stream *connect.ServerStream[v1.TendJobResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return err
		}
		return s.controller.FollowInteractive(ctx, caller, id, func() bool { return connectionBroke(ctx) },
			func(view *job.View) error { return stream.Send(&v1.TendJobResponse{Job: wire.FromView(view)}) })
	})
}

func (s *service) Attach(ctx context.Context, stream *connect.BidiStream[v1.AttachRequest, v1.AttachResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		first, err := stream.Receive()
		if err != nil {
			return err
		}
		originOf(ctx).clearDeadline()
		id, err := s.parseID(ctx, first.GetId())
		if err != nil {
			return err
		}
		r, release, err := s.nodes.expectStream(caller.UID)
		if err != nil {
			return err
		}
		defer release()
		order := &controller.Attachment{Node: inventory.NodeName(first.GetNode()), Attach: link.Attach{
			Stream: r.id, Attempt: job.AttemptID{Job: id, Number: job.AttemptNumber(first.GetAttempt())}, Task: link.TaskID(first.GetTask()), Resume: first.GetResume(),
		}}
		if err := s.controller.OrderAttach(ctx, caller, order); err != nil {
			return err
		}
		if err = r.awaitNode(ctx); err == nil {
			err = r.join(ctx, stream)
		} else if ctx.Err() == nil {
			err = controller.ErrNodeAway // Its shim may have died with the order, so it is worth another try.
		}
		if order.Task != "" && errors.Is(err, context.Canceled) && !connectionBroke(ctx) {
			s.controller.HangUp(order)
		}
		return err
	})
}

// join copies bytes both ways until either end has gone. It returns context.Canceled if the user's end went first.
func (r *nodeStream) join(ctx context.Context, stream *connect.BidiStream[v1.AttachRequest, v1.AttachResponse]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for request, err := stream.Receive(); err == nil; request, err = stream.Receive() {
			select {
			case r.input <- request.GetData():
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case chunk, open := <-r.chunks:
			switch {
			case !open:
				return nil
			case chunk == nil:
				return controller.ErrNodeAway
			case chunk.GetError() != "":
				return errors.New(chunk.GetError())
			}
			if err := stream.Send(&v1.AttachResponse{Data: chunk.GetData()}); err != nil {
				return errors.Join(context.Canceled, err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
