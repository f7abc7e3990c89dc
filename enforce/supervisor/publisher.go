package supervisor

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// publisher is the supervisor's end of its socket. It serves one shim at a time.
type publisher struct {
	commands chan Command
	lease    *lease
	listener net.Listener
	// over is closed when nobody takes commands any more.
	over chan struct{}
	// cutOff means that the shim is away, or has no link to the controller.
	cutOff atomic.Bool

	mutex sync.Mutex
	state State
	shim  net.Conn
}

func newPublisher(inherited *os.File, held *lease) (*publisher, error) {
	defer inherited.Close()
	listener, err := net.FileListener(inherited)
	if err != nil {
		return nil, err
	}
	p := &publisher{commands: make(chan Command), lease: held, listener: listener, over: make(chan struct{})}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go p.serve(conn)
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(time.Second) // Out of descriptors, perhaps. The job matters more than the shim.
			}
		}
	}()
	return p, nil
}

// stopServing leaves the shim to end its connection, which it does on seeing the last state.
func (p *publisher) stopServing() {
	close(p.over)
	_ = p.listener.Close()
}

func (p *publisher) serve(conn net.Conn) {
	defer conn.Close()
	p.mutex.Lock()
	p.shim = conn
	p.send()
	p.mutex.Unlock()
	for decoder := json.NewDecoder(conn); ; {
		var command Command
		if decoder.Decode(&command) != nil {
			p.noteShimGone(conn)
			return
		}
		if command.CutOff != nil {
			p.cutOff.Store(*command.CutOff)
			continue
		}
		if command.Ping {
			p.mutex.Lock()
			p.send()
			p.mutex.Unlock()
			continue
		}
		if command.Renew != 0 {
			p.lease.renew(command.Renew)
			continue
		}
		select {
		case p.commands <- command:
		case <-p.over:
			return
		}
	}
}

func (p *publisher) noteShimGone(conn net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shim == conn {
		p.cutOff.Store(true)
	}
}

func (p *publisher) publish(state State) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.state = state
	p.send()
}

// send cannot block: an attempt has only a few states, a shim pings only once it has read the last, and those fit the socket's buffer.
func (p *publisher) send() {
	if p.shim != nil {
		_ = json.NewEncoder(p.shim).Encode(p.state) // A shim that has gone reads the record later.
	}
}
