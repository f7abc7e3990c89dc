package attach

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Forward joins a connection to a port on a job's first node, or for 0 to the job's own port. It returns when either end has closed.
func (t Target) Forward(ctx context.Context, conn *net.TCPConn, port job.Port) error {
	l, complaint := &localStdio{writeErrors: make(chan error, 1)}, &bytes.Buffer{}
	to := t.routeTo(ctx, newTaskID(), "", console.Setup{Task: &console.Task{Connect: &port}})
	to.output, to.errors, to.retry = conn, complaint, func(*stream, error) bool { return false }
	s, err := l.connect(to)
	if err != nil {
		return err
	}
	defer s.Close()
	go func() {
		<-s.setupSent
		_, _ = io.Copy(&console.ByteStream{Channel: s.Channel, Kind: console.KindInput}, conn) // However it ends, no more will come.
		s.Send(console.Frame{Kind: console.KindInputEnd})
	}()
	select {
	case <-l.writeErrors: //nolint:errcheck // The caller has gone, so there is nobody to tell.
		return nil
	case <-s.done:
	}
	if complaint.Len() > 0 {
		return errors.New(strings.TrimSpace(strings.TrimPrefix(complaint.String(), "tessel: ")))
	}
	_, err = s.status()
	return err
}
