// Package server serves a controller to users and shims: on a Unix socket, and to enrolled machines over mutual TLS.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"

	"connectrpc.com/connect"
	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// maxMessage leaves room for the largest program, also as JSON.
const maxMessage = 16 * inventory.MiB

// Serve runs a controller until ctx ends. It supplies the options' Transport.
func Serve(ctx context.Context, listen func() (*net.UnixListener, error), options controller.Options, access Access) error {
	nodes := newHub(options.Log)
	options.Transport = nodes
	core, err := controller.New(ctx, options)
	if err != nil {
		return err
	}
	nodes.controller = core
	if access.Metrics != "" {
		if err := serveMetrics(ctx, access.Metrics, core); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopped := make(chan error)
	go func() { stopped <- core.Run(ctx) }()
	users := &service{
		controller: core, nodes: nodes, directory: &directory{Access: access, entries: map[job.UID]userEntry{}}, tlsListener: newTLSListener(ctx, core, options.Log),
	}
	web := socket.NewServer(guard(core, routesOf(users)), withConn, zap.NewStdLog(options.Log))
	var listener *net.UnixListener
	if err = users.tlsListener.listenAt(access.Network().Listen); err == nil {
		listener, err = listen()
	}
	if err != nil {
		cancel(nil)
		return errors.Join(err, <-stopped, users.tlsListener.Close())
	}
	go func() { cancel(web.Serve(socket.Gate(listener))) }()
	go web.Serve(users.tlsListener) //nolint:errcheck // It ends only when it is closed.
	options.Log.Info("controller is serving")
	err = <-stopped
	if errors.As(context.Cause(ctx), new(*net.OpError)) {
		err = context.Cause(ctx)
	}
	cancel(nil)
	return errors.Join(err, web.Close(), users.tlsListener.Close())
}

func routesOf(users *service) http.Handler {
	upTo := func(limit inventory.Bytes) connect.HandlerOption {
		return connect.WithHandlerOptions(connect.WithReadMaxBytes(int(limit)), connect.WithCompression("gzip", nil, nil))
	}
	routes := http.NewServeMux()
	routes.Handle(tesselv1connect.NewNodeServiceHandler(users.nodes, upTo(maxMessage)))
	routes.Handle(tesselv1connect.NewSchedulerServiceHandler(users, upTo(maxMessage)))
	routes.Handle(tesselv1connect.NewEnrolServiceHandler(users, upTo(4*inventory.KiB)))
	return routes
}

// toConnectError gives an error the code that tells a client what kind it is.
func toConnectError(err error) error {
	if _, already := errors.AsType[*connect.Error](err); err == nil || already {
		return err
	}
	code := connect.CodeInternal
	for kind, kindCode := range map[error]connect.Code{
		controller.ErrInvalid: connect.CodeInvalidArgument, controller.ErrForbidden: connect.CodePermissionDenied,
		controller.ErrNotFound: connect.CodeNotFound, controller.ErrStopped: connect.CodeUnavailable,
		controller.ErrNodeAway: connect.CodeUnavailable, context.Canceled: connect.CodeUnavailable,
		controller.ErrDeposed: connect.CodeUnavailable,
	} {
		if errors.Is(err, kind) {
			code = kindCode
		}
	}
	remote := connect.NewError(code, err)
	if errors.Is(err, controller.ErrNodeAway) {
		remote.Meta().Set(api.NodeAwayHeader, "true")
	}
	return remote
}
