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
	Measures(ctx context.Context, period Period) ([]Measure, error)
	// Cached stores the result of sum until a late record changes that period. If storing fails, it returns the sums and an error.
	Cached(ctx context.Context, period Period, sum func() (*Packed, error)) (*Packed, error)
	CachedPeriods(ctx context.Context) (map[Period]bool, error)
	Job(ctx context.Context, id job.ID) (*job.Job, error)
}

// Ledger implements controller.Ledger.
type Ledger struct {
	Source Source
	// Prices are for a GPU-hour, by model or architecture.
	Prices map[string]float64
}

// Report reads records only for the segments of its period that have no cached sums.
func (l *Ledger) Report(ctx context.Context, query *usage.Query, now time.Time) (*usage.Report, error) {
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
	groups, period := newGrouping(query, l.Prices), Period{max(Millis(out.From.UnixMilli()), first), Millis(out.To.UnixMilli())}
	if query.Waste || !slices.Contains(query.By, usage.ByDay) && !slices.Contains(query.By, usage.ByMonth) {
		zone = time.Local // Warm caches the days of the local zone.
	}
	unused := newWaste(groups)
	for _, part := range splitPeriod(period, zone, now) {
		s, err := l.sumsOf(ctx, part, query.Waste)
		if err != nil {
			return nil, err
		}
		if query.Waste {
			unused.add(s)
		} else {
			groups.add(part.From.in(zone).Format(time.DateOnly), s)
		}
	}
	if query.Waste {
		out.Jobs, out.Owners, err = unused.worst(ctx, l.Source)
	}
	out.Rows = groups.rows()
	return out, err
}
