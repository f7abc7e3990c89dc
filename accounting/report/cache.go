package report

import (
	"context"
	"slices"
	"time"
)

// Warm makes the sums that reports will ask for, where they are not kept. Reports may run beside it.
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

// sumsOf has at least the uses if it is for waste, and otherwise the entries.
func (l *Ledger) sumsOf(ctx context.Context, p segment, waste bool) (*sums, error) {
	if !p.cacheable {
		return l.sum(ctx, p.Period)
	}
	// Sums that a full disk cannot keep are still right.
	switch packed, err := l.packed(ctx, p.Period); {
	case packed == nil:
		return nil, err
	case waste:
		return packed.uses()
	default:
		return packed.entries()
	}
}
