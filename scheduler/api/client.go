package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/hindsight"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// How long a call that lost its connection keeps trying. One that never had one fails at once.
const (
	submitTimeout = 30 * time.Second
	watchTimeout  = 10 * time.Minute
)

// Client acts as the user that this process runs as.
type Client struct {
	rpc      tesselv1connect.SchedulerServiceClient
	endpoint Endpoint
	// OnRetry, if set, is called when a lost connection is first tried again.
	OnRetry func()
	// OnSilence, if set, is called when the controller has first not answered for some seconds.
	OnSilence func()
	// OnNotes, if set, is given what the owner of a job that Submit has made should know.
	OnNotes func(notes []string)
}

// NewClient connects when first used.
func NewClient(endpoint Endpoint) *Client {
	c := &Client{endpoint: endpoint}
	c.rpc = tesselv1connect.NewSchedulerServiceClient(&http.Client{Transport: newWatchful(c)}, baseURL, clientOptions())
	return c
}

// persist repeats a call that is safe to repeat until the controller is back.
func (c *Client) persist(ctx context.Context, patience time.Duration, call func() error) error {
	err := plain(call())
	if errors.Is(err, errNotListening) || errors.Is(err, ErrSilent) && patience != watchTimeout {
		return err
	}
	var lostAt time.Time
	for delay := 20 * time.Millisecond; errors.Is(err, ErrUnreachable) && ctx.Err() == nil; delay = min(delay*11/10, time.Second) {
		if !errors.Is(err, errNotListening) {
			if lostAt.IsZero() && c.OnRetry != nil {
				c.OnRetry()
			}
			if lostAt.IsZero() || patience == watchTimeout && !errors.Is(err, ErrSilent) {
				lostAt = time.Now()
			}
		}
		if time.Since(lostAt) > patience {
			return fault{fmt.Sprintf("the controller went away, and was not back within %s", job.FormatDuration(patience)), ErrUnreachable}
		}
		time.Sleep(delay)
		err = plain(call())
	}
	return err
}

// Job gives one job.
func (c *Client) Job(ctx context.Context, id job.ID) (*job.View, error) {
	response, err := c.rpc.GetJob(ctx, &v1.GetJobRequest{Id: id.String()})
	return wire.ToView(response.GetJob()), plain(err)
}

// Summary sums up what a job has used, or an array's members.
func (c *Client) Summary(ctx context.Context, id job.ID) (*hindsight.Summary, error) {
	response, err := c.rpc.GetSummary(ctx, &v1.GetSummaryRequest{Id: id.String()})
	return wire.ToSummary(response), plain(err)
}

// receive passes on each message of a stream.
func receive[T any](stream *connect.ServerStreamForClient[T], err error, each func(*T) error) error {
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		if err := each(stream.Msg()); err != nil {
			return err
		}
	}
	return stream.Err()
}

// Jobs lists ended jobs, then placed ones, then waiting ones in the order of their priority.
func (c *Client) Jobs(ctx context.Context, selector *job.Selector) (jobs []*job.View, err error) {
	err = c.EachJob(ctx, selector, func(j *job.View) error {
		jobs = append(jobs, new(*j))
		return nil
	})
	return jobs, err
}

