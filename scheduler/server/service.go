package server

import (
	"context"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// service is the users' side of the API.
type service struct {
	controller  *controller.Controller
	nodes       *hub
	directory   *directory
	tlsListener *tlsListener
	watched     latestChanges
}

// asCaller identifies the caller, runs the call, and converts its error for the client.
func (s *service) asCaller(ctx context.Context, call func(controller.Caller) error) error {
	caller, err := s.directory.caller(ctx)
	if err != nil {
		return err
	}
	if s.directory.NamesGroups() {
		caller.GroupsOf = s.directory.groupsOf
	}
	return toConnectError(call(caller))
}

// respondAsCaller is asCaller for a call that returns a response.
func respondAsCaller[T any](ctx context.Context, s *service, call func(controller.Caller) (*T, error)) (response *T, err error) {
	err = s.asCaller(ctx, func(caller controller.Caller) (err error) {
		response, err = call(caller)
		return err
	})
	return response, err
}

func (s *service) GetJob(ctx context.Context, request *v1.GetJobRequest) (*v1.GetJobResponse, error) {
	response := &v1.GetJobResponse{}
	return response, s.asCaller(ctx, func(caller controller.Caller) error {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return err
		}
		view, err := s.controller.Job(ctx, caller, id)
		if err == nil {
			response.Job = wire.FromView(view)
		}
		return err
	})
}

func (s *service) GetSubmission(ctx context.Context, request *v1.GetSubmissionRequest) (*v1.GetSubmissionResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.GetSubmissionResponse, error) {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return nil, err
		}
		submission, program, err := s.controller.Submitted(ctx, caller, id)
		if err != nil {
			return nil, err
		}
		return &v1.GetSubmissionResponse{Submission: &v1.SubmitRequest{
			Request: wire.FromRequest(&submission.Request), Files: wire.FromFiles(submission.Files), Program: wire.FromProgram(program),
		}}, nil
	})
}

func (s *service) GetSummary(ctx context.Context, request *v1.GetSummaryRequest) (*v1.GetSummaryResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.GetSummaryResponse, error) {
		id, err := s.parseID(ctx, request.GetId())
		if err != nil {
			return nil, err
		}
		summary, err := s.controller.Summary(ctx, id)
		if err != nil {
			return nil, err
		}
		return wire.FromSummary(summary), nil
	})
}

func (s *service) ListJobs(ctx context.Context, request *v1.ListJobsRequest, stream *connect.ServerStream[v1.ListJobsResponse]) error {
	return list(ctx, s, request.GetSelector(), wire.FromViewInto, func(page []*v1.Job) error { return stream.Send(&v1.ListJobsResponse{Jobs: page}) })
}

func (s *service) ListLines(ctx context.Context, request *v1.ListLinesRequest, stream *connect.ServerStream[v1.ListLinesResponse]) error {
	return list(ctx, s, request.GetSelector(), func(_ *v1.Line, view *job.View) *v1.Line { return wire.FromLine(new(view.Line())) },
		func(page []*v1.Line) error { return stream.Send(&v1.ListLinesResponse{Lines: page}) })
}

// list sends small pages, so that the client reads one while the next is made.
func list[T any](ctx context.Context, s *service, which *v1.Selector, convert func(spent T, view *job.View) T, send func([]T) error) error {
	const pageSize = 500
	return s.asCaller(ctx, func(caller controller.Caller) error {
		selector, err := s.toSelector(ctx, which)
		if err != nil {
			return err
		}
		page := make([]T, 0, pageSize)
		if err := s.controller.Jobs(ctx, caller, selector, func(view *job.View) error {
			page = append(page, convert(page[:pageSize][len(page)], view))
			if len(page) < pageSize {
				return nil
			}
			full := page
			page = page[:0]
			return send(full)
		}); err != nil || len(page) == 0 {
			return err
		}
		return send(page)
	})
}

func (s *service) WaitJobs(ctx context.Context, request *v1.WaitJobsRequest, stream *connect.ServerStream[v1.WaitJobsResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) error {
		ids, err := wire.ToIDs(request.GetIds()...)
		if err != nil {
			return controller.Invalid(err)
		}
		if err := s.resolveAll(ctx, ids); err != nil {
			return err
		}
		return s.controller.Wait(ctx, caller, ids, func(ended *job.View) error {
			if ended == nil {
				return stream.Send(&v1.WaitJobsResponse{})
			}
			return stream.Send(&v1.WaitJobsResponse{Job: wire.FromView(ended)})
		})
	})
}

