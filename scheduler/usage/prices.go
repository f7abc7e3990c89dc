package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Rate is what a GPU-hour of some model counts for: its price in the site's currency, or its weight.
type Rate float64

// UnmarshalTOML takes a whole number too.
func (r *Rate) UnmarshalTOML(value any) error {
	rate, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	*r = Rate(rate)
	if err != nil || !(rate >= 0 && rate < 1e12) {
		return fmt.Errorf("%#v is not a plain number; write it like 2.5", value)
	}
	return nil
}

// Rates are by the name of a model or an architecture, or by "*" for any other.
type Rates map[string]Rate

// Twins gives two names that differ only in case, or "".
func (r Rates) Twins() (first, second string) {
	names := slices.Sorted(maps.Keys(r))
	for i, name := range names {
		if k := slices.IndexFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }); k >= 0 {
			return names[k], name
		}
	}
	return "", ""
}

// Of takes the most exact name that matches: the longest for the model, then the architecture, then "*".
func (r Rates) Of(model inventory.Model, arch inventory.Arch) (rate Rate, found bool) {
	rate, found = r["*"]
	names := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for _, gpu := range []inventory.GPU{{Arch: arch}, {Model: model}} {
		for _, name := range names {
			if gpu.Is(name) {
				rate, found = r[name], true
			}
		}
	}
	return rate, found
}

// DatedPrices hold from a time until the next ones do.
type DatedPrices struct {
	From   time.Time `json:"from"`
	Prices Rates     `json:"prices"`
}

// PriceHistory has every list of prices that the site has had, the oldest first. It is never changed once made.
type PriceHistory []DatedPrices

// With gives the history with some prices in force from a time, and reports whether those are new.
func (h PriceHistory) With(prices Rates, from time.Time) (PriceHistory, bool) {
	if maps.Equal(h.Latest().at(0), prices) {
		return h, false
	}
	if len(h) > 0 && from.Before(h[len(h)-1].From) { // The clock was set back.
		from = h[len(h)-1].From
	}
	return append(slices.Clip(h), DatedPrices{from.Truncate(time.Millisecond), prices}), true
}

// Latest gives a history in which today's prices have always held.
func (h PriceHistory) Latest() PriceHistory { return h[max(len(h)-1, 0):] }

func (h PriceHistory) at(position int) Rates {
	if position >= len(h) {
		return nil
	}
	return h[position].Prices
}

// Position gives that of the prices which held at a time. The first also hold for all time before them.
func (h PriceHistory) Position(at time.Time) int {
	return max(sort.Search(len(h), func(i int) bool { return h[i].From.After(at) })-1, 0)
}

// PriceAt gives a model's price under the list at some position. Use from a time when the model had none takes the next that it got.
func (h PriceHistory) PriceAt(position int, model inventory.Model, arch inventory.Arch) (Rate, bool) {
	for _, list := range h[min(position, len(h)):] {
		if price, found := list.Prices.Of(model, arch); found {
			return price, true
		}
	}
	return 0, false
}

// Cost is that of one GPU over a period. It reports false if some of the period has no price.
func (h PriceHistory) Cost(model inventory.Model, arch inventory.Arch, from, to time.Time) (cost float64, known bool) {
	for i := h.Position(from); ; i++ {
		price, found := h.PriceAt(i, model, arch)
		if !found {
			return 0, false
		}
		if i+1 == len(h) || !h[i+1].From.Before(to) {
			return cost + float64(price)*max(to.Sub(from), 0).Hours(), true
		}
		cost, from = cost+float64(price)*h[i+1].From.Sub(from).Hours(), h[i+1].From
	}
}

// Weigher gives what an hour of each model counts for, which is 1 by default. It remembers its answers, and is for one goroutine.
func (r Rates) Weigher() func(inventory.Model) float64 {
	if len(r) == 0 {
		return func(inventory.Model) float64 { return 1 }
	}
	known := map[inventory.Model]float64{}
	return func(model inventory.Model) float64 {
		if _, seen := known[model]; !seen {
			weight, found := r.Of(model, "")
			if known[model] = float64(weight); !found {
				known[model] = 1
			}
		}
		return known[model]
	}
}
