// Package report adds up who held the GPUs, and what the rest of their time went to.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Source is the store, as reports need it.
type Source interface {
	First(ctx context.Context) (Millis, bool, error)
	Spans(ctx context.Context, period Period) (*Spans, error)
	// Measures adds up the history of each attempt and card within each stretch of some length.
	Measures(ctx context.Context, period Period, grain Millis) ([]Measure, error)
	// Cached stores the result of sum until a late record changes that period. If storing fails, it returns the sums and an error.
	// What it had stored comes with its Pieces, or else with its Entries.
	Cached(ctx context.Context, period Period, withPieces bool, sum func() (*Packed, error)) (*Packed, error)
	CachedPeriods(ctx context.Context) (map[Period]bool, error)
	// Job gives nil for one that is not stored.
	Job(ctx context.Context, id job.ID) (*job.Job, error)
	// Names gives those of some jobs or arrays.
	Names(ctx context.Context, jobs []job.Number) (map[job.Number]string, error)
	LicenseHolds(ctx context.Context, period Period) ([]usage.LicenseHold, error)
}

// Ledger implements controller.Ledger.
type Ledger struct{ Source Source }

// Report reads records only for the segments of its period that have no cached sums.
func (l *Ledger) Report(ctx context.Context, query *usage.Query, prices usage.PriceHistory, now time.Time) (*usage.Report, error) {
	zone, err := time.LoadLocation(cmp.Or(query.Zone, "Local"))
	if err != nil {
		return nil, controller.Invalid(fmt.Errorf("the controller does not know the time zone %.60q; set TZ to a name such as Europe/Berlin", query.Zone))
	}
	first, found, err := l.Source.First(ctx)
	if err != nil {
		return nil, err
	}
	if !found {
		first = Millis(now.UnixMilli())
	}
	out := &usage.Report{From: query.From, To: query.To}
	if out.To.IsZero() || out.To.After(now) {
		out.To = now
	}
	if out.From.IsZero() {
		out.From = time.UnixMilli(min(int64(first), out.To.UnixMilli()))
	}
	if out.From.After(out.To) {
		return nil, controller.Invalid(errors.New("the period has yet to begin; give a --from that is past"))
	}
	if query.Reprice {
		prices = prices.Latest()
	}
	groups, period := newGrouping(query, prices), Period{max(Millis(out.From.UnixMilli()), first), Millis(out.To.UnixMilli())}
	reader := &segmentReader{ledger: l}
	if query.Waste {
		out.Jobs, out.Owners, err = newWaste(groups).find(ctx, reader, splitPeriod(period, nil, now))
		return out, err
	}
	for _, part := range splitPeriod(period, cutsOf(query, period, zone, prices), now) {
		s, err := reader.entriesOf(ctx, part, query.HasAny(usage.ByJob, usage.ByName))
		if err == nil && query.HasAny(usage.ByName) {
			groups.names, err = l.Source.Names(ctx, s.jobs())
		}
		if err == nil {
			err = groups.add(part.From.in(zone), s)
		}
		if err != nil {
			return nil, err
		}
	}
	out.Rows = groups.rows()
	return out, nil
}

// cutsOf gives the moments at which a report's rows or prices change, in order.
func cutsOf(query *usage.Query, period Period, zone *time.Location, prices usage.PriceHistory) (cuts []Millis) {
	for at := period.From; at < period.To && query.HasAny(usage.ByDay, usage.ByMonth); {
		if at = dayOf(at.in(zone)).To; query.HasAny(usage.ByDay) || at.in(zone).Day() == 1 {
			cuts = append(cuts, at)
		}
	}
	for i := 1; i < len(prices); i++ {
		cuts = append(cuts, Millis(prices[i].From.UnixMilli()))
	}
	slices.Sort(cuts)
	return cuts
}
