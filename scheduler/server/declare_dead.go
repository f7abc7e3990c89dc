package server

import (
	"context"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
)

func (s *service) DeclareDead(ctx context.Context, request *v1.DeclareDeadRequest) (*v1.DeclareDeadResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.DeclareDeadResponse, error) {
		lost, err := s.controller.DeclareDead(caller, inventory.NodeName(request.GetNode()))
		return &v1.DeclareDeadResponse{Jobs: wire.Each(lost, wire.FromID)}, err
	})
}
