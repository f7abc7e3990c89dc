package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
)

// maxFindingBytes bounds what a node can make the controller hold.
const maxFindingBytes = 1 << 20

func (s *service) SelfTest(ctx context.Context, request *v1.SelfTestRequest, stream *connect.ServerStream[v1.SelfTestResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		r, release, err := s.nodes.expectStream(caller.UID)
		if err != nil {
			return err
		}
		defer release()
		name := inventory.NodeName(request.GetNode())
		if err := s.controller.OrderSelfTest(caller, name, r.id); err != nil {
			return err
		}
		if r.awaitNode(ctx) != nil {
			return fmt.Errorf("node %s did not begin the self-test; its shim may be from an older Tessel, or see `tessel nodes`", name)
		}
		return r.copyFindings(ctx, stream)
	})
}

func (r *nodeStream) copyFindings(ctx context.Context, stream *connect.ServerStream[v1.SelfTestResponse]) error {
	var pending []byte
	for len(pending) < maxFindingBytes {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case chunk, open := <-r.chunks:
			switch {
			case !open:
				return nil
			case chunk == nil:
				return errors.New("the connection to the node was lost, so the self-test is incomplete; run it again")
			case chunk.GetError() != "":
				return errors.New(chunk.GetError())
			}
			pending = append(pending, chunk.GetData()...)
		}
		whole := bytes.LastIndexByte(pending, '\n') + 1
		for line := range bytes.Lines(pending[:whole]) {
			var made finding.Finding
			if err := json.Unmarshal(line, &made); err != nil {
				return fmt.Errorf("cannot read the node's finding: %w", err)
			}
			if err := stream.Send(wire.FromFinding(made)); err != nil {
				return err
			}
		}
		pending = pending[whole:]
	}
	return errors.New("the node sent a finding that is too long")
}
