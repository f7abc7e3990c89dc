package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const maxJobsPerCall = 1000

func (s *service) prepare(ctx context.Context, caller controller.Caller, request *v1.SubmitRequest) (*controller.Candidate, error) {
	if caller.Barred != nil {
		return nil, connect.NewError(connect.CodePermissionDenied, caller.Barred)
	}
	caller.Name = cmp.Or(s.directory.DemoOwners[request.GetRequest().GetName()], caller.Name)
	asked, err := s.toRequest(ctx, request.GetRequest())
	if err != nil {
		return nil, err
	}
	return controller.Prepare(caller, job.Submission{
		Key:     job.Key(request.GetKey()),
		Request: asked, Files: wire.ToFiles(request.GetFiles()),
	}, new(wire.ToProgram(request.GetProgram())), request.GetHold(), job.Texts[job.Raw](request.GetKeyTerms())...)
}

func (s *service) Submit(ctx context.Context, request *v1.SubmitRequest) (*v1.SubmitResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.SubmitResponse, error) {
		candidate, err := s.prepare(ctx, caller, request)
		if err != nil {
			return nil, err
		}
		id, err := s.controller.Submit(ctx, candidate)
		return &v1.SubmitResponse{Id: wire.FromID(id), Notes: s.controller.NotesOnSubmission(id)}, err
	})
}

func (s *service) SubmitJobs(ctx context.Context, request *v1.SubmitJobsRequest) (*v1.SubmitJobsResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.SubmitJobsResponse, error) {
		if count := len(request.GetJobs()); count > maxJobsPerCall {
			return nil, controller.Invalid(fmt.Errorf("the call has %d jobs, and the most is %d; send them in parts", count, maxJobsPerCall))
		}
		waits := wire.Each(request.GetJobs(), func(one *v1.SubmitRequest) func() (job.ID, error) {
			candidate, err := s.prepare(ctx, caller, one)
			if err == nil && one.GetRequest().GetNow() {
				err = controller.Invalid(errors.New("a job that must start at once needs a call of its own; send it with Submit"))
			}
			if err != nil {
				return func() (job.ID, error) { return job.ID{}, err }
			}
			return s.controller.BeginSubmit(ctx, candidate)
		})
		response := &v1.SubmitJobsResponse{}
		for i, wait := range waits {
			switch id, err := wait(); {
			case err == nil:
				response.Receipts = append(response.Receipts, &v1.Receipt{Id: wire.FromID(id)})
			case errors.Is(err, controller.ErrInvalid) || errors.Is(err, controller.ErrNotFound) || errors.Is(err, controller.ErrForbidden):
				response.Receipts = append(response.Receipts, &v1.Receipt{Refusal: job.Printable(err.Error())})
			default:
				return nil, fmt.Errorf("some of the jobs may have been stored, so send them all again with the same keys; for job %d of the call: %w", i+1, err)
			}
		}
		return response, nil
	})
}
