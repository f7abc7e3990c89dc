package controller

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/controller/feed"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// audience runs a feed for as long as anyone watches. It is safe for concurrent use.
type audience struct {
	mutex    sync.Mutex
	watchers int
	feed     *feed.Feed
	stop     context.CancelFunc
	// told is the state that the feed was last told of. Only the controller's loop uses it.
	told *state.View
}

func (a *audience) join(source feed.Source) *feed.Feed {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.watchers++; a.feed == nil {
		ctx, stop := context.WithCancel(context.Background())
		a.feed, a.stop = feed.New(source), stop
		go a.feed.Run(ctx)
	}
	return a.feed
}

func (a *audience) leave() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.watchers--; a.watchers == 0 {
		a.stop()
		a.feed = nil
	}
}

// announce takes a batch with the state that it has left.
func (a *audience) announce(batch *Batch, published *state.View) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	before := a.told
	if a.told = published; a.feed == nil {
		return
	}
	before = cmp.Or(before, published)
	news := feed.News{
		Jobs: batch.Jobs, Events: batch.Events,
		Replanned: published.Plan != before.Plan, Reordered: published.Rules != before.Rules || len(batch.Changes) > 0,
	}
	if len(news.Events) > 0 || news.Replanned || news.Reordered {
		a.feed.Tell(news)
	}
}

// Watch passes on a snapshot of the queue and the cluster, and then their changes.
func (c *Controller) Watch(ctx context.Context, caller Caller, send func(*link.Changes) error) error {
	shared := c.audience.join(&feedSource{Controller: c})
	defer c.audience.leave()
	return shared.Watch(ctx, func(changes *link.Changes) error {
		if changes.BeginsSnapshot {
			changes.Overview = new(*changes.Overview)
			changes.Overview.Caller, changes.Overview.Operator = caller.User, caller.Operator
		}
		return send(changes)
	})
}

// anyone owns no job, so what this caller may see can be sent to all.
var anyone = Caller{User: job.User{UID: math.MaxUint32}}

// feedSource implements feed.Source.
type feedSource struct {
	*Controller
	plan    *plan.Plan
	outlook *outlook
	view    job.View
}

func (s *feedSource) Jobs() []*job.Job { return s.read().Jobs() }

func (s *feedSource) Events(ctx context.Context, count int) (events []job.Notice) {
	after, err := s.core.Store.SequenceBefore(ctx, job.EventFilter{}, count)
	if err == nil {
		events, err = s.core.Store.Events(ctx, job.EventFilter{}, after, count)
	}
	if err != nil && ctx.Err() == nil { // The queue can be watched without them.
		s.core.Log.Warn("cannot read the latest events", zap.Error(err))
	}
	return events
}

func (s *feedSource) TakePlan() *link.Overview {
	published := s.read()
	s.plan, s.outlook = published.Plan, s.outlookOf(published.View, time.Now().Truncate(time.Second))
	overview := s.Overview(anyone)
	overview.Caller = job.User{}
	return overview
}

func (s *feedSource) Ranker() *rank.Ranker { return s.outlookOf(s.read().View, time.Now()).ranker }

// Line rounds what each pass moves a little, so that a row is not sent again for that.
func (s *feedSource) Line(j *job.Job) job.Line {
	setView(&s.view, anyone, j)
	s.outlook.addWait(&s.view, j, s.plan.ListedWait)
	line := s.view.Line()
	line.ExpectedStart, line.Forecast = line.ExpectedStart.Round(time.Second), line.Forecast.Round(time.Second)
	return line
}
