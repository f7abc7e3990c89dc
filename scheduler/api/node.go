package api

import (
	"context"
	"errors"
	"io"
	"sync"

	"connectrpc.com/connect"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// NodeClient is a shim's side of the protocol.
type NodeClient struct {
	endpoint Endpoint
}

// NewNodeClient connects when used.
func NewNodeClient(endpoint Endpoint) *NodeClient { return &NodeClient{endpoint} }

// connect gives a connection that is closed when ctx ends. The link and each byte stream have their
// own: on a shared one, a reader that pauses would use up the flow-control window of all.
func (c *NodeClient) connect(ctx context.Context) tesselv1connect.NodeServiceClient {
	return tesselv1connect.NewNodeServiceClient(newHTTPClient(true, c.endpoint.dialUntil(ctx)), baseURL, clientOptions())
}

// Link is an open link to the controller. One goroutine may send while another receives.
type Link struct {
	stream *connect.BidiStreamForClientSimple[v1.LinkRequest, v1.LinkResponse]
}

// Link opens a link, which lasts until it is closed or ctx ends.
func (c *NodeClient) Link(ctx context.Context) (*Link, error) {
	stream, err := c.connect(ctx).Link(ctx)
	return &Link{stream}, plain(err)
}

// Send passes a message to the controller.
func (l *Link) Send(message link.Message) error { return l.stream.Send(wire.FromMessage(message)) }

// Receive waits for an order.
func (l *Link) Receive() (link.Order, error) {
	response, err := l.stream.Receive()
	return wire.ToOrder(response), plain(err)
}

// Close frees the link.
func (l *Link) Close() error { return errors.Join(l.stream.CloseRequest(), l.stream.CloseResponse()) }

// Source serves a stream, from which it can also read what the user sends. finish is closed when it should
// write what is left and return, and ctx ends if the user has gone.
type Source func(ctx context.Context, user io.ReadWriteCloser, finish <-chan struct{}) error

// Stream opens the byte stream that an order asked for, and passes on the source's bytes or its error.
func (c *NodeClient) Stream(ctx context.Context, id link.StreamID, source Source) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.connect(ctx).Stream(ctx)
	if err != nil {
		return plain(err)
	}
	defer stream.CloseResponse() //nolint:errcheck // Nothing is left to learn from it.
	defer stream.CloseRequest()  //nolint:errcheck // Likewise.
	if err := stream.Send(&v1.StreamRequest{Stream: string(id)}); err != nil {
		return plain(err)
	}
	finish := make(chan struct{})
	input, feed := io.Pipe()
	go func() {
		defer cancel()
		defer feed.Close()
		finished := sync.OnceFunc(func() { close(finish) })
		for response, err := stream.Receive(); err == nil; response, err = stream.Receive() {
			if response.GetFinish() {
				finished()
			} else {
				_, _ = feed.Write(response.GetData()) // The source may have stopped reading.
			}
		}
	}()
	user := &userStream{PipeReader: input, stream: stream}
	err = source(ctx, user, finish)
	user.mutex.Lock() // The source may have left a write under way.
	user.done = true
	user.mutex.Unlock()
	_ = input.Close()
	if err != nil && ctx.Err() == nil {
		_ = stream.Send(&v1.StreamRequest{Error: job.Printable(err.Error())}) // If it fails, the reader has gone.
	}
	err = stream.CloseRequest()
	<-ctx.Done()
	return err
}

type userStream struct {
	*io.PipeReader
	stream *connect.BidiStreamForClientSimple[v1.StreamRequest, v1.StreamResponse]
	mutex  sync.Mutex
	done   bool
}

func (u *userStream) Write(data []byte) (int, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.done {
		return 0, io.ErrClosedPipe
	}
	return len(data), u.stream.Send(&v1.StreamRequest{Data: data})
}
