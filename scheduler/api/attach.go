package api

import (
	"context"
	"errors"
	"io"
	"net"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// FollowInteractive passes on an interactive job at each change, until it ends. If ctx or this process ends first, the
// controller cancels the job. It outlasts a restart of the controller, and calls away each time that it loses it.
func (c *Client) FollowInteractive(ctx context.Context, id job.ID, each func(*job.View), away func()) error {
	return c.persist(ctx, watchTimeout, func() error {
		heard := false
		stream, err := c.rpc.TendJob(ctx, &v1.TendJobRequest{Id: id.String()})
		err = receive(stream, err, func(response *v1.TendJobResponse) error {
			heard = true
			each(wire.ToView(response.GetJob()))
			return nil
		})
		if err != nil && heard {
			away()
		}
		return err
	})
}

// Attach connects to an attempt of an interactive job, for a console.Channel. A refusal shows at the first read.
func (c *Client) Attach(ctx context.Context, attempt job.AttemptID) (io.ReadWriteCloser, error) {
	return c.attach(ctx, &v1.AttachRequest{Id: attempt.Job.String(), Attempt: int32(attempt.Number)})
}

// Exec is Attach for a task: a process inside a running job's fence, which is started unless resume is set. The
// attempt's number is 0 for the present one, and the node is empty for the first.
func (c *Client) Exec(ctx context.Context, task link.Task, node inventory.NodeName, resume bool) (io.ReadWriteCloser, error) {
	return c.attach(ctx, &v1.AttachRequest{
		Id: task.Attempt.Job.String(), Attempt: int32(task.Attempt.Number), Task: string(task.ID), Node: string(node), Resume: resume,
	})
}

func (c *Client) attach(ctx context.Context, first *v1.AttachRequest) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := tesselv1connect.NewSchedulerServiceClient(newHTTPClient(true, c.endpoint.dialUntil(ctx)), baseURL, clientOptions()).Attach(ctx)
	if err == nil {
		err = stream.Send(first)
		if errors.Is(err, io.EOF) {
			_, err = stream.Receive()
		}
	}
	if err != nil {
		cancel()
		return nil, plain(err)
	}
	return &attachment{stream: stream, cancel: cancel}, nil
}

// dialUntil gives connections that are closed when ctx ends.
func (e Endpoint) dialUntil(ctx context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		conn, err := e.dial(ctx, "", "")
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

type attachment struct {
	stream *connect.BidiStreamForClientSimple[v1.AttachRequest, v1.AttachResponse]
	cancel context.CancelFunc
	unread []byte
}

func (a *attachment) Read(into []byte) (int, error) {
	for len(a.unread) == 0 {
		response, err := a.stream.Receive()
		if errors.Is(err, io.EOF) {
			return 0, io.EOF
		} else if err != nil {
			return 0, plain(err)
		}
		a.unread = response.GetData()
	}
	n := copy(into, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

func (a *attachment) Write(data []byte) (int, error) {
	return len(data), a.stream.Send(&v1.AttachRequest{Data: data})
}

func (a *attachment) Close() error {
	a.cancel()
	return nil
}
