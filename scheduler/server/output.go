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

// reading joins a user's call to the byte stream that a node opens for it.
type reading struct {
	id     link.StreamID
	opened chan struct{}
	// chunks is closed at the stream's end, and gives nil if it breaks.
	// It has no buffer, so the reader sets the pace.
	chunks chan *v1.StreamRequest
	finish chan struct{}
	// input goes the other way.
	input chan []byte
	// left is closed when the user has gone.
	left chan struct{}
}

func (h *hub) expect(user job.UID) (*reading, func(), error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.readers[user] >= maxReadersPerUser {
		return nil, nil, controller.Invalid(fmt.Errorf("you have %d logs and terminals open at once, which is the most; close some", maxReadersPerUser))
	}
	r := &reading{link.StreamID(rand.Text()), make(chan struct{}), make(chan *v1.StreamRequest), make(chan struct{}), make(chan []byte), make(chan struct{})}
	h.streams[r.id] = r
	h.readers[user]++
	return r, func() {
		close(r.left)
		h.mutex.Lock()
		defer h.mutex.Unlock()
		delete(h.streams, r.id)
		h.readers[user]--
	}, nil
}

func (h *hub) claim(id link.StreamID) *reading {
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
	originOf(ctx).heard()
	r := h.claim(link.StreamID(first.GetStream()))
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
		case <-r.left:
			return nil
		}
	}
	return err
}

func (r *reading) awaitNode(ctx context.Context) error {
	select {
	case <-r.opened:
		return nil
	case <-time.After(link.SilentAfter):
		return errors.New("the job's node did not answer; `tessel nodes` shows its state")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reading) relay(stream *connect.BidiStream[v1.StreamRequest, v1.StreamResponse]) {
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
		case <-r.left:
			return
		}
	}
}

// place is how far a file has been read.
type place struct {
	offset    int64
	preceding []byte
}

// ReadOutput follows a job from attempt to attempt, if it is to follow.
func (s *service) ReadOutput(ctx context.Context, request *v1.ReadOutputRequest, stream *connect.ServerStream[v1.ReadOutputResponse]) error {
	return s.as(ctx, func(caller controller.Caller) error {
		id, err := parseID(request.GetId())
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
		places := map[job.Raw]place{file.Path: {request.GetOffset(), link.Preceding(request.GetPreceding())}}
		for more := true; more && err == nil; tail = -1 {
			from := places[file.Path]
			order := link.ReadOutput{Follow: query.Follow, Tail: tail, Offset: from.offset, Preceding: from.preceding}
			places[file.Path], err = s.copyFile(ctx, caller, file, order, stream)
			if err != nil || !query.Follow {
				return err
			}
			file, more, err = s.controller.NextOutput(ctx, query, file.Attempt.Number)
		}
		return err
	})
}

// copyFile returns at the file's end or, when following, at its attempt's.
func (s *service) copyFile(
	ctx context.Context, caller controller.Caller, file controller.OutputFile, order link.ReadOutput, stream *connect.ServerStream[v1.ReadOutputResponse],
) (place, error) {
	r, leave, err := s.nodes.expect(caller.UID)
	if err != nil {
		return place{}, err
	}
	defer leave()
	order.Stream = r.id
	if err := s.controller.OrderOutput(file, order); err != nil {
		return place{}, err
	}
	if err := r.awaitNode(ctx); err != nil {
		return place{}, err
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

func (r *reading) copyTo(ctx context.Context, stream *connect.ServerStream[v1.ReadOutputResponse], order *link.ReadOutput) (place, error) {
	const headerBytes = 8
	var header []byte
	reached := place{order.Offset, order.Preceding}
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
			cut := min(headerBytes-len(header), len(chunk.GetData()))
			header = append(header, chunk.GetData()[:cut]...)
			if len(header) < headerBytes {
				continue
			}
			response := &v1.ReadOutputResponse{Data: chunk.GetData()[cut:], Offset: int64(binary.BigEndian.Uint64(header)) + sent}
			if err := stream.Send(response); err != nil {
				return reached, err
			}
			if response.GetOffset() != reached.offset {
				reached.preceding = nil
			}
			sent += int64(len(response.GetData()))
			reached = place{response.GetOffset() + int64(len(response.GetData())), link.Preceding(slices.Concat(reached.preceding, link.Preceding(response.GetData())))}
		case <-ctx.Done():
			return reached, ctx.Err()
		}
	}
}
