package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Attach joins a client to an interactive job, or to a task inside a job's fence.
func (l *Launcher) Attach(ctx context.Context, order *link.Attach, client io.ReadWriteCloser) error {
	var a *attempt
	l.withAttempt(order.Attempt, func(found *attempt) { a = found })
	if a == nil {
		return fmt.Errorf("job %s is not on node %s", order.Attempt.Job, l.Name)
	}
	var conn *net.UnixConn
	var err error
	if order.Task != "" {
		conn, err = l.openTask(ctx, a, order)
	} else {
		conn, err = awaitConsole(ctx, a)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer l.consoles.add(a)()
	go func() {
		_, _ = io.Copy(conn, client) // Either way, the client has gone.
		_ = conn.Close()
	}()
	_, _ = io.Copy(client, conn) // The client knows whether it got all.
	return nil
}

// AwaitLastOutput is for a shim that stops. A client can come back for the output of a job that runs on, but not of one
// that has ended.
func (l *Launcher) AwaitLastOutput() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for finished, a := range l.consoles.list() {
		select {
		case <-a.endReported:
			await(ctx, finished)
		default:
		}
	}
}

// openConsoles has the attempt of each console that is being served, by a channel that closes when that is over.
type openConsoles struct {
	mutex    sync.Mutex
	attempts map[chan struct{}]*attempt
}

func (c *openConsoles) add(a *attempt) (remove func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.attempts == nil {
		c.attempts = map[chan struct{}]*attempt{}
	}
	finished := make(chan struct{})
	c.attempts[finished] = a
	return func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.attempts, finished)
		close(finished)
	}
}

func (c *openConsoles) list() map[chan struct{}]*attempt {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.attempts)
}

// awaitConsole retries until the supervisor listens, which may come only after a prolog or the creation of a MIG instance.
func awaitConsole(ctx context.Context, a *attempt) (*net.UnixConn, error) {
	for delay := time.Millisecond; ; delay = min(delay*3/2, 100*time.Millisecond) {
		conn, err := a.record.DialConsole()
		if err == nil {
			return conn, nil
		}
		select {
		case <-a.endReported:
			return nil, errors.New("the job has ended")
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(delay):
		}
	}
}

// openTask first waits for the attempt to start, because a script on another node may ask for a task before this node is told to go.
func (l *Launcher) openTask(ctx context.Context, a *attempt, order *link.Attach) (*net.UnixConn, error) {
	if !order.Task.Valid() {
		return nil, errors.New("the task's id is malformed")
	}
	select {
	case <-a.started:
	case <-a.endReported:
		return nil, errors.New("the job has ended")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	a.startingServer.Lock()
	conn, err := a.record.DialTask(order.Task, order.Resume)
	if errors.Is(err, supervisor.ErrNoTaskServer) {
		if err = a.record.StartTaskServer(l.fence.Helper); err == nil {
			conn, err = a.record.DialTask(order.Task, false)
		}
	}
	a.startingServer.Unlock()
	return conn, err
}

// HangUp ends a task whose client has left.
func (l *Launcher) HangUp(task link.Task) {
	if !task.ID.Valid() {
		return
	}
	go func() {
		if conn, err := l.Folder.record(task.Attempt).DialTask(task.ID, true); err == nil { // Most tasks have already ended, so a failed dial is normal.
			_, _ = console.HangUp(conn), conn.Close()
		}
	}()
}
