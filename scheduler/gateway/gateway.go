// Package gateway serves the API on a machine that has no leading controller. It passes each request on, and
// vouches for the user that the kernel says made it.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// failoverTimeout hides a change of leader from users.
	failoverTimeout = 8 * time.Second
	redialEvery     = 100 * time.Millisecond
	probeEvery      = 2 * time.Second
)

// Route leads to the controller.
type Route interface {
	// Dial also closes the connections to any controller that it finds to have been replaced.
	Dial(ctx context.Context) (net.Conn, error)
	// MayFailOver reports whether another controller could soon take over.
	MayFailOver() bool
}

type gateway struct {
	route   Route
	shared  *http.Transport
	probing atomic.Bool

	mutex    sync.Mutex
	inFlight map[job.UID]int
}

// maxRequestsPerUser leaves most of the machine's connections to others, since each request takes one.
const maxRequestsPerUser = 1024

func (g *gateway) count(uid job.UID, change int) int {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.inFlight[uid] += change
	return g.inFlight[uid]
}

// NewServer forwards users' requests. With withNodes it also forwards nodes' requests, which a standby's own shims need.
func NewServer(route Route, withNodes bool) *http.Server {
	g, routes := &gateway{route: route, inFlight: map[job.UID]int{}}, http.NewServeMux()
	g.shared = g.newTransport(false)
	routes.HandleFunc("POST /"+tesselv1connect.SchedulerServiceName+"/{method}", func(w http.ResponseWriter, r *http.Request) {
		voucher := voucherOf(r.Context())
		defer g.count(voucher.UID, -1)
		if g.count(voucher.UID, 1) > maxRequestsPerUser {
			refuse(w, r, connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("you have %d requests under way, which is the most; end some", maxRequestsPerUser)))
		} else {
			g.forward(w, r, voucher.String())
		}
	})
	routes.HandleFunc("POST /"+tesselv1connect.NodeServiceName+"/{method}", func(w http.ResponseWriter, r *http.Request) {
		if withNodes && socket.Own(voucherOf(r.Context()).UID) {
			g.forward(w, r, "")
		} else {
			refuse(w, r, connect.NewError(connect.CodePermissionDenied, errors.New("only this machine's own shim may act as its node")))
		}
	})
	return socket.NewServer(routes, withVoucher, log.New(io.Discard, "", 0))
}

// Serve must end with the process, or by Shutdown: a request that it dropped would look like a client that had
// left, which ends an interactive job.
func Serve(server *http.Server, listener *net.UnixListener) error {
	return server.Serve(socket.Gate(listener))
}

func (g *gateway) forward(w http.ResponseWriter, r *http.Request, voucher string) {
	transport := g.shared
	// On a connection of its own, a terminal that pauses holds up no other, and the controller can tell
	// a client that has left from a network that has failed.
	if r.ProtoMajor > 1 || r.URL.Path == tesselv1connect.SchedulerServiceTendJobProcedure {
		transport = g.newTransport(true)
		defer func() { time.AfterFunc(time.Second, transport.CloseIdleConnections) }()
	} else {
		defer time.AfterFunc(probeEvery, func() { g.probe(r.Context()) }).Stop()
	}
	proxy := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0)}
	proxy.Rewrite = func(request *httputil.ProxyRequest) {
		out := request.Out
		// The proxy's own wrapper cannot be closed, so a refusal of a stream would wait for the client to send more.
		out.URL.Scheme, out.URL.Host = "http", "tessel"
		if r.ProtoMajor > 1 && out.Body != nil {
			out.Body = r.Body
		} else if out.ContentLength > 0 {
			// The server closes the body once the answer begins. The transport may read past its end
			// after that, and would take the error for a reason to drop the answer.
			out.Body = io.NopCloser(io.LimitReader(out.Body, out.ContentLength))
		}
		out.Header.Del("Upgrade")
		out.Header.Set(Header, voucher)
	}
	proxy.ServeHTTP(w, r)
}

// probe looks for a new leader while a request lasts, since HTTP/1.1 cannot tell a frozen controller from a quiet one.
func (g *gateway) probe(request context.Context) {
	for ; request.Err() == nil && g.route.MayFailOver(); time.Sleep(probeEvery) {
		if g.probing.CompareAndSwap(false, true) {
			if conn, err := g.route.Dial(request); err == nil {
				_ = conn.Close()
			}
			time.AfterFunc(probeEvery/2, func() { g.probing.Store(false) })
		}
	}
}

// unsentError is a failure from before any of a request left this machine.
type unsentError struct{ error }

func (g *gateway) newTransport(duplex bool) *http.Transport {
	transport := api.NewTransport(duplex, func(ctx context.Context, _, _ string) (net.Conn, error) {
		for began := time.Now(); ; time.Sleep(redialEvery) {
			conn, err := g.route.Dial(ctx)
			if err == nil || errors.Is(err, api.ErrRefused) {
				return conn, err
			} else if !g.route.MayFailOver() || ctx.Err() != nil || time.Since(began) > failoverTimeout {
				return nil, unsentError{err}
			}
		}
	})
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 16, 10*time.Second
	return transport
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	fault := connect.NewError(connect.CodeUnavailable, errors.New(strings.ReplaceAll(err.Error(), "\n", ": ")))
	if errors.Is(err, api.ErrRefused) {
		fault = connect.NewError(connect.CodePermissionDenied, err)
	} else if errors.As(err, new(unsentError)) {
		fault.Meta().Set(api.UnsentHeader, "true")
	}
	refuse(w, r, fault)
}

func refuse(w http.ResponseWriter, r *http.Request, fault *connect.Error) {
	_ = connect.NewErrorWriter().Write(w, r, fault) // The client may have gone.
}
