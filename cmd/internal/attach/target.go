package attach

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Target is the running job that tasks are started in.
type Target struct {
	// Client is not called for a task that can be reached without the controller.
	Client  func() *api.Client
	Attempt job.AttemptID
	// Inside means that this process is itself part of the job.
	Inside bool
}

func newTaskID() link.TaskID { return link.TaskID(rand.Text()) }

// dial goes straight to the task server of this process's own node, if that runs. The node is empty for the job's first.
func (t Target) dial(ctx context.Context, id link.TaskID, node inventory.NodeName, resume bool) (io.ReadWriteCloser, error) {
	if t.Inside && (string(node) == os.Getenv("TESSEL_NODE") || node == "" && os.Getenv("TESSEL_NODE_RANK") == "0") {
		if conn, err := socket.Dial(os.Getenv("TESSEL_TASK_SOCKET")); err == nil {
			if err := console.Greet(conn, id, resume); err != nil {
				return nil, errors.Join(err, conn.Close())
			}
			return conn, nil
		}
	}
	return t.Client().Exec(ctx, link.Task{Attempt: t.Attempt, ID: id}, node, resume)
}

// routeTo gives the way to a console that outlasts the daemons.
func (t Target) routeTo(ctx context.Context, id link.TaskID, node inventory.NodeName, setup console.Setup) route {
	return route{setup: setup, retry: t.worthRetrying, dial: func(s *stream) (io.ReadWriteCloser, error) { return t.dial(ctx, id, node, s.Answered()) }}
}

// worthRetrying makes a client inside the job wait for the daemons to return. A client outside fails at once if its
// task has not started.
func (t Target) worthRetrying(s *stream, err error) bool {
	unreachable := errors.Is(err, api.ErrUnreachable) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return unreachable && (t.Inside || s.Answered())
}

// converse opens a console that has no process. Reading it ends with the reason why the console did.
func (t Target) converse(ctx context.Context, node inventory.NodeName, setup console.Setup, kind console.Kind) (*conversation, error) {
	s, err := dialStream(t.routeTo(ctx, newTaskID(), node, setup))
	if err != nil {
		return nil, err
	}
	<-s.setupSent
	return &conversation{s, console.ByteStream{Channel: s.Channel, Kind: kind}}, nil
}

type conversation struct {
	stream *stream
	console.ByteStream
}

// hangUp gives why the connection was lost, if it was.
func (c *conversation) hangUp() error {
	c.stream.Close()
	return c.stream.cause()
}
