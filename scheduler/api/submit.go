package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Submission is a job to submit.
type Submission struct {
	// Key is made up if it is empty.
	Key job.Key
	// KeyTerms are what must be alike in a repeat, beside the request, the files and the command.
	KeyTerms []job.Raw
	Request  job.Request
	Files    job.Files
	Program  job.Program
	Hold     bool
}

func (s *Submission) message() *v1.SubmitRequest {
	request := &v1.SubmitRequest{
		Key: string(s.Key), Request: wire.FromRequest(&s.Request), Files: wire.FromFiles(s.Files),
		Program: wire.FromProgram(&s.Program), Hold: s.Hold, KeyTerms: job.Texts[[]byte](s.KeyTerms),
	}
	if request.Key == "" {
		// Keys that rise go to the end of their index, so a burst writes few pages.
		request.Key = strconv.FormatInt(time.Now().UnixMilli(), 36) + rand.Text()[:20]
	}
	return request
}

// Submit returns once the job is on the controller's disk. If the answer is lost, it asks again
// with the same key, which makes no second job.
func (c *Client) Submit(ctx context.Context, s *Submission) (job.ID, error) {
	request := s.message()
	var response *v1.SubmitResponse
	err := c.persist(ctx, submitTimeout, func() (err error) {
		response, err = c.rpc.Submit(ctx, request)
		return err
	})
	if errors.Is(err, ErrUnreachable) && !errors.Is(err, errNotListening) {
		err = fmt.Errorf("%w; the job may have been stored, so submit it again with --key %s", err, request.Key)
	}
	if c.OnNotes != nil {
		c.OnNotes(response.GetNotes())
	}
	return wire.ToID(response.GetId()), err
}

// Submitted gives what would make one of the caller's own jobs again.
func (c *Client) Submitted(ctx context.Context, id job.ID) (*Submission, error) {
	response, err := c.rpc.GetSubmission(ctx, &v1.GetSubmissionRequest{Id: id.String()})
	s := response.GetSubmission()
	return &Submission{Request: wire.ToRequest(s.GetRequest()), Files: wire.ToFiles(s.GetFiles()), Program: wire.ToProgram(s.GetProgram())}, plain(err)
}

// Receipt has a job's id, or why it was refused.
type Receipt struct {
	ID      job.ID
	Refusal string
}

// SubmitJobs is Submit for up to 1,000 jobs, at a fraction of the cost.
// If it fails it fills in their keys, so that sending them again makes no job twice.
func (c *Client) SubmitJobs(ctx context.Context, jobs []*Submission) ([]Receipt, error) {
	request := &v1.SubmitJobsRequest{Jobs: wire.Each(jobs, (*Submission).message)}
	var response *v1.SubmitJobsResponse
	err := c.persist(ctx, submitTimeout, func() (err error) {
		response, err = c.rpc.SubmitJobs(ctx, request)
		return err
	})
	if err != nil {
		for i, one := range request.GetJobs() {
			jobs[i].Key = job.Key(one.GetKey())
		}
	}
	return wire.Each(response.GetReceipts(), func(r *v1.Receipt) Receipt { return Receipt{wire.ToID(r.GetId()), r.GetRefusal()} }), err
}
