package simulation

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range []struct {
		name    string
		breaks  invariant
		planted plantedBug
	}{
		{"the launcher takes every job to the first GPU", notOverbooked, inLauncher(func(l shim.Launcher) shim.Launcher { return firstGPULauncher{l} })},
		{"the store forgets the newest job at a restart", noneLost, plantedBug{store: func(s controller.Store) controller.Store { return forgetfulStore{s} }}},
		{"the launcher runs an attempt again once it is forgotten", startedOnce, inLauncher(func(l shim.Launcher) shim.Launcher {
			return &relauncher{Launcher: l}
		})},
		{"the launcher starts without waiting for the other nodes", allOrNone, inLauncher(func(l shim.Launcher) shim.Launcher { return noBarrierLauncher{l} })},
		{"the store does not know a repeated reading", countedOnce, inCommit(func(batch *controller.Batch) {
			for i, readings := range batch.Readings {
				batch.Readings[i].Spool += link.SpoolID(fmt.Sprint(len(readings.List)))
			}
		})},
		{"the store drops readings that come with an event", countedOnce, inCommit(func(batch *controller.Batch) {
			if len(batch.Events) > 0 {
				batch.Readings = nil
			}
		})},
		{"the store does not write that a job is stopping", storedIsLive, inCommit(func(batch *controller.Batch) {
			batch.Jobs = slices.DeleteFunc(batch.Jobs, func(j *job.Job) bool { return j.State == job.Stopping })
		})},
		{"the launcher makes a lease last too long", keptWhileRuns, inLauncher(func(l shim.Launcher) shim.Launcher { return longLeaseLauncher{l} })},
		{"the start of a third attempt is never sent", allEnd, plantedBug{order: func(order *link.Order) bool {
			return order.Start == nil || order.Start.Attempt.Number < 3
		}}},
	} {
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			for s := seed(1); s <= 2000; s++ {
				if found := newWorld(s, bug.planted, nil).run(); found != nil && found.broken == bug.breaks {
					t.Logf("seed %d: %.200s", s, found.text)
					return
				}
			}
			t.Errorf("no seed breaks %q", bug.breaks)
		})
	}
}

func inLauncher(wrap func(shim.Launcher) shim.Launcher) plantedBug { return plantedBug{launcher: wrap} }

func inCommit(alter func(*controller.Batch)) plantedBug {
	return plantedBug{store: func(s controller.Store) controller.Store { return alteringStore{s, alter} }}
}

type alteringStore struct {
	controller.Store
	alter func(*controller.Batch)
}

func (s alteringStore) Commit(ctx context.Context, batch *controller.Batch) error {
	altered := *batch
	altered.Jobs, altered.Readings = slices.Clone(batch.Jobs), slices.Clone(batch.Readings)
	s.alter(&altered)
	return s.Store.Commit(ctx, &altered)
}

type forgetfulStore struct{ controller.Store }

func (s forgetfulStore) TakeOver(ctx context.Context, now time.Time) (*controller.Saved, error) {
	saved, err := s.Store.TakeOver(ctx, now)
	saved.Jobs = saved.Jobs[:max(len(saved.Jobs)-1, 0)]
	return saved, err
}

type firstGPULauncher struct{ shim.Launcher }

func (l firstGPULauncher) Launch(start *link.Start) {
	moved := reread(start)
	if devices := moved.Part().Devices; len(devices) == 1 {
		devices[0].GPU = devices[0].GPU[:len(devices[0].GPU)-1] + "0"
	}
	l.Launcher.Launch(moved)
}

type relauncher struct {
	shim.Launcher
	last *link.Start
}

func (l *relauncher) Launch(start *link.Start) {
	l.last = start
	l.Launcher.Launch(start)
}

func (l *relauncher) Forget(id job.AttemptID) {
	l.Launcher.Forget(id)
	if l.last != nil && l.last.Attempt == id {
		l.Launcher.Launch(l.last)
	}
}

type noBarrierLauncher struct{ shim.Launcher }

func (l noBarrierLauncher) Launch(start *link.Start) {
	l.Launcher.Launch(start)
	l.Go(start.Attempt, job.Rendezvous{})
}

type longLeaseLauncher struct{ shim.Launcher }

func (l longLeaseLauncher) Renew(id job.AttemptID, until link.Uptime) {
	l.Launcher.Renew(id, until.Add(jobLease))
}
