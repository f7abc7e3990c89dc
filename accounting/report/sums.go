package report

import (
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// sums are all that reports need of a period.
type sums struct {
	names
	Entries []entry
	Uses    []jobUsage
}

type names struct {
	Cards  []Card
	Owners []Owner
}

// Entries refer to cards and owners by their index in names, because decoding strings would take most of the time.
type (
	cardIndex  uint32
	ownerIndex uint32
)

// entry is one owner's usage of one card. The entry with no owner has the card's free time, and all of its energy.
type entry struct {
	Card  cardIndex
	Owner ownerIndex
	usage.Amounts
}

// jobUsage is what was measured of an attempt on one card.
type jobUsage struct {
	Job           job.ID
	Card          cardIndex
	Owner         ownerIndex
	Sampled, Busy usage.GPUSeconds
}

// sumsBuilder builds sums.
type sumsBuilder struct {
	sums
	cards   map[Card]cardIndex
	owners  map[Owner]ownerIndex
	entries map[entryKey]int
}

type entryKey struct {
	card  cardIndex
	owner ownerIndex
}

func newSumsBuilder() *sumsBuilder {
	return &sumsBuilder{cards: map[Card]cardIndex{}, owners: map[Owner]ownerIndex{}, entries: map[entryKey]int{}}
}

// intern returns the index of a name in a list, and appends the name if it is new.
func intern[Name comparable, Index ~uint32](name Name, list *[]Name, indexes map[Name]Index) Index {
	index, known := indexes[name]
	if !known {
		index, *list = Index(len(*list)), append(*list, name)
		indexes[name] = index
	}
	return index
}

func (b *sumsBuilder) entry(card Card, owner Owner) *entry {
	key := entryKey{intern(card, &b.Cards, b.cards), intern(owner, &b.Owners, b.owners)}
	i, known := b.entries[key]
	if !known {
		i, b.Entries = len(b.Entries), append(b.Entries, entry{Card: key.card, Owner: key.owner})
		b.entries[key] = i
	}
	return &b.Entries[i]
}

func (b *sumsBuilder) amounts(card Card, owner Owner) *usage.Amounts {
	return &b.entry(card, owner).Amounts
}

// addMeasure skips an attempt that has no hold: with no owner, its energy would be counted as the card's own.
func (b *sumsBuilder) addMeasure(card Card, m *Measure) {
	if m.Job != (job.ID{}) && m.Owner == (Owner{}) {
		return
	}
	e := b.entry(card, m.Owner)
	e.Add(&m.Amounts)
	if m.Job != (job.ID{}) {
		b.Uses = append(b.Uses, jobUsage{m.Job, e.Card, e.Owner, m.Sampled, m.Busy})
	}
}
