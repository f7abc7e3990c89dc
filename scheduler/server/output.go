package server

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// maxReadersPerUser bounds the processes that one user can make nodes start.
const maxReadersPerUser = 512

// nodeStream joins a user's call to the byte stream that a node opens for it.
type nodeStream struct {
	id     link.StreamID
	opened chan struct{}
	// chunks is closed at the stream's end, and gives nil if it breaks.
	// It has no buffer, so the reader sets the pace.
	chunks chan *v1.StreamRequest
	finish chan struct{}
	// input goes the other way.
	input chan []byte
	// userGone is closed when the user has gone.
	userGone chan struct{}
}

func (h *hub) expectStream(user job.UID) (*nodeStream, func(), error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.readers[user] >= maxReadersPerUser {
		return nil, nil, controller.Invalid(fmt.Errorf("you have %d logs and terminals open at once, which is the most; close some", maxReadersPerUser))
	}
	r := &nodeStream{link.StreamID(rand.Text()), make(chan struct{}), make(chan *v1.StreamRequest), make(chan struct{}), make(chan []byte), make(chan struct{})}
	h.streams[r.id] = r
	h.readers[user]++
	return r, func() {
		close(r.userGone)
		h.mutex.Lock()
		defer h.mutex.Unlock()
		delete(h.streams, r.id)
		h.readers[user]--
	}, nil
}

func (h *hub) claimStream(id link.StreamID) *nodeStream {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	r := h.streams[id]
	delete(h.streams, id)
	return r
}

func (h *hub) Stream(ctx context.Context, stream *connect.BidiStream[v1.StreamRequest, v1.StreamResponse]) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	originOf(ctx).clearDeadline()
	r := h.claimStream(link.StreamID(first.GetStream()))
	if r == nil {
		return nil // The user has gone.
	}
	close(r.opened)
	go r.relay(stream)
	for finish := r.finish; err == nil; {
		select {
		case data := <-r.input:
			err = stream.Send(&v1.StreamResponse{Data: data})
		case <-finish:
			finish, err = nil, stream.Send(&v1.StreamResponse{Finish: true})
		case <-r.userGone:
			return nil
		}
	}
	return err
}

func (r *nodeStream) awaitNode(ctx context.Context) error {
	select {
	case <-r.opened:
		return nil
	case <-time.After(link.SilentAfter):
		return errors.New("the job's node did not answer; `tessel nodes` shows its state")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *nodeStream) relay(stream *connect.BidiStream[v1.StreamRequest, v1.StreamResponse]) {
	defer close(r.chunks)
	for {
		chunk, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			chunk = nil
		}
		select {
		case r.chunks <- chunk:
		case <-r.userGone:
			return
		}
	}
}

// readPosition is how far a file has been read.
type readPosition struct {
	offset    int64
	preceding []byte
}

// ReadOutput streams a job's output. When following, it carries on with the output of each later attempt.
func (s *service) ReadOutput(ctx context.Context, request *v1.ReadOutputRequest, stream *connect.ServerStream[v1.ReadOutputResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return err
		}
		query := controller.OutputQuery{Job: id, Stderr: request.GetStderr(), Node: inventory.NodeName(request.GetNode()), Follow: request.GetFollow()}
		file, err := s.controller.FindOutput(ctx, caller, query)
		if err != nil {
			return err
		}
		tail := -1
		if request.Tail != nil {
			tail = int(request.GetTail())
		}
		positions := map[job.Raw]readPosition{file.Path: {request.GetOffset(), link.Preceding(request.GetPreceding())}}
		for more := true; more && err == nil; tail = -1 {
			from := positions[file.Path]
			order := link.ReadOutput{Follow: query.Follow, Tail: tail, Offset: from.offset, Preceding: from.preceding}
			positions[file.Path], err = s.copyFile(ctx, caller, file, order, stream)
			if err != nil || !query.Follow {
				return err
			}
			file, more, err = s.controller.NextOutput(ctx, query, file.Attempt.Number)
		}
		return err
	})
}

// copyFile returns at the end of the file or, when following, at the end of the attempt.
func (s *service) copyFile(
	ctx context.Context, caller controller.Caller, file controller.OutputFile, order link.ReadOutput, stream *connect.ServerStream[v1.ReadOutputResponse],
) (readPosition, error) {
	r, release, err := s.nodes.expectStream(caller.UID)
	if err != nil {
		return readPosition{}, err
	}
	defer release()
	order.Stream = r.id
	if err := s.controller.OrderOutput(file, order); err != nil {
		return readPosition{}, err
	}
	if err := r.awaitNode(ctx); err != nil {
		return readPosition{}, err
	}
	if order.Follow {
		go func() {
			isOver := func(j *job.Job) bool { return j.AttemptID() != file.Attempt || !j.State.Placed() }
			if _, err := s.controller.Await(ctx, file.Attempt.Job, isOver); err == nil {
				close(r.finish)
			}
		}()
	}
	return r.copyTo(ctx, stream, &order)
}

func (r *nodeStream) copyTo(ctx context.Context, stream *connect.ServerStream[v1.ReadOutputResponse], order *link.ReadOutput) (readPosition, error) {
	const headerBytes = 8
	var header []byte
	reached := readPosition{order.Offset, order.Preceding}
	for sent := int64(0); ; {
		select {
		case chunk, open := <-r.chunks:
			switch {
			case !open:
				return reached, nil
			case chunk == nil && order.Follow:
				return reached, controller.ErrNodeAway
			case chunk == nil:
				return reached, errors.New("the connection to the job's node was lost")
			case chunk.GetError() != "":
				return reached, errors.New(chunk.GetError())
			}
			headerPart := min(headerBytes-len(header), len(chunk.GetData()))
			header = append(header, chunk.GetData()[:headerPart]...)
			if len(header) < headerBytes {
				continue
			}
			response := &v1.ReadOutputResponse{Data: chunk.GetData()[headerPart:], Offset: int64(binary.BigEndian.Uint64(header)) + sent}
			if err := stream.Send(response); err != nil {
				return reached, err
			}
			if response.GetOffset() != reached.offset {
				reached.preceding = nil
			}
			sent += int64(len(response.GetData()))
			reached = readPosition{response.GetOffset() + int64(len(response.GetData())), link.Preceding(slices.Concat(reached.preceding, link.Preceding(response.GetData())))}
		case <-ctx.Done():
			return reached, ctx.Err()
		}
	}
}
