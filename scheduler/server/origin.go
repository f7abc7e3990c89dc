package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
)

// origin is where a request came from.
type origin struct {
	// Voucher names the user. For a local request it comes from the kernel and has no name. It is empty if a machine calls for itself.
	gateway.Voucher
	// remote is nil for a local request.
	remote *remoteConn
	// clearDeadline lifts the deadline of a request that goes on sending.
	clearDeadline func()
}

// machine names the machine that sent the request, and is empty for a local request.
func (o *origin) machine() inventory.NodeName {
	if o.remote == nil {
		return ""
	}
	return o.remote.holder.Name
}

type (
	connKey   struct{}
	originKey struct{}
)

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// originOf is for a request that has passed the guard.
func originOf(ctx context.Context) *origin {
	from, _ := ctx.Value(originKey{}).(*origin)
	return from
}

// bodyTimeout is how long a client may take to send a request, or the first message of a stream.
const bodyTimeout = 20 * time.Second

// guard lets a request reach only the routes that are for its origin.
func guard(core *controller.Controller, routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // Both versions of HTTP have it.
		from := &origin{clearDeadline: func() { _ = control.SetReadDeadline(time.Time{}) }}
		err := errors.New("the kernel did not say who is calling")
		switch conn := r.Context().Value(connKey{}).(type) {
		case *socket.Conn:
			from.Peer, err = conn.Peer, checkLocal(r.URL.Path, conn.Peer)
		case *remoteConn:
			from.remote, err = conn, core.Registry().Admits(conn.holder, time.Now())
			if err == nil {
				from.Voucher, err = checkRemote(r, conn)
			}
		}
		if err != nil {
			_ = connect.NewErrorWriter().Write(w, r, connect.NewError(connect.CodePermissionDenied, err)) // The client may have gone.
			return
		}
		routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), originKey{}, from)))
	})
}

func belongsToService(path, service string) bool { return strings.HasPrefix(path, "/"+service+"/") }

// checkLocal admits as a node only a process that could run jobs as anyone the controller serves.
func checkLocal(path string, peer socket.Peer) error {
	if belongsToService(path, tesselv1connect.EnrolServiceName) {
		return errors.New("a machine enrols over the network")
	}
	if belongsToService(path, tesselv1connect.NodeServiceName) && !socket.Own(peer.UID) {
		return errors.New("only root or the controller's own user may act as a node")
	}
	return nil
}

func checkRemote(r *http.Request, conn *remoteConn) (voucher gateway.Voucher, err error) {
	header, path := r.Header.Get(gateway.Header), r.URL.Path
	switch {
	case (conn.holder.Name == "") != (path == tesselv1connect.EnrolServiceJoinProcedure):
		return voucher, errors.New("a token is for joining, and joining needs a token")
	case (header != "") != belongsToService(path, tesselv1connect.SchedulerServiceName):
		return voucher, errors.New("a machine must vouch for the user of each request, and may not for its own")
	case header == "":
		return voucher, nil
	}
	if voucher, err = gateway.ParseVoucher(header); err != nil {
		return voucher, fmt.Errorf("the header %s is malformed: %w", gateway.Header, err)
	}
	return voucher, nil
}
