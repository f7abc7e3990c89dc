package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// grouping filters entries and adds them into rows.
type grouping struct {
	query  *usage.Query
	prices map[string]float64
	cards  map[Card]*cardInfo
	groups map[groupKey]*usage.Row
}

type groupKey [8]string

type cardInfo struct {
	Card
	wanted bool
	label  string
	price  *float64
}

func newGrouping(query *usage.Query, prices map[string]float64) *grouping {
	return &grouping{query, prices, map[Card]*cardInfo{}, map[groupKey]*usage.Row{}}
}

func (g *grouping) infoOf(card Card) *cardInfo {
	if g.cards[card] == nil {
		gpu := inventory.GPU{Model: card.Model, Arch: card.Arch}
		info := &cardInfo{
			Card:   card,
			wanted: (g.query.Model == "" || gpu.Is(g.query.Model)) && (g.query.Node == "" || g.query.Node == string(card.Node)),
			label:  fmt.Sprintf("%s:%d", card.Node, card.Index),
			price:  g.priceOf(card),
		}
		g.cards[card] = info
	}
	return g.cards[card]
}

// priceOf takes the most exact name that matches: the longest for the model, then the architecture, then "*".
func (g *grouping) priceOf(card Card) (price *float64) {
	names := slices.SortedFunc(maps.Keys(g.prices), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	if fallback, set := g.prices["*"]; set {
		price = &fallback
	}
	for _, gpu := range []inventory.GPU{{Arch: card.Arch}, {Model: card.Model}} {
		for _, name := range names {
			if gpu.Is(name) {
				price = new(g.prices[name])
			}
		}
	}
	return price
}

// infoOfAll resolves the cards once, to save a map lookup for each entry.
func (g *grouping) infoOfAll(cards []Card) []*cardInfo {
	info := make([]*cardInfo, len(cards))
	for i, card := range cards {
		info[i] = g.infoOf(card)
	}
	return info
}

func (g *grouping) wants(owner *Owner) bool {
	q := g.query
	return *owner == Owner{cmp.Or(q.User, owner.User), cmp.Or(q.Account, owner.Account), cmp.Or(q.Queue, owner.Queue)}
}

func (g *grouping) add(day string, s *sums) {
	ofHardware, cards := g.query.OfHardware(), g.infoOfAll(s.Cards)
	for i := range s.Entries {
		e := &s.Entries[i]
		info, owner := cards[e.Card], &s.Owners[e.Owner]
		owned := *owner != Owner{}
		if !info.wanted || !ofHardware && (!owned || !g.wants(owner)) {
			continue
		}
		if ofHardware && owned { // The job's energy is already counted in the card's entry.
			e.Energy, e.Metered = 0, 0
		}
		var key groupKey
		for k, by := range g.query.By {
			key[k] = valueOf(by, info, owner, day)
		}
		row := g.groups[key]
		if row == nil {
			row = &usage.Row{Keys: slices.Clone(key[:len(g.query.By)])}
			g.groups[key] = row
			if len(g.prices) > 0 {
				row.Cost = new(0.0)
			}
		}
		row.Add(&e.Amounts)
		if row.Cost != nil && info.price != nil {
			*row.Cost += *info.price * e.Allocated().Hours()
		} else if e.Allocated() > 0 {
			row.Cost = nil
		}
	}
}

func valueOf(by usage.Dimension, card *cardInfo, owner *Owner, day string) string {
	switch by {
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
