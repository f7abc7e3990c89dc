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
		ON CONFLICT (ended, began) DO UPDATE SET names = excluded.names, entries = excluded.entries, uses = excluded.uses`
)

// pendingSums are the periods that are being summed. A write never waits for one: it spoils those that it changes.
type pendingSums struct {
	mutex sync.Mutex
	list  []*pendingSum
}

type pendingSum struct {
	period report.Period
	stale  bool
}

// invalidate comes before a write to some periods, and done after it. No draft begins or is kept in between.
func (d *pendingSums) invalidate(changed ...report.Period) (done func()) {
	d.mutex.Lock()
	for _, one := range d.list {
		one.stale = one.stale || slices.ContainsFunc(changed, one.period.Overlaps)
	}
	return d.mutex.Unlock
}

// Cached gives the sums of a period that is past, after making them if there are none.
func (s *Store) Cached(ctx context.Context, period report.Period, sum func() (*report.Packed, error)) (packed *report.Packed, err error) {
	err = s.each(ctx, func(rows scanner) error {
		packed = &report.Packed{}
		return rows.Scan(&packed.Names, &packed.Entries, &packed.Uses)
	}, "SELECT names, entries, uses FROM sums WHERE ended = ? AND began = ?", int64(period.To), int64(period.From))
	if err != nil {
		return nil, err
	}
	if packed != nil {
		return packed, nil
	}
	// The writes of another leader spoil no draft here, so one is kept only in the epoch in which it began.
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
		// A write that was given up halfway would depose the controller, which no user who stops a report may do.
		err = s.write(context.WithoutCancel(ctx), transaction{epoch: epoch, statements: []statement{
			{upsertSums, []any{int64(period.To), int64(period.From), packed.Names, packed.Entries, packed.Uses}},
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