// EachJob is Jobs for a list that may be too long to keep. Each job is overwritten by the next.
func (c *Client) EachJob(ctx context.Context, selector *job.Selector, each func(*job.View) error) error {
	stream, err := c.rpc.ListJobs(ctx, &v1.ListJobsRequest{Selector: wire.FromSelector(selector)})
	var view job.View
	return plain(receive(stream, err, func(page *v1.ListJobsResponse) error {
		for _, next := range page.GetJobs() {
			wire.SetView(&view, next)
			if err := each(&view); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Lines lists the same jobs as Jobs does, as the rows of a table. Each is overwritten by the next.
func (c *Client) Lines(ctx context.Context, selector *job.Selector, each func(*job.Line)) error {
	stream, err := c.rpc.ListLines(ctx, &v1.ListLinesRequest{Selector: wire.FromSelector(selector)})
	var line job.Line
	return plain(receive(stream, err, func(page *v1.ListLinesResponse) error {
		for _, next := range page.GetLines() {
			line = wire.ToLine(next)
			each(&line)
		}
		return nil
	}))
}

// Wait gives the jobs once all have ended. It outlasts a restart of the controller.
func (c *Client) Wait(ctx context.Context, ids []job.ID) (ended []*job.View, err error) {
	err = c.persist(ctx, watchTimeout, func() error {
		stream, err := c.rpc.WaitJobs(ctx, &v1.WaitJobsRequest{Ids: wire.Each(ids[len(ended):], wire.FromID)})
		return receive(stream, err, func(response *v1.WaitJobsResponse) error {
			if response.GetJob() != nil {
				ended = append(ended, wire.ToView(response.GetJob()))
			}
			return nil
		})
	})
	return ended, err
}

// AwaitStart gives a job once it has started or ended. It outlasts a restart of the controller.
func (c *Client) AwaitStart(ctx context.Context, id job.ID) (j *job.View, err error) {
	errReady := errors.New("the job no longer waits")
	err = c.Events(ctx, EventQuery{Job: id, Follow: true}, func([]job.Notice) (err error) {
		if j, err = c.Job(ctx, id); err == nil && (j.HasRun() || j.State.Ended()) {
			return errReady
		}
		return err
	})
	if errors.Is(err, errReady) {
		return j, nil
	}
	return j, err
}

// Control acts on jobs. The signal is for job.SendSignal alone.
func (c *Client) Control(ctx context.Context, selector *job.Selector, action job.Action, signal job.Signal) ([]job.Outcome, error) {
	response, err := c.rpc.ControlJobs(ctx, &v1.ControlJobsRequest{
		Selector: wire.FromSelector(selector), Action: string(action), Signal: int32(signal),
	})
	return wire.Each(response.GetOutcomes(), wire.ToOutcome), plain(err)
}

// Edit is Control for an edit, or for a requeue with or without one.
func (c *Client) Edit(ctx context.Context, selector *job.Selector, action job.Action, edit *job.Edit) ([]job.Outcome, error) {
	response, err := c.rpc.ControlJobs(ctx, &v1.ControlJobsRequest{
		Selector: wire.FromSelector(selector), Action: string(action), Fields: job.Texts[string](edit.Fields), Values: wire.FromRequest(&edit.Values),
		Frames: wire.FromRanges(edit.Frames),
	})
	return wire.Each(response.GetOutcomes(), wire.ToOutcome), plain(err)
}

// Why says why a job waits.
func (c *Client) Why(ctx context.Context, id job.ID) (job.Explanation, error) {
	response, err := c.rpc.Explain(ctx, &v1.ExplainRequest{Subject: &v1.ExplainRequest_Id{Id: id.String()}})
	return wire.ToExplanation(response), plain(err)
}

// DryRun says where and when a request would start.
func (c *Client) DryRun(ctx context.Context, request *job.Request) (job.Explanation, error) {
	response, err := c.rpc.Explain(ctx, &v1.ExplainRequest{Subject: &v1.ExplainRequest_Request{Request: wire.FromRequest(request)}})
	return wire.ToExplanation(response), plain(err)
}

// OutputQuery picks a job's output.
type OutputQuery struct {
	Job    job.ID
	Stderr bool
	// Node is empty for the first.
	Node inventory.NodeName
	// Follow waits for the job to start, and returns when it has ended.
	Follow bool
	// Tail, if set, skips all but that many lines at the end.
	Tail *int32
	// LastBytes, unless it is 0, does the same for bytes.
	LastBytes int64
	// NotBefore leaves out what is nearer than that to the start of the file.
	NotBefore inventory.Bytes
}

// Output copies a job's output. When following, it outlasts a restart of the controller or the shim.
func (c *Client) Output(ctx context.Context, query OutputQuery, to io.Writer) error {
	request := &v1.ReadOutputRequest{Id: query.Job.String(), Stderr: query.Stderr, Follow: query.Follow, Tail: query.Tail, Offset: -query.LastBytes, Node: string(query.Node)}
	return c.watch(ctx, query.Follow, func() error {
		stream, err := c.rpc.ReadOutput(ctx, request)
		return receive(stream, err, func(chunk *v1.ReadOutputResponse) error {
			if chunk.GetOffset() != request.GetOffset() { // It is another file.
				request.Preceding = nil
			}
			request.Offset, request.Tail = chunk.GetOffset()+int64(len(chunk.GetData())), nil
			request.Preceding = link.Preceding(append(request.Preceding, link.Preceding(chunk.GetData())...))
			skipped := min(max(int64(query.NotBefore)-chunk.GetOffset(), 0), int64(len(chunk.GetData())))
			_, err := to.Write(chunk.GetData()[skipped:])
			return err
		})
	})
}

func (c *Client) watch(ctx context.Context, follow bool, call func() error) error {
	if follow {
		return c.persist(ctx, watchTimeout, call)
	}
	return plain(call())
}

// EventQuery picks events.
type EventQuery struct {
	// Job is zero for the events of all jobs and nodes.
	Job job.ID
	// Node keeps to what happened on one node, and Mine to the caller's own jobs.
	Node inventory.NodeName
	Mine bool
	// Last, if set, begins with only that many of the latest.
	Last *int32
	// Follow goes on with new events, and outlasts a restart of the controller.
	Follow bool
}

// Events passes on events in order, a page at a time.
func (c *Client) Events(ctx context.Context, query EventQuery, each func([]job.Notice) error) error {
	request := &v1.ListEventsRequest{Job: wire.FromID(query.Job), Node: string(query.Node), Mine: query.Mine, Last: query.Last, Follow: query.Follow}
	return c.watch(ctx, query.Follow, func() error {
		stream, err := c.rpc.ListEvents(ctx, request)
		return receive(stream, err, func(page *v1.ListEventsResponse) error {
			request.After, request.Last = page.GetAfter(), nil
			return each(wire.Each(page.GetEvents(), wire.ToNotice))
		})
	})
}

// Nodes lists the nodes by name.
func (c *Client) Nodes(ctx context.Context) ([]link.NodeView, error) {
	response, err := c.rpc.ListNodes(ctx, &v1.ListNodesRequest{})
	return wire.Each(response.GetNodes(), wire.ToNodeView), plain(err)
}

// Overview gives what holds each GPU and is planned to, with the latest readings.
func (c *Client) Overview(ctx context.Context) (*link.Overview, error) {
	response, err := c.rpc.GetOverview(ctx, &v1.GetOverviewRequest{})
	return wire.ToOverview(response), plain(err)
}

// SelfTest has a node try its free GPUs, and passes on each finding as it is made.
func (c *Client) SelfTest(ctx context.Context, node inventory.NodeName, each func(finding.Finding)) error {
	stream, err := c.rpc.SelfTest(ctx, &v1.SelfTestRequest{Node: string(node)})
	return plain(receive(stream, err, func(response *v1.SelfTestResponse) error {
		each(wire.ToFinding(response))
		return nil
	}))
}

// Drain keeps new jobs off a node or a GPU, and gives the jobs that are still there.
func (c *Client) Drain(ctx context.Context, target link.Target, reason string, evict bool) ([]job.ID, error) {
	response, err := c.rpc.Drain(ctx, &v1.DrainRequest{Target: target.String(), Reason: job.Printable(reason), Evict: evict})
	return wire.Each(response.GetJobs(), wire.ToID), plain(err)
}

// Resume undoes a drain, and has the node forget the faults there.
func (c *Client) Resume(ctx context.Context, target link.Target) error {
	_, err := c.rpc.Resume(ctx, &v1.ResumeRequest{Target: target.String()})
	return plain(err)
}

// Report adds up usage.
func (c *Client) Report(ctx context.Context, query *usage.Query) (*usage.Report, error) {
	response, err := c.rpc.GetReport(ctx, wire.FromQuery(query))
	return wire.ToReport(response), plain(err)
}
