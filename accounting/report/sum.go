package report

import (
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// cardSpan says on which node and at which index a GPU was, from a moment until its next cardSpan begins.
type cardSpan struct {
	from Millis
	Card
}

// sum adds up a period from its records.
func (l *Ledger) sum(ctx context.Context, period Period) (*Packed, error) {
	spans, err := l.Source.Spans(ctx, period)
	if err != nil {
		return nil, err
	}
	out, cardSpans, cuts := newSumsBuilder(period.From), map[inventory.UUID][]cardSpan{}, []Millis{period.From, period.To}
	for gpu, edges := range spans.edges(period) {
		cardSpans[gpu] = sweep(edges, out)
		for i := 1; i < len(cardSpans[gpu]); i++ {
			cuts = append(cuts, cardSpans[gpu][i].from)
		}
	}
	for _, h := range spans.Hosts {
		if own := (Period{max(h.From, period.From), min(h.To, period.To)}); own.From < own.To {
			out.add(own, h.Job, hostOf(h.Node), h.Owner, usage.Amounts{CPUBooked: usage.CPUSeconds(h.CPUs * own.seconds())})
		}
	}
	grain := hour
	if period.To-period.From <= hour { // Every zone's midnight is on a quarter of an hour.
		grain = hour / 4
	}
	// Rows of history name no node, so the time before and after a GPU moved to another node is read separately.
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	for i, from := range cuts[:len(cuts)-1] {
		measures, err := l.Source.Measures(ctx, Period{from, cuts[i+1]}, grain)
		if err != nil {
			return nil, err
		}
		for k := range measures {
			if measures[k].Node != "" {
				out.addMeasure(hostOf(measures[k].Node), &measures[k])
			} else if own := cardSpans[measures[k].GPU]; len(own) > 0 {
				out.addMeasure(cardAt(own, from), &measures[k])
			}
		}
	}
	return out.pack()
}

func cardAt(cardSpans []cardSpan, at Millis) Card {
	for len(cardSpans) > 1 && cardSpans[1].from <= at {
		cardSpans = cardSpans[1:]
	}
	return cardSpans[0].Card
}