func (s *service) ControlJobs(ctx context.Context, request *v1.ControlJobsRequest) (*v1.ControlJobsResponse, error) {
	response := &v1.ControlJobsResponse{}
	return response, s.asCaller(ctx, func(caller controller.Caller) error {
		selector, err := s.toSelector(ctx, request.GetSelector())
		if err != nil {
			return err
		}
		if caller.Barred != nil {
			return connect.NewError(connect.CodePermissionDenied, caller.Barred)
		}
		values, err := s.toRequest(ctx, request.GetValues())
		if err != nil {
			return err
		}
		outcomes, err := s.controller.Control(ctx, controller.Act{
			Caller: caller, Selector: selector, Action: job.Action(request.GetAction()), Signal: job.Signal(request.GetSignal()),
			Edit: &job.Edit{Fields: job.Texts[job.Field](request.GetFields()), Values: values, Frames: wire.ToRanges(request.GetFrames())},
		})
		response.Outcomes = wire.Each(outcomes, wire.FromOutcome)
		return err
	})
}

func (s *service) Explain(ctx context.Context, request *v1.ExplainRequest) (*v1.ExplainResponse, error) {
	var explanation job.Explanation
	err := s.asCaller(ctx, func(caller controller.Caller) (err error) {
		if request.GetRequest() != nil {
			asked, err := s.toRequest(ctx, request.GetRequest())
			if err == nil {
				explanation, err = s.controller.DryRun(ctx, caller, asked)
			}
			return err
		}
		id, err := s.parseID(ctx, request.GetId())
		if err == nil {
			explanation, err = s.controller.Why(ctx, caller, id)
		}
		return err
	})
	return wire.FromExplanation(&explanation), err
}

func (s *service) ListEvents(ctx context.Context, request *v1.ListEventsRequest, stream *connect.ServerStream[v1.ListEventsResponse]) error {
	return s.asCaller(ctx, func(caller controller.Caller) (err error) {
		query := controller.EventQuery{After: job.Sequence(request.GetAfter()), Last: request.Last, Follow: request.GetFollow()}
		query.Node = inventory.NodeName(request.GetNode())
		if request.GetMine() {
			query.Owner = &caller.UID
		}
		if request.GetJob() != "" {
			if query.Job, err = s.parseID(ctx, request.GetJob()); err != nil {
				return err
			}
		}
		return s.controller.Events(ctx, query, func(page []job.Notice, after job.Sequence) error {
			return stream.Send(&v1.ListEventsResponse{Events: wire.Each(page, wire.FromNotice), After: int64(after)})
		})
	})
}

func (s *service) ListNodes(ctx context.Context, _ *v1.ListNodesRequest) (*v1.ListNodesResponse, error) {
	response := &v1.ListNodesResponse{}
	return response, s.asCaller(ctx, func(controller.Caller) error {
		response.Nodes = wire.Each(s.controller.Nodes(), wire.FromNodeView)
		return nil
	})
}

func (s *service) GetOverview(ctx context.Context, _ *v1.GetOverviewRequest) (*v1.GetOverviewResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.GetOverviewResponse, error) {
		return wire.FromOverview(s.controller.Overview(caller)), nil
	})
}

func (s *service) Drain(ctx context.Context, request *v1.DrainRequest) (*v1.DrainResponse, error) {
	response := &v1.DrainResponse{}
	return response, s.asCaller(ctx, func(caller controller.Caller) error {
		target, err := link.ParseTarget(request.GetTarget())
		if err != nil {
			return controller.Invalid(err)
		}
		left, err := s.controller.Drain(caller, target, request.GetReason(), request.GetEvict())
		response.Jobs = wire.Each(left, wire.FromID)
		return err
	})
}

func (s *service) Resume(ctx context.Context, request *v1.ResumeRequest) (*v1.ResumeResponse, error) {
	return &v1.ResumeResponse{}, s.asCaller(ctx, func(caller controller.Caller) error {
		target, err := link.ParseTarget(request.GetTarget())
		if err != nil {
			return controller.Invalid(err)
		}
		return s.controller.Resume(caller, target)
	})
}

func (s *service) GetReport(ctx context.Context, request *v1.GetReportRequest) (*v1.GetReportResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.GetReportResponse, error) {
		report, err := s.controller.Report(ctx, wire.ToQuery(request))
		if err != nil {
			return nil, err
		}
		return wire.FromReport(report), nil
	})
}
