package controller

import (
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

const (
	// Fair share takes a look at every job. Past longQueue, queries share one, which is renewed after sharesLife.
	longQueue  = 2000
	sharesLife = 5 * time.Second
)

// sharesCache is safe for concurrent use.
type sharesCache struct {
	mutex  sync.Mutex
	shares rank.Shares
	rules  *policy.Policy
	at     time.Time
}

// outlook is what it takes to say why jobs wait, and in which order.
type outlook struct {
	ranker *rank.Ranker
	// live lists the view's jobs when it is first called.
	live      func() []*job.Job
	membersOf func(array *job.Job) []*job.Job
	runs      *forecast.History
	now       time.Time
}

func (c *Controller) outlookOf(view *state.View, now time.Time) *outlook {
	o := &outlook{ranker: rank.New(rank.Past{Runs: view.Runs}, nil, view.Rules, now), live: sync.OnceValue(view.Jobs), membersOf: view.LiveMembers, runs: view.Runs, now: now}
	o.ranker.Shares = c.shares.get(view, now)
	return o
}

// addTo gives a job's view its priority and forecast, and why it waits.
func (o *outlook) addTo(view *job.View, j *job.Job, explain func(*job.Job) plan.Wait) {
	view.Priority = o.ranker.Terms(j).Total()
	o.addWait(view, j, explain)
}

// addWait is addTo without the priority.
func (o *outlook) addWait(view *job.View, j *job.Job, explain func(*job.Job) plan.Wait) {
	view.Forecast = forecastOf(o.runs, j, o.now).Length
	if j.State != job.Queued {
		return
	}
	if j.Members != nil && len(j.Members.Unstarted) == 0 { // Those that wait have all run before, so the first speaks for them.
		members := o.membersOf(j)
		if i := slices.IndexFunc(members, func(m *job.Job) bool { return m.State == job.Queued }); i >= 0 {
			j = members[i]
		}
	}
	if len(j.Awaits) > 0 && len(j.Request.After) > 1 {
		j = j.WithAllAwaits(o.live())
	}
	wait := explain(j)
	view.Reason, view.ExpectedStart, view.StartIsForecast = wait.Reason, wait.ExpectedStart, wait.IsForecast
	if !wait.ExpectedStart.IsZero() && wait.ExpectedStart.Before(o.now) {
		view.ExpectedStart = o.now
	}
}

// forecastOf gives none for a job that has ended, or is about to.
func forecastOf(runs *forecast.History, j *job.Job, now time.Time) forecast.Forecast {
	if j.State.Ended() || j.State == job.Stopping {
		return forecast.Forecast{}
	}
	return runs.Of(j, now)
}

func sharesOf(view *state.View, now time.Time) rank.Shares {
	return rank.New(view.Past(), view.Jobs(), view.Rules, now).Shares
}

func (s *sharesCache) get(view *state.View, now time.Time) rank.Shares {
	if view.JobCount() <= longQueue {
		return sharesOf(view, now)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch age := now.Sub(s.at); {
	case view.Rules != s.rules || age > 2*sharesLife:
		s.shares, s.rules, s.at = sharesOf(view, now), view.Rules, now
	case age > sharesLife: // No query waits for the next.
		s.at = now
		go func() { s.renew(sharesOf(view, now), now) }()
	}
	return s.shares
}

func (s *sharesCache) renew(shares rank.Shares, at time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.at.Equal(at) {
		s.shares = shares
	}
}
