package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
)

// A call may rightly wait for days, as for a job's end. So one that is slow is not given up by its own time, but when
// the controller also fails to answer a question that takes it no work.

const (
	// probeAfter is when a call is slow, and when a probe is. The next probe follows after probeEvery.
	probeAfter, probeEvery = 2 * time.Second, 5 * time.Second
	silenceTimeout         = 20 * time.Second
)

// ErrSilent means that a controller took the connection, and then answered nothing.
var ErrSilent = errors.Join(ErrUnreachable, errors.New("silent"))

var errSilence = fault{
	"the controller runs, but does not answer; it may be paused, or wait for its disk or database, so ask an operator to look at it or restart it", ErrSilent,
}

// The kernel would go on sending a request for a quarter of an hour, after the network has failed beneath it.
var errLinkFailed = fault{"this machine lost its link to the controller before the answer came; `tessel doctor` tries the link", ErrUnreachable}

// watchful is a transport that ends the calls to a controller that is silent.
type watchful struct {
	http.RoundTripper
	probe func(context.Context) error
	tell  func()
}

func newWatchful(c *Client) *watchful {
	probes := NewTransport(false, c.endpoint.dial)
	probes.DisableKeepAlives = true // Thousands of clients may be waiting.
	return &watchful{
		RoundTripper: NewTransport(false, c.endpoint.dial),
		probe: func(ctx context.Context) error {
			rpc := tesselv1connect.NewSchedulerServiceClient(&http.Client{Transport: probes}, baseURL, clientOptions())
			_, err := rpc.ListQueues(ctx, &v1.ListQueuesRequest{})
			return plain(err)
		},
		tell: sync.OnceFunc(func() {
			if c.OnSilence != nil {
				c.OnSilence()
			}
		}),
	}
}

func (w *watchful) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	slow := time.AfterFunc(probeAfter, func() { w.watch(ctx, request, cancel) })
	done := func() {
		slow.Stop()
		cancel(nil)
	}
	response, err := w.RoundTripper.RoundTrip(request.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	response.Body = closing{response.Body, done}
	return response, nil
}

func (w *watchful) watch(ctx context.Context, request *http.Request, giveUp context.CancelCauseFunc) {
	for ctx.Err() == nil {
		slow, silent := time.AfterFunc(probeAfter, w.tell), time.AfterFunc(silenceTimeout, func() { giveUp(errSilence) })
		// Any other error is an answer. Ending the call that attends an interactive job would end that job.
		if err := w.probe(ctx); errors.Is(err, ErrNoLink) && request.URL.Path != tesselv1connect.SchedulerServiceTendJobProcedure {
			giveUp(errLinkFailed)
		}
		slow.Stop()
		silent.Stop()
		select {
		case <-ctx.Done():
		case <-time.After(probeEvery):
		}
	}
}

// closing is a body that does one more thing when it is closed.
type closing struct {
	io.ReadCloser
	then func()
}

func (c closing) Close() error {
	defer c.then()
	return c.ReadCloser.Close()
}
