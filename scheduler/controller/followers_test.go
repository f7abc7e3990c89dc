package controller

import (
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestOnlyAWaitingJobWithNoClientBetweenTwoLooksIsAbandoned(t *testing.T) {
	const left, tended, visited, running, batch = 1, 2, 3, 4, 5
	var jobs []*job.Job
	for number := job.Number(left); number <= batch; number++ {
		j := &job.Job{ID: job.ID{Number: number}, State: job.Held}
		j.Request.Interactive = number != batch
		if number == running {
			j.State = job.Running
		}
		jobs = append(jobs, j)
	}
	var clients followers
	clients.add(job.ID{Number: tended}, 1)
	if abandoned := clients.look(jobs); len(abandoned) > 0 {
		t.Errorf("job %s had no time to be found by its client", abandoned[0].ID)
	}
	clients.add(job.ID{Number: visited}, 1)
	clients.add(job.ID{Number: visited}, -1)
	if abandoned := clients.look(jobs); len(abandoned) != 1 || abandoned[0].ID.Number != left {
		t.Errorf("abandoned: %v", abandoned)
	}
}
