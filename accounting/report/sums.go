package report

import (
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// sums are all that reports need of a period.
type sums struct {
	names
	Entries []entry
	Uses    []use
}

type names struct {
	Cards  []Card
	Owners []Owner
}

// Places in those lists stand for names, which would take most of the time to unpack.
type (
	cardPlace  uint32
	ownerPlace uint32
)

// entry is the finest part of a report. That with no owner has the card's free time, and all its energy.
type entry struct {
	Card  cardPlace
	Owner ownerPlace
	usage.Amounts
}

// use is what was measured of an attempt on one card.
type use struct {
	Job           job.ID
	Card          cardPlace
	Owner         ownerPlace
	Sampled, Busy usage.GPUSeconds
}

// tally builds sums.
type tally struct {
	sums
	cards   map[Card]cardPlace
	owners  map[Owner]ownerPlace
	entries map[entryKey]int
}

type entryKey struct {
	card  cardPlace
	owner ownerPlace
}

func newTally() *tally {
	return &tally{cards: map[Card]cardPlace{}, owners: map[Owner]ownerPlace{}, entries: map[entryKey]int{}}
}

// placeOf adds a name to a list, unless it is there.
func placeOf[Name comparable, Place ~uint32](name Name, list *[]Name, places map[Name]Place) Place {
	place, known := places[name]
	if !known {
		place, *list = Place(len(*list)), append(*list, name)
		places[name] = place
	}
	return place
}

func (t *tally) entry(card Card, owner Owner) *entry {
	key := entryKey{placeOf(card, &t.Cards, t.cards), placeOf(owner, &t.Owners, t.owners)}
	i, known := t.entries[key]
	if !known {
		i, t.Entries = len(t.Entries), append(t.Entries, entry{Card: key.card, Owner: key.owner})
		t.entries[key] = i
	}
	return &t.Entries[i]
}

func (t *tally) amounts(card Card, owner Owner) *usage.Amounts { return &t.entry(card, owner).Amounts }

// measured leaves out an attempt that has no hold, whose energy would pass for the card's.
func (t *tally) measured(card Card, m *Measure) {
	if m.Job != (job.ID{}) && m.Owner == (Owner{}) {
		return
	}
	e := t.entry(card, m.Owner)
	e.Add(&m.Amounts)
	if m.Job != (job.ID{}) {
		t.Uses = append(t.Uses, use{m.Job, e.Card, e.Owner, m.Sampled, m.Busy})
	}
}
