package server

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// Bounds on the descriptors that one machine, and the holder of one token, can take.
const maxConnectionsPerMachine, maxConnectionsPerToken = 8192, 8

// tlsListener is the controller's TCP side. As a net.Listener it gives only connections whose other end is in the registry.
type tlsListener struct {
	controller        *controller.Controller
	log               *zap.Logger
	admitted          chan net.Conn
	closed            <-chan struct{}
	pendingHandshakes pendingHandshakes

	mutex    sync.Mutex
	address  string
	listener net.Listener
	open     map[trust.Holder]map[*remoteConn]bool
}

type remoteConn struct {
	net.Conn
	holder      trust.Holder
	tlsListener *tlsListener
	// broken is set once a read has failed.
	broken atomic.Bool
}

func (c *remoteConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if timeout, is := errors.AsType[net.Error](err); err != nil && (!is || !timeout.Timeout()) {
		c.broken.Store(true)
	}
	return n, err
}

func (c *remoteConn) Close() error {
	c.broken.Store(true)
	c.tlsListener.mutex.Lock()
	delete(c.tlsListener.open[c.holder], c)
	if len(c.tlsListener.open[c.holder]) == 0 {
		delete(c.tlsListener.open, c.holder)
	}
	c.tlsListener.mutex.Unlock()
	return c.Conn.Close()
}

func newTLSListener(ctx context.Context, core *controller.Controller, log *zap.Logger) *tlsListener {
	return &tlsListener{
		controller: core, log: log, admitted: make(chan net.Conn), closed: ctx.Done(),
		open: map[trust.Holder]map[*remoteConn]bool{},
	}
}

func (l *tlsListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.admitted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tlsListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l *tlsListener) Close() error   { return l.listenAt("") }

// listenAt moves the listener to an address, or with "" closes it. Open connections stay open.
func (l *tlsListener) listenAt(address string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before := l.address
	if address == before {
		return nil
	}
	err := l.move(address)
	if err != nil {
		_ = l.move(before) // Go back to the old address, because a leader that nobody can dial would still keep its lease.
	}
	return err
}

func (l *tlsListener) move(address string) error {
	if l.listener != nil {
		_ = l.listener.Close() // The new address may need the old one's port.
	}
	l.address, l.listener = "", nil
	if address == "" {
		return nil
	}
	authority, err := l.controller.Authority()
	if err != nil {
		return err
	}
	config, err := authority.ServerConfig(time.Now(), func(holder trust.Holder) error { return l.controller.Registry().Admits(holder, time.Now()) })
	if err != nil {
		return err
	}
	if l.listener, err = net.Listen("tcp", address); err != nil {
		return fmt.Errorf("cannot listen for other machines: %w; choose another address", err)
	}
	l.address = address
	go l.accept(l.listener, authority, config)
	return nil
}

// listening gives the address that it is at, or nil.
func (l *tlsListener) listening() net.Addr {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.listener == nil {
		return nil
	}
	return l.listener.Addr()
}

func (l *tlsListener) accept(listener net.Listener, authority *trust.Authority, config *tls.Config) {
	// Anyone can connect, so the log of refusals is rate-limited to keep it from filling the disk.
	log := l.log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewSamplerWithOptions(core, time.Minute, 10, 0) }))
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of descriptors, most likely.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		host, _, _ := net.SplitHostPort(raw.RemoteAddr().String())
		handshakeDone := l.pendingHandshakes.add(host, raw)
		go func() {
			defer handshakeDone()
			if err := l.admit(raw, authority, config); err != nil {
				log.Warn("refused a connection", zap.String("from", host), zap.Error(err))
				_ = raw.Close()
			}
		}()
	}
}

func (l *tlsListener) admit(raw net.Conn, authority *trust.Authority, config *tls.Config) error {
	socket.DropWhenSilent(raw)
	secure := tls.Server(raw, config)
	if err := errors.Join(raw.SetDeadline(time.Now().Add(socket.HeaderTimeout)), secure.Handshake()); err != nil {
		return err
	}
	holder, err := authority.HolderOf(new(secure.ConnectionState()), time.Now())
	if err != nil {
		return err
	}
	conn := &remoteConn{Conn: secure, holder: holder, tlsListener: l}
	if err = l.register(conn); err == nil {
		err = binary.Write(conn, binary.BigEndian, l.controller.Epoch())
	}
	if err = errors.Join(err, raw.SetDeadline(time.Time{})); err != nil {
		return errors.Join(err, conn.Close())
	}
	select {
	case l.admitted <- conn:
		return nil
	case <-l.closed:
		return conn.Close()
	}
}

func (l *tlsListener) register(conn *remoteConn) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.open[conn.holder] == nil {
		l.open[conn.holder] = map[*remoteConn]bool{}
	}
	l.open[conn.holder][conn] = true
	if count := len(l.open[conn.holder]); count > maxConnectionsPerMachine || conn.holder.Name == "" && count > maxConnectionsPerToken {
		return errors.New("it has too many connections")
	}
	return nil
}

// closeRevoked ends the connections of each machine or token that is no longer in the registry.
func (l *tlsListener) closeRevoked() {
	registry := l.controller.Registry()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for holder, conns := range l.open {
		if registry.Admits(holder, time.Now()) != nil {
			for conn := range conns {
				go conn.Close() // It may wait on the other end.
			}
		}
	}
}
