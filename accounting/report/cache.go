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
	segments := splitPeriod(Period{first, Millis(now.UnixMilli())}, nil, now)
	for _, p := range segments {
		if p.To-p.From > hour && isRecent(p.Period, now) {
			hours = append(hours, splitByHour(p.Period, p.Period, p.Period, now)...)
		}
	}
	// The latest come first, and days before their hours: those are asked for most.
	for _, p := range slices.Backward(append(hours, segments...)) {
		if p.cached != (Period{}) && !cached[p.cached] {
			if _, err := l.packed(ctx, p.cached, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Ledger) packed(ctx context.Context, period Period, withPieces bool) (*Packed, error) {
	return l.Source.Cached(ctx, period, withPieces, func() (*Packed, error) { return l.sum(ctx, period) })
}

// segmentReader keeps the pieces that it read last, since a day is often cut in two.
type segmentReader struct {
	ledger *Ledger
	period Period
	pieces *Packed
}

func (r *segmentReader) read(ctx context.Context, part segment, withPieces bool) (*Packed, error) {
	if part.cached == (Period{}) {
		return r.ledger.sum(ctx, part.Period)
	}
	if withPieces && r.period == part.cached {
		return r.pieces, nil
	}
	packed, err := r.ledger.packed(ctx, part.cached, withPieces)
	if packed == nil {
		return nil, err
	}
	if withPieces {
		r.period, r.pieces = part.cached, packed
	}
	return packed, nil // The sums are still right if a full disk kept them out of the cache.
}

// entriesOf gives a segment's entries, and with byJob those of each job apart.
func (r *segmentReader) entriesOf(ctx context.Context, part segment, byJob bool) (*sums, error) {
	needsPieces := byJob || part.cached != Period{} && part.cached != part.Period
	packed, err := r.read(ctx, part, needsPieces)
	if err != nil {
		return nil, err
	}
	s := &sums{}
	if s.names, err = packed.decodeNames(); err != nil {
		return nil, err
	}
	if !needsPieces {
		return s, s.decode(packed.Entries, Period{}, func(p *piece) {
			s.Entries = append(s.Entries, entry{entryKey{card: p.card, owner: p.owner}, p.Amounts})
		})
	}
	index := map[entryKey]int{}
	return s, s.decode(packed.Pieces, part.Period, func(p *piece) { s.Entries = addPiece(s.Entries, index, p, byJob) })
}
