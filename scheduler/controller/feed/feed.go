package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

const (
	// interval is the least time between two messages, and heartbeat the most.
	interval, heartbeat = 80 * time.Millisecond, 3 * time.Second
	// Work that grows with the cluster or the queue is followed by a rest of so many times its length.
	planRest, rankRest = 40, 100
	// A new plan renews the reasons of so many jobs at the head of the queue, and of as many again further down, in turn.
	renewedRows = 500
)

// Source is the controller, as a feed needs it. Only the feed's own goroutine calls it.
type Source interface {
	// Jobs gives the live jobs and arrays, and Events the latest that are stored.
	Jobs() []*job.Job
	Events(ctx context.Context, count int) []job.Notice
	// Line gives a job's row by the plan that TakePlan took last.
	Line(j *job.Job) job.Line
	// TakePlan takes the latest plan, and gives the cluster under it.
	TakePlan() *link.Overview
	Ranker() *rank.Ranker
}

// News is what a commit has changed.
type News struct {
	Jobs   []*job.Job
	Events []*job.Event
	// Replanned means that there is a new plan, and Reordered that the rules of the order have changed.
	Replanned, Reordered bool
}

// inbox is the news that has yet to be sent.
type inbox struct {
	jobs                 map[job.Number]*job.Job
	events               []job.Notice
	replanned, reordered bool
}

// Feed is safe for concurrent use.
type Feed struct {
	source Source
	wake   chan struct{}

	inboxMutex sync.Mutex
	inbox      inbox

	// mutex is held to change the table or the log, and by any other goroutine than Run's to read them.
	mutex sync.Mutex
	table table
	log   changeLog

	plan, ranking chore
	// unsettled are the jobs whose rows are newer than the plan that explains them.
	unsettled map[job.Number]bool
	// turn is where in the queue the renewal of reasons goes on.
	turn int
}

// chore is work that is put off while it rests.
type chore struct {
	owed bool
	// notBefore ends its rest. It is owed again at latest, since time alone changes priorities and readings.
	notBefore, latest time.Time
}

func (c *chore) due(now time.Time) bool {
	return !now.Before(c.notBefore) && (c.owed || !now.Before(c.latest))
}

func (c *chore) done(began time.Time, restPerCost int) {
	*c = chore{notBefore: time.Now().Add(time.Duration(restPerCost) * time.Since(began)), latest: began.Add(heartbeat)}
}

// New gives a feed that must be told of each commit from now on, and be run.
func New(source Source) *Feed {
	return &Feed{
		source: source, wake: make(chan struct{}, 1), inbox: inbox{jobs: map[job.Number]*job.Job{}}, unsettled: map[job.Number]bool{},
		table: table{entries: map[job.Number]*entry{}}, log: changeLog{grew: make(chan struct{})},
	}
}

// Tell never waits for the feed's work.
func (f *Feed) Tell(news News) {
	f.inboxMutex.Lock()
	defer f.inboxMutex.Unlock()
	for _, j := range news.Jobs {
		if !j.ID.Member {
			f.inbox.jobs[j.ID.Number] = j
		}
	}
	for _, event := range lastOf(news.Events, recentEvents) {
		f.inbox.events = append(lastOf(f.inbox.events, recentEvents-1), event.Notice)
	}
	f.inbox.replanned, f.inbox.reordered = f.inbox.replanned || news.Replanned, f.inbox.reordered || news.Reordered
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *Feed) takeInbox() inbox {
	f.inboxMutex.Lock()
	defer f.inboxMutex.Unlock()
	taken := f.inbox
	f.inbox = inbox{jobs: map[job.Number]*job.Job{}}
	return taken
}

// Run serves until ctx ends.
func (f *Feed) Run(ctx context.Context) {
	f.load(ctx)
	for {
		pause := heartbeat
		for _, c := range []*chore{&f.plan, &f.ranking} {
			if c.owed {
				pause = min(pause, time.Until(c.notBefore))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
		case <-time.After(pause):
		}
		next := time.Now().Add(interval)
		f.step()
		time.Sleep(time.Until(next))
	}
}

// load needs no lock for the table, since no snapshot is taken before the first message.
func (f *Feed) load(ctx context.Context) {
	first := &link.Changes{Events: f.source.Events(ctx, recentEvents), Overview: f.source.TakePlan()}
	f.table.ranker = f.source.Ranker()
	for _, j := range f.source.Jobs() {
		if !j.ID.Member {
			f.table.put(j, f.source.Line(j))
		}
	}
	began := time.Now()
	f.table.adopt(f.table.rank(f.table.ranker))
	f.ranking.done(began, rankRest)
	first.Running, first.Waiting = f.table.running, f.table.waiting
	f.inboxMutex.Lock()
	f.inbox.events = slices.DeleteFunc(f.inbox.events, func(told job.Notice) bool { // The store may have had them already.
		return slices.ContainsFunc(first.Events, func(stored job.Notice) bool {
			return stored.Kind == told.Kind && stored.Job == told.Job && stored.At.Equal(told.At)
		})
	})
	f.inboxMutex.Unlock()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.log.append(first)
}

// step sends one message.
func (f *Feed) step() {
	news := f.takeInbox()
	changes, jobs := &link.Changes{Events: news.events}, slices.Collect(maps.Values(news.jobs))
	f.plan.owed = f.plan.owed || news.replanned || len(news.events) > 0
	f.ranking.owed = f.ranking.owed || len(news.jobs) > 0
	if news.reordered {
		f.ranking = chore{owed: true}
	}
	began := time.Now()
	renews := f.plan.due(began)
	if renews {
		changes.Overview = f.source.TakePlan()
		for _, e := range f.rowsToRenew() {
			if e != nil && e.Line != nil && news.jobs[e.ID.Number] == nil {
				jobs = append(jobs, e.job)
			}
		}
	}
	for number := range news.jobs {
		if len(f.unsettled) < renewedRows {
			f.unsettled[number] = true
		}
	}
	lines := make([]job.Line, len(jobs))
	for i, j := range jobs {
		lines[i] = f.source.Line(j)
	}
	if renews {
		f.plan.done(began, planRest)
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	for i, j := range jobs {
		if row, changed := f.table.put(j, lines[i]); changed {
			changes.Rows = append(changes.Rows, row)
		}
	}
	if began := time.Now(); f.ranking.due(began) {
		changes.Order = f.table.adopt(f.table.rank(f.source.Ranker()))
		f.ranking.done(began, rankRest)
	}
	changes.Running, changes.Waiting = f.table.running, f.table.waiting
	f.log.append(changes)
}

// rowsToRenew may give a row twice, and may give nil.
func (f *Feed) rowsToRenew() []*entry {
	t := &f.table
	from := func(rows []*entry, first int) []*entry {
		return rows[min(first, len(rows)):min(first+renewedRows, len(rows))]
	}
	if f.turn += renewedRows; f.turn >= max(len(t.ranked), len(t.placed)) {
		f.turn = renewedRows
	}
	rows := slices.Concat(from(t.placed, 0), from(t.placed, f.turn), from(t.ranked, f.turn))
	for i, waiting := 0, 0; i < len(t.ranked) && waiting < renewedRows; i++ {
		if e := t.ranked[i]; e.Line != nil && e.State.Waiting() {
			rows, waiting = append(rows, e), waiting+1
		}
	}
	for number := range f.unsettled {
		rows = append(rows, t.entries[number])
	}
	clear(f.unsettled)
	return rows
}
