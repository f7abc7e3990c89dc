package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// TakeOver loads what is live, and begins a new epoch. On PostgreSQL it needs the lease.
func (s *Store) TakeOver(ctx context.Context, now time.Time) (*controller.Saved, error) {
	defer s.pendingSums.invalidate()() // Holding the lock keeps this Store's own writes from coming between the reads.
	// Reading comes first, so that a database which turns out to be damaged is not written to.
	saved, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	// Counting from the clock keeps the epoch rising even if an old copy of the database is put back.
	next := max(int64(saved.Epoch)+1, now.UnixMilli())
	if err := s.write(ctx, transaction{epoch: saved.Epoch, statements: []statement{{"UPDATE controller SET epoch = ?", []any{next}}}, purpose: urgent}); err != nil {
		return nil, err
	}
	s.epoch.Store(next)
	s.keys.reset()
	saved.Epoch = link.Epoch(next)
	return saved, nil
}

func (s *Store) load(ctx context.Context) (saved *controller.Saved, err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	err = s.each(ctx, func(rows scanner) error {
		saved = &controller.Saved{}
		return rows.Scan(&saved.Epoch, &saved.LastNumber)
	}, "SELECT epoch, last FROM controller, ("+lastNumber+") AS numbers")
	if err == nil && saved == nil {
		err = s.damaged(errors.New("the table controller has lost its one row"))
	}
	if err == nil {
		saved.Jobs, err = s.liveJobs(ctx)
	}
	if err == nil {
		saved.Nodes, err = records[link.Node](ctx, s, "SELECT record FROM nodes ORDER BY name")
	}
	if err == nil {
		saved.Site, err = s.Site(ctx)
	}
	if err == nil {
		saved.Uses, err = s.uses(ctx)
	}
	if err == nil {
		saved.Spent, err = s.spending(ctx)
	}
	if err == nil {
		saved.Runs, err = records[forecast.Record](ctx, s, "SELECT record FROM run_times ORDER BY kind")
	}
	return saved, err
}

// liveJobs gives those that have not ended, in the order of their ids.
func (s *Store) liveJobs(ctx context.Context) ([]*job.Job, error) {
	decoder := s.newJobDecoder()
	return decoder.finish(s.each(ctx, func(rows scanner) error {
		var text sql.RawBytes
		err := rows.Scan(&text)
		decoder.add(text)
		return err
	}, "SELECT record FROM jobs WHERE live ORDER BY number, array_index"))
}
