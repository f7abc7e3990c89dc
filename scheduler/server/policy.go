package server

import (
	"context"
	"fmt"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func (s *service) Tune(ctx context.Context, request *v1.TuneRequest) (*v1.TuneResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.TuneResponse, error) {
		tune := s.controller.Tune
		if request.GetDryRun() {
			tune = s.controller.Preview
		}
		tuning, err := s.toTuning(ctx, request)
		if err != nil {
			return nil, err
		}
		tuned, err := tune(ctx, caller, tuning)
		for key, value := range tuning.Set {
			if table, name, _ := key.Split(); err == nil && table == "user" && value != "" {
				if _, unknown := nameOf(name); unknown != nil {
					tuned.Note = fmt.Sprintf("Note: %v.", unknown)
				}
			}
		}
		return wire.FromTuned(&tuned), err
	})
}

func (s *service) GetPriority(ctx context.Context, request *v1.GetPriorityRequest) (*v1.GetPriorityResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.GetPriorityResponse, error) {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return nil, err
		}
		priority, err := s.controller.Priority(ctx, id)
		return wire.FromPriority(priority), err
	})
}

func (s *service) ListShares(ctx context.Context, _ *v1.ListSharesRequest) (*v1.ListSharesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListSharesResponse, error) {
		return wire.FromShares(s.controller.Shares()), nil
	})
}

func (s *service) ListChanges(ctx context.Context, _ *v1.ListChangesRequest) (*v1.ListChangesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListChangesResponse, error) {
		changes, err := s.controller.Changes(ctx)
		return &v1.ListChangesResponse{Changes: wire.Each(changes, wire.FromChange)}, err
	})
}

func (s *service) ListSettings(ctx context.Context, _ *v1.ListSettingsRequest) (*v1.ListSettingsResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListSettingsResponse, error) {
		return &v1.ListSettingsResponse{Settings: wire.Each(s.controller.Settings(), wire.FromSetting)}, nil
	})
}

func (s *service) ListQueues(ctx context.Context, _ *v1.ListQueuesRequest) (*v1.ListQueuesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListQueuesResponse, error) {
		return &v1.ListQueuesResponse{Queues: wire.Each(s.controller.Queues(), wire.FromQueue)}, nil
	})
}

func (s *service) GetOutline(ctx context.Context, _ *v1.GetOutlineRequest) (*v1.GetOutlineResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.GetOutlineResponse, error) {
		return wire.FromOutline(s.controller.Outline(caller)), nil
	})
}

func (s *service) Reload(ctx context.Context, _ *v1.ReloadRequest) (*v1.ReloadResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.ReloadResponse, error) {
		notes, err := s.controller.Reload(caller)
		if err == nil {
			s.directory.clearCache()
			err = s.tlsListener.listenAt(s.directory.Network().Listen)
		}
		return &v1.ReloadResponse{Notes: notes}, err
	})
}

func (s *service) AddSetAside(ctx context.Context, request *v1.AddSetAsideRequest) (*v1.AddSetAsideResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.AddSetAsideResponse, error) {
		asked := wire.ToSetAsideRequest(request)
		for i := 0; i < len(asked.Users) && caller.Operator; i++ {
			var err error
			if asked.Users[i], err = nameOf(asked.Users[i]); err != nil {
				return nil, controller.Invalid(err)
			}
		}
		made, inTheWay, err := s.controller.SetAside(caller, asked)
		return &v1.AddSetAsideResponse{SetAside: wire.FromSetAside(made), InTheWay: wire.Each(inTheWay, wire.FromID)}, err
	})
}

func (s *service) ListSetAsides(ctx context.Context, _ *v1.ListSetAsidesRequest) (*v1.ListSetAsidesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListSetAsidesResponse, error) {
		return &v1.ListSetAsidesResponse{SetAsides: wire.Each(s.controller.SetAsides(), wire.FromSetAside)}, nil
	})
}

func (s *service) RemoveSetAside(ctx context.Context, request *v1.RemoveSetAsideRequest) (*v1.RemoveSetAsideResponse, error) {
	return &v1.RemoveSetAsideResponse{}, s.asCaller(ctx, func(caller controller.Caller) error {
		return s.controller.RemoveSetAside(caller, job.SetAsideID(request.GetId()))
	})
}

func (s *service) ListLimits(ctx context.Context, _ *v1.ListLimitsRequest) (*v1.ListLimitsResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.ListLimitsResponse, error) {
		limits, budgets := s.controller.Limits(caller)
		return &v1.ListLimitsResponse{Limits: wire.Each(limits, wire.FromLimit), Budgets: wire.Each(budgets, wire.FromBudget)}, nil
	})
}

func (s *service) ListLicenses(ctx context.Context, request *v1.ListLicensesRequest) (*v1.ListLicensesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListLicensesResponse, error) {
		period := wire.ToPeriod(request)
		uses, err := s.controller.Licenses(ctx, period.From, period.To)
		return &v1.ListLicensesResponse{Licenses: wire.Each(uses, wire.FromLicenseUse)}, err
	})
}
