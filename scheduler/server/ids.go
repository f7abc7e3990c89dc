package server

import (
	"context"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Every id that a client sends comes through one of these, so that a member's alias works wherever its id does.

func (s *service) parseID(ctx context.Context, text string) (job.ID, error) {
	id, err := job.ParseID(text)
	if err != nil {
		return id, controller.Invalid(err)
	}
	err = s.controller.Resolve(ctx, &id)
	return id, err
}

func (s *service) resolveAll(ctx context.Context, ids []job.ID) error {
	pointers := make([]*job.ID, len(ids))
	for i := range ids {
		pointers[i] = &ids[i]
	}
	return s.controller.Resolve(ctx, pointers...)
}

func (s *service) toSelector(ctx context.Context, message *v1.Selector) (*job.Selector, error) {
	selector, err := wire.ToSelector(message)
	if err != nil {
		return nil, controller.Invalid(err)
	}
	return selector, s.resolveAll(ctx, selector.IDs)
}

func (s *service) toRequest(ctx context.Context, message *v1.Request) (job.Request, error) {
	request := wire.ToRequest(message)
	var parents []*job.ID
	for i := range min(len(request.After), job.MaxDependencies) { // One with more is refused.
		parents = append(parents, &request.After[i].Job)
	}
	return request, s.controller.Resolve(ctx, parents...)
}

func (s *service) toTuning(ctx context.Context, message *v1.TuneRequest) (*rank.Tuning, error) {
	tuning := wire.ToTuning(message)
	var ids []*job.ID
	if tuning.Move != nil {
		ids = append(ids, &tuning.Move.Job, &tuning.Move.Other)
	}
	if tuning.Adjust != nil {
		ids = append(ids, &tuning.Adjust.Job)
	}
	return tuning, s.controller.Resolve(ctx, ids...)
}
