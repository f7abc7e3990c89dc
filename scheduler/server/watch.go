package server

import (
	"context"
	"sync"

	"connectrpc.com/connect"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// latestChanges converts a message once for all the watchers who keep up.
type latestChanges struct {
	mutex    sync.Mutex
	changes  *link.Changes
	response *v1.WatchResponse
}

func (l *latestChanges) convert(changes *link.Changes) *v1.WatchResponse {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.changes != changes {
		l.changes, l.response = changes, wire.FromChanges(changes)
	}
	return l.response
}

func (s *service) Watch(ctx context.Context, _ *v1.WatchRequest, stream *connect.ServerStream[v1.WatchResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		return s.controller.Watch(ctx, caller, func(changes *link.Changes) error { return stream.Send(s.watched.convert(changes)) })
	})
}

func (s *service) ListHolds(ctx context.Context, request *v1.ListHoldsRequest) (*v1.ListHoldsResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListHoldsResponse, error) {
		holds, err := s.controller.RecentHolds(ctx, request.GetFrom().AsTime())
		return &v1.ListHoldsResponse{Holds: wire.Each(holds, wire.FromHold)}, err
	})
}
