package report

import (
	"context"
	"slices"
	"time"
)

// Warm computes and caches the missing sums that reports will ask for. Reports may run at the same time.
func (l *Ledger) Warm(ctx context.Context, now time.Time) error {
	first, found, err := l.Source.First(ctx)
	if err != nil || !found {
		return err
	}
	cached, err := l.Source.CachedPeriods(ctx)
	if err != nil {
		return err
	}
	var hours []segment
	segments := splitPeriod(Period{first, Millis(now.UnixMilli())}, time.Local, now)
	for _, p := range segments {
		if p.To-p.From > hour && isRecent(p.Period, now) {
			hours = append(hours, splitByHour(p.Period, p.Period, now)...)
		}
	}
	// The latest come first, and days before their hours: those are asked for most.
	for _, p := range slices.Backward(append(hours, segments...)) {
		if p.cacheable && !cached[p.Period] {
			if _, err := l.packed(ctx, p.Period); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Ledger) packed(ctx context.Context, period Period) (*Packed, error) {
	return l.Source.Cached(ctx, period, func() (*Packed, error) {
		s, err := l.sum(ctx, period)
		if err != nil {
			return nil, err
		}
		return s.pack()
	})
}

// sumsOf returns a segment's sums. From the cache it decodes only Uses for a report of waste, and only Entries otherwise.
func (l *Ledger) sumsOf(ctx context.Context, p segment, waste bool) (*sums, error) {
	if !p.cacheable {
		return l.sum(ctx, p.Period)
	}
	// The sums are still right if a full disk kept them out of the cache.
	switch packed, err := l.packed(ctx, p.Period); {
	case packed == nil:
		return nil, err
	case waste:
		return packed.uses()
	default:
		return packed.entries()
	}
}
