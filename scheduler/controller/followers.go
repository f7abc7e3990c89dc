package controller

import (
	"context"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const clientGone = "its client went away"

// followers counts the clients that follow each interactive job.
type followers struct {
	mutex  sync.Mutex
	counts map[job.ID]int
	// missing are the jobs that had none at the last look, and have had none since.
	missing map[job.ID]bool
}

func (t *followers) add(id job.ID, change int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.counts == nil {
		t.counts = map[job.ID]int{}
	}
	t.counts[id] += change
	if t.counts[id] == 0 {
		delete(t.counts, id)
	}
	delete(t.missing, id)
}

// look gives the interactive jobs that wait, and have had no client since the last look.
func (t *followers) look(jobs []*job.Job) (abandoned []*job.Job) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	missing := map[job.ID]bool{}
	for _, j := range jobs {
		if j.Request.Interactive && j.State.Waiting() && t.counts[j.ID] == 0 {
			missing[j.ID] = true
			if t.missing[j.ID] {
				abandoned = append(abandoned, j)
			}
		}
	}
	t.missing = missing
	return abandoned
}

// cancelAbandoned is for clients that left unseen, as while the controller was down. Their jobs would
// otherwise wait on, and take GPUs or preempt others for nobody. A supervisor sees to those that run.
func (c *Controller) cancelAbandoned(ctx context.Context) {
	const lookEvery = 15 * time.Second
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		for _, j := range c.followers.look(c.read().Jobs()) {
			// If it fails, the next look finds the job again.
			_, _ = c.Control(ctx, Act{Caller: Caller{User: j.Owner}, Selector: &job.Selector{IDs: []job.ID{j.ID}}, Action: job.Cancel, Because: clientGone})
		}
	}
}
