package controller

import (
	"sync"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// watchers wakes the queries that wait for a change. It is safe for concurrent use.
type watchers struct {
	mutex sync.Mutex
	// channels has one to close at a job's next event. The zero ID stands for any event.
	channels map[job.ID]chan struct{}
}

// announce takes a batch whose state has been published.
func (w *watchers) announce(batch Batch) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, event := range batch.Events {
		for _, id := range []job.ID{event.Job, event.Job.Array(), {}} {
			if changed := w.channels[id]; changed != nil {
				close(changed)
				delete(w.channels, id)
			}
		}
	}
}

func (w *watchers) channelOf(id job.ID) <-chan struct{} {
	if w.channels[id] == nil {
		w.channels[id] = make(chan struct{})
	}
	return w.channels[id]
}

func (w *watchers) watchAny() <-chan struct{} {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.channelOf(job.ID{})
}

// watchJob reads the state, and gives a channel that is closed once a job may differ from that. It reads under the
// mutex, so no announcement can come between the two.
func (w *watchers) watchJob(read func() *reader, id job.ID) (*reader, <-chan struct{}) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	published := read()
	switch {
	case published.Live(id) != nil:
		return published, w.channelOf(id)
	case published.Unfinished(id): // A member with no record changes with its array.
		return published, w.channelOf(id.Array())
	default: // The store may be a commit ahead, and have the job live again.
		return published, w.channelOf(job.ID{})
	}
}
