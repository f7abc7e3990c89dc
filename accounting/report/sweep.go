package report

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// edge is a moment at which a hold or a GPU state begins or ends.
type edge struct {
	at     Millis
	begins bool
	hold   *Hold
	state  *GPUStateSpan
}

func (s *Spans) edges(period Period) map[inventory.UUID][]edge {
	edges := map[inventory.UUID][]edge{}
	add := func(gpu inventory.UUID, span Period, hold *Hold, state *GPUStateSpan) {
		if from, to := max(span.From, period.From), min(span.To, period.To); from < to {
			edges[gpu] = append(edges[gpu], edge{from, true, hold, state}, edge{to, false, hold, state})
		}
	}
	for i := range s.GPUStates {
		add(s.GPUStates[i].GPU, s.GPUStates[i].Period, nil, &s.GPUStates[i])
	}
	for i := range s.Holds {
		add(s.Holds[i].GPU, s.Holds[i].Period, &s.Holds[i], nil)
	}
	return edges
}

// sweep goes through a GPU's time in order, so that every moment of it is counted exactly once.
func sweep(edges []edge, out *sumsBuilder) (cardSpans []cardSpan) {
	slices.SortStableFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	var holds []*Hold
	latest := map[*Hold]int{}
	var states []*GPUStateSpan
	for i, e := range edges {
		if i > 0 && e.at > edges[i-1].at && len(states) > 0 {
			state := slices.MaxFunc(states, precedence)
			out.addInterval(Period{edges[i-1].at, e.at}, state, holds, latest)
			if len(cardSpans) == 0 || cardSpans[len(cardSpans)-1].Card != state.Card {
				cardSpans = append(cardSpans, cardSpan{edges[i-1].at, state.Card})
			}
		}
		switch {
		case e.state != nil && e.begins:
			states = append(states, e.state)
		case e.state != nil:
			states = slices.DeleteFunc(states, func(s *GPUStateSpan) bool { return s == e.state })
		case e.begins:
			holds = append(holds, e.hold)
		default:
			holds = slices.DeleteFunc(holds, func(h *Hold) bool { return h == e.hold })
		}
	}
	return cardSpans
}

// precedence chooses between two nodes that list the same GPU, as when the GPU was moved out of a node that is down.
func precedence(a, b *GPUStateSpan) int {
	if down := a.State == controller.Down; down != (b.State == controller.Down) {
		if down {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Node, b.Node))
}

// addInterval takes the position of each hold's latest piece, which it lengthens if it can.
func (b *sumsBuilder) addInterval(period Period, state *GPUStateSpan, holds []*Hold, latest map[*Hold]int) {
	held, seconds := 0.0, usage.GPUSeconds(period.seconds())
	for _, hold := range holds {
		held += hold.Share
	}
	for _, hold := range holds {
		// Holds add up to more than the GPU only where a clock was set back.
		part, isEven := seconds*usage.GPUSeconds(hold.Share/max(held, 1)), held < 1+1e-9
		var own usage.Amounts
		switch hold.Kind {
		case job.KindMIG:
			own.MIG = part
		case job.KindShard:
			own.Shard = part
		default:
			own.Whole = part
		}
		if i, found := latest[hold]; found && isEven && b.pieces[i].To == period.From && b.Cards[b.pieces[i].card] == state.Card {
			b.pieces[i].To = period.To
			b.pieces[i].Add(&own)
			continue
		}
		if isEven {
			latest[hold] = len(b.pieces)
		}
		b.add(period, hold.Job, state.Card, hold.Owner, own)
	}
	var free usage.Amounts
	switch {
	case held >= 1:
		return
	case len(holds) > 0:
		free.Spare = seconds * usage.GPUSeconds(1-held)
	case state.State == controller.Down:
		free.Down = seconds
	case state.State == controller.Planned:
		free.Planned = seconds
	default:
		free.Idle = seconds
	}
	b.add(period, job.ID{}, state.Card, Owner{}, free)
}
