package job_test

import (
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestOnlyTheFirstHourOfAnOwnersHoldCountsAsAge(t *testing.T) {
	const owner, operator = 1000, 0
	start := time.Unix(1_700_000_000, 0)
	for _, c := range []struct {
		by        job.UID
		held, age time.Duration
	}{{owner, time.Minute, 2*time.Hour + time.Minute}, {owner, job.Day, 3 * time.Hour}, {operator, job.Day, 26 * time.Hour}} {
		j := &job.Job{ID: job.ID{Number: 1}, State: job.Queued, SubmittedAt: start, Submission: job.Submission{Owner: job.User{UID: owner}}}
		at := start.Add(2 * time.Hour)
		held, err := job.Apply(j, &job.Event{Notice: job.Notice{Kind: job.EventHeld, At: at, By: job.User{UID: c.by}}})
		if err != nil {
			t.Fatal(err)
		}
		released, err := job.Apply(held, &job.Event{Notice: job.Notice{Kind: job.EventReleased, At: at.Add(c.held)}})
		if err != nil {
			t.Fatal(err)
		}
		if age := at.Add(c.held).Sub(released.QueuePosition().Since); age != c.age {
			t.Errorf("held for %s by uid %d: age %s, want %s", c.held, c.by, age, c.age)
		}
	}
}
