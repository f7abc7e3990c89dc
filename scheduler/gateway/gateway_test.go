package gateway_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
)

const question = "the whole request"

// laggingRoute sends a request's body, and then keeps its sender waiting, as a busy machine may.
type laggingRoute struct {
	address string
	resume  chan struct{}
}

func (laggingRoute) MayFailOver() bool { return false }

func (r laggingRoute) Dial(context.Context) (net.Conn, error) {
	conn, err := net.Dial("tcp", r.address)
	return laggingConn{conn, r.resume}, err
}

type laggingConn struct {
	net.Conn
	resume chan struct{}
}

func (c laggingConn) Write(data []byte) (int, error) {
	written, err := c.Conn.Write(data)
	if bytes.HasSuffix(data, []byte(question)) {
		<-c.resume
	}
	return written, err
}

func TestAnAnswerThatOvertakesItsRequestArrivesWhole(t *testing.T) {
	const size = 16 << 20 // More than the sockets hold.
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(make([]byte, size))
	}))
	defer controller.Close()
	path := filepath.Join(t.TempDir(), "socket")
	listener, err := socket.Listen(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	route := laggingRoute{controller.Listener.Addr().String(), make(chan struct{})}
	server := gateway.NewServer(route, false)
	go gateway.Serve(server, listener) //nolint:errcheck // It ends when it is closed.
	defer server.Close()

	client := &http.Client{Transport: api.NewTransport(false, func(context.Context, string, string) (net.Conn, error) { return socket.Dial(path) })}
	response, err := client.Post("http://tessel"+tesselv1connect.SchedulerServiceListJobsProcedure, "text/plain", strings.NewReader(question))
	close(route.resume)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, err := io.Copy(io.Discard, response.Body); got != size || err != nil {
		t.Errorf("got %d of %d bytes: %v", got, size, err)
	}
}
