package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// maxRows keeps a report within one message.
const maxRows = 100_000

// grouping filters entries and adds them into rows.
type grouping struct {
	query  *usage.Query
	prices usage.PriceHistory
	cards  map[pricedCard]*cardInfo
	groups map[groupKey]*usage.Row
	// names has those of the jobs in the segment that is being added.
	names map[job.Number]string
}

type groupKey [10]string

// pricedCard is a card under the prices at one position in their history.
type pricedCard struct {
	Card
	prices int
}

type cardInfo struct {
	Card
	wanted, priced bool
	label          string
	price          usage.Rate
}

func newGrouping(query *usage.Query, prices usage.PriceHistory) *grouping {
	return &grouping{query: query, prices: prices, cards: map[pricedCard]*cardInfo{}, groups: map[groupKey]*usage.Row{}}
}

func (g *grouping) infoOf(card pricedCard) *cardInfo {
	if g.cards[card] == nil {
		gpu := inventory.GPU{Model: card.Model, Arch: card.Arch}
		info := &cardInfo{Card: card.Card, label: fmt.Sprintf("%s:%d", card.Node, card.Index)}
		info.wanted = (g.query.Model == "" || gpu.Is(g.query.Model)) && (g.query.Node == "" || g.query.Node == string(card.Node)) &&
			(!card.isHost() || g.query.CountsCPUs())
		info.price, info.priced = g.prices.PriceAt(card.prices, card.Model, card.Arch)
		g.cards[card] = info
	}
	return g.cards[card]
}

// infoOfAll resolves the cards once, to save a map lookup for each entry.
func (g *grouping) infoOfAll(cards []Card, prices int) []*cardInfo {
	info := make([]*cardInfo, len(cards))
	for i, card := range cards {
		info[i] = g.infoOf(pricedCard{card, prices})
	}
	return info
}

func (g *grouping) wants(owner *Owner) bool {
	q := g.query
	return *owner == Owner{cmp.Or(q.User, owner.User), cmp.Or(q.Account, owner.Account), cmp.Or(q.Queue, owner.Queue)}
}

// add takes a segment that begins at a time, and lies within one day and one list of prices.
func (g *grouping) add(from time.Time, s *sums) error {
	ofHardware, cards, day := g.query.OfHardware(), g.infoOfAll(s.Cards, g.prices.Position(from)), from.Format(time.DateOnly)
	for i := range s.Entries {
		e := &s.Entries[i]
		info, owner := cards[e.card], &s.Owners[e.owner]
		owned := *owner != Owner{}
		if !info.wanted || !ofHardware && (!owned || !g.wants(owner)) {
			continue
		}
		if ofHardware && owned { // The job's energy is already counted in the card's entry.
			e.Energy, e.Metered = 0, 0
		}
		var key groupKey
		for k, by := range g.query.By {
			key[k] = g.valueOf(by, info, owner, e.job, day)
		}
		row := g.groups[key]
		if row == nil && len(g.groups) == maxRows {
			return controller.Invalid(fmt.Errorf("the report would have over %d rows; shorten its period with --from, or add a filter such as --user", maxRows))
		}
		if row == nil {
			row = &usage.Row{Keys: slices.Clone(key[:len(g.query.By)])}
			g.groups[key] = row
			if len(g.prices) > 0 {
				row.Cost = new(0.0)
			}
		}
		row.Add(&e.Amounts)
		if row.Cost != nil && info.priced {
			*row.Cost += float64(info.price) * e.Allocated().Hours()
		} else if e.Allocated() > 0 {
			row.Cost = nil
		}
	}
	return nil
}

func (g *grouping) valueOf(by usage.Dimension, card *cardInfo, owner *Owner, number job.Number, day string) string {
	switch by {
	case usage.ByJob:
		return strconv.FormatInt(int64(number), 10)
	case usage.ByName:
		return g.names[number]
	case usage.ByModel:
		return string(card.Model)
	case usage.ByNode:
		return string(card.Node)
	case usage.ByGPU:
		return card.label
	case usage.ByDay:
		return day
	case usage.ByMonth:
		return day[:len("2006-01")]
	case usage.ByUser:
		return owner.User
	case usage.ByAccount:
		return owner.Account
	default:
		return owner.Queue
	}
}

func (g *grouping) rows() (rows []usage.Row) {
	for _, row := range g.groups {
		rows = append(rows, *row)
	}
	// Names that differ only in a trailing number sort numerically, so that node2 comes before node10.
	slices.SortFunc(rows, func(a, b usage.Row) int {
		return slices.CompareFunc(a.Keys, b.Keys, func(x, y string) int {
			return cmp.Or(cmp.Compare(strings.TrimRight(x, "0123456789"), strings.TrimRight(y, "0123456789")), len(x)-len(y), cmp.Compare(x, y))
		})
	})
	return rows
}
