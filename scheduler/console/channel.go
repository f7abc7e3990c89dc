package console

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// window is how many frames may be on their way that the other end has not taken. It bounds memory on both
// sides, and keeps input that nobody reads from holding up a signal.
const window = 16

// Channel is one end of a console. It outlasts its connections, and is safe for concurrent use.
type Channel struct {
	onUrgent func(Frame)
	// serving is held for as long as a connection is in use.
	serving sync.Mutex

	mutex   sync.Mutex
	changed *sync.Cond
	closed  bool
	conn    io.Closer
	// outbox has the frames that the other end has not taken, of which the first has the number delivered.
	outbox, urgent []Frame
	delivered      uint64
	// inbox has the frames that Receive has yet to return, and taken counts the frames that it has returned.
	inbox []Frame
	taken uint64
}

// NewChannel calls onUrgent, which must not block, for each frame that goes ahead of the others.
func NewChannel(onUrgent func(Frame)) *Channel {
	c := &Channel{onUrgent: onUrgent}
	c.changed = sync.NewCond(&c.mutex)
	return c
}

// change makes a change once a condition holds, and reports false if the channel is closed first.
func (c *Channel) change(ready func() bool, change func()) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for !ready() {
		if c.closed {
			return false
		}
		c.changed.Wait()
	}
	change()
	c.changed.Broadcast()
	return true
}

func always() bool { return true }

// Send keeps the frame's data, waits while the other end is behind, and reports false once the channel is closed.
func (c *Channel) Send(f Frame) bool {
	return c.change(func() bool { return !c.closed && (f.Kind.urgent() || len(c.outbox) < window) }, func() {
		if !f.Kind.urgent() {
			c.outbox = append(c.outbox, f)
		} else if len(c.urgent) < window {
			c.urgent = append(c.urgent, f)
		}
	})
}

// Copy sends what it reads as frames of a kind. Once the channel is closed it reads on, so that no writer is held up.
func (c *Channel) Copy(kind Kind, from io.Reader) {
	for buffer := make([]byte, MaxData); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			c.Send(Frame{kind, append([]byte(nil), buffer[:n]...)})
		}
		if err != nil {
			return
		}
	}
}

// Receive reports false once the channel is closed and all that came is taken.
func (c *Channel) Receive() (f Frame, ok bool) {
	ok = c.change(func() bool { return len(c.inbox) > 0 }, func() { f, c.inbox, c.taken = c.inbox[0], c.inbox[1:], c.taken+1 })
	return f, ok
}

// Connected reports whether a connection is being served.
func (c *Channel) Connected() (connected bool) {
	c.change(always, func() { connected = c.conn != nil })
	return connected
}

// Answered reports whether the other end has ever taken or sent a frame.
func (c *Channel) Answered() (answered bool) {
	c.change(always, func() { answered = c.delivered+c.taken > 0 })
	return answered
}

// AwaitDelivery returns when the other end has taken all that was sent, or has no connection.
func (c *Channel) AwaitDelivery() {
	c.change(func() bool { return len(c.outbox) == 0 || c.conn == nil }, func() {})
}

// AwaitTaken returns when the other end has taken all that was sent, or the channel is closed.
func (c *Channel) AwaitTaken() {
	c.change(func() bool { return len(c.outbox) == 0 }, func() {})
}

// AwaitDisconnection returns when no connection is being served.
func (c *Channel) AwaitDisconnection() {
	c.change(func() bool { return c.conn == nil }, func() {})
}

// Close ends the connection, and drops what was not delivered.
func (c *Channel) Close() {
	c.change(always, func() { c.closed = true })
	c.closeConn()
}

func (c *Channel) closeConn() {
	var conn io.Closer
	c.change(always, func() { conn = c.conn })
	if conn != nil {
		_ = conn.Close()
	}
}

// ErrClosed means that a channel takes no more connections.
var ErrClosed = errors.New("the console is closed")

// Serve uses conn in place of any earlier connection, until conn breaks or the channel is closed. It always closes conn.
func (c *Channel) Serve(conn io.ReadWriteCloser) error {
	defer conn.Close()
	c.closeConn()
	c.serving.Lock()
	defer c.serving.Unlock()
	l := &connState{Channel: c}
	if !c.change(func() bool { return !c.closed }, func() { c.conn, l.resumeDue = conn, true }) {
		return ErrClosed
	}
	var writer sync.WaitGroup
	writer.Go(func() { l.write(conn) })
	err := l.read(bufio.NewReader(conn))
	c.change(always, func() { c.conn = nil })
	_ = conn.Close()
	writer.Wait()
	return err
}

// connState is the state of one connection. It is under the channel's mutex.
type connState struct {
	*Channel
	// resumeDue means that this end has yet to send its resume frame. resumed is set once the other end's has arrived.
	resumeDue, resumed bool
	// next is the number of the next frame to write. acknowledged is the count of taken frames that was last sent to the peer.
	next, acknowledged uint64
}

func numberFrame(kind Kind, n uint64) Frame {
	return Frame{kind, binary.BigEndian.AppendUint64(nil, n)}
}

// write does not close a broken connection, because read may still get frames or a refusal from it.
func (l *connState) write(conn io.Writer) {
	for {
		var out []byte
		l.change(func() bool {
			return l.conn == nil || l.resumeDue || len(l.urgent) > 0 || l.acknowledged != l.taken || l.resumed && l.next < l.delivered+uint64(len(l.outbox))
		}, func() {
			if l.conn != nil {
				out = l.pending()
			}
		})
		if out == nil {
			return
		}
		if _, err := conn.Write(out); err != nil {
			return
		}
	}
}

func (l *connState) pending() (out []byte) {
	if l.resumeDue {
		out, l.resumeDue = numberFrame(kindResume, l.taken+uint64(len(l.inbox))).appendTo(out), false
	}
	if l.acknowledged != l.taken {
		out, l.acknowledged = numberFrame(kindTaken, l.taken).appendTo(out), l.taken
	}
	for _, f := range l.urgent {
		out = f.appendTo(out)
	}
	for l.urgent = nil; l.resumed && l.next < l.delivered+uint64(len(l.outbox)); l.next++ {
		out = l.outbox[l.next-l.delivered].appendTo(out)
	}
	return out
}

func (l *connState) read(conn io.Reader) error {
	for {
		f, err := readFrame(conn)
		switch {
		case err != nil:
			return err
		case f.Kind.urgent() && f.Kind != kindResume && f.Kind != kindTaken:
			l.onUrgent(f)
		default:
			l.change(always, func() { err = l.accept(f) })
			if err != nil {
				return err
			}
		}
	}
}

func (l *connState) accept(f Frame) error {
	if !f.Kind.urgent() {
		l.inbox = append(l.inbox, f)
		if len(l.inbox) > window {
			l.inbox = l.inbox[:window]
			return errProtocol
		}
		return nil
	}
	if len(f.Data) != 8 {
		return errProtocol
	}
	switch n := binary.BigEndian.Uint64(f.Data); {
	case n < l.delivered || n > l.delivered+uint64(len(l.outbox)) || (f.Kind == kindResume) == l.resumed || l.resumed && n > l.next:
		return errProtocol
	case f.Kind == kindResume:
		l.next, l.resumed = n, true
	default:
		l.outbox, l.delivered = l.outbox[n-l.delivered:], n
	}
	return nil
}
