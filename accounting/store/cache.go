package store

import (
	"context"
	"slices"
	"sync"

	"github.com/tessel-scheduler/tessel/accounting/report"
)

const (
	dropSums   = "DELETE FROM sums WHERE ended > ? AND began < ?"
	upsertSums = `INSERT INTO sums VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (ended, began) DO UPDATE SET names = excluded.names, entries = excluded.entries, pieces = excluded.pieces`
)

// pendingSums tracks the periods that reports are summing. A write does not wait for them: it marks those that it changes as stale.
type pendingSums struct {
	mutex sync.Mutex
	list  []*pendingSum
}

type pendingSum struct {
	period report.Period
	stale  bool
}

// invalidate is called before a write that changes some periods, and done after the write. In between, no sum begins or is cached.
func (d *pendingSums) invalidate(changed ...report.Period) (done func()) {
	d.mutex.Lock()
	for _, one := range d.list {
		one.stale = one.stale || slices.ContainsFunc(changed, one.period.Overlaps)
	}
	return d.mutex.Unlock
}

// Cached gives the sums of a past period. If they are not in the cache, it computes and stores them.
func (s *Store) Cached(ctx context.Context, period report.Period, withPieces bool, sum func() (*report.Packed, error)) (packed *report.Packed, err error) {
	query := "SELECT names, entries FROM sums WHERE ended = ? AND began = ?"
	if withPieces {
		query = "SELECT names, pieces FROM sums WHERE ended = ? AND began = ?"
	}
	err = s.each(ctx, func(rows scanner) error {
		packed = &report.Packed{}
		if withPieces {
			return rows.Scan(&packed.Names, &packed.Pieces)
		}
		return rows.Scan(&packed.Names, &packed.Entries)
	}, query, int64(period.To), int64(period.From))
	if err != nil {
		return nil, err
	}
	if packed != nil {
		return packed, nil
	}
	// Another leader's writes cannot mark this sum as stale, so it is stored only if the epoch has not changed meanwhile.
	own, epoch := &pendingSum{period: period}, s.ownEpoch()
	s.pendingSums.mutex.Lock()
	s.pendingSums.list = append(s.pendingSums.list, own)
	s.pendingSums.mutex.Unlock()

	packed, err = sum()

	s.pendingSums.mutex.Lock()
	defer s.pendingSums.mutex.Unlock()
	s.pendingSums.list = slices.DeleteFunc(s.pendingSums.list, func(one *pendingSum) bool { return one == own })
	if err != nil {
		return nil, err
	}
	if !own.stale {
		// A write that is cancelled halfway deposes the controller, so a user who interrupts a report must not cancel this write.
		err = s.write(context.WithoutCancel(ctx), transaction{epoch: epoch, statements: []statement{
			{upsertSums, []any{int64(period.To), int64(period.From), packed.Names, packed.Entries, packed.Pieces}},
		}})
	}
	return packed, err
}

// CachedPeriods gives the days and hours that have sums.
func (s *Store) CachedPeriods(ctx context.Context) (map[report.Period]bool, error) {
	cached := map[report.Period]bool{}
	return cached, s.each(ctx, func(rows scanner) error {
		var period report.Period
		err := rows.Scan(&period.From, &period.To)
		cached[period] = true
		return err
	}, "SELECT began, ended FROM sums")
}
