package report

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// sums are all that a report needs of a segment.
type sums struct {
	names
	Entries []entry
}

type names struct {
	Cards  []Card
	Owners []Owner
	// From is when the period began.
	From Millis
}

// Entries refer to cards and owners by their index in names, because decoding strings would take most of the time.
type (
	cardIndex  uint32
	ownerIndex uint32
)

// entry is one owner's usage of one card. The entry with no owner has the card's free time, and all of its energy.
type entry struct {
	entryKey
	usage.Amounts
}

type entryKey struct {
	card  cardIndex
	owner ownerIndex
	// job is 0 unless the report is by job or by name.
	job job.Number
}

// piece is usage at an even rate, so it can be cut anywhere: at another zone's midnight, or where a price changed.
type piece struct {
	Period
	job   job.ID
	card  cardIndex
	owner ownerIndex
	usage.Amounts
}

func addPiece(entries []entry, index map[entryKey]int, p *piece, byJob bool) []entry {
	key := entryKey{card: p.card, owner: p.owner}
	if byJob {
		key.job = p.job.Number
	}
	i, known := index[key]
	if !known {
		i, entries = len(entries), append(entries, entry{entryKey: key})
		index[key] = i
	}
	entries[i].Add(&p.Amounts)
	return entries
}

func (s *sums) jobs() (numbers []job.Number) {
	for i := range s.Entries {
		numbers = append(numbers, s.Entries[i].job)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// sumsBuilder gathers the pieces of a period.
type sumsBuilder struct {
	names
	pieces []piece
	cards  map[Card]cardIndex
	owners map[Owner]ownerIndex
}

func newSumsBuilder(from Millis) *sumsBuilder {
	return &sumsBuilder{names: names{From: from}, cards: map[Card]cardIndex{}, owners: map[Owner]ownerIndex{}}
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

func (b *sumsBuilder) add(period Period, id job.ID, card Card, owner Owner, amounts usage.Amounts) {
	b.pieces = append(b.pieces, piece{period, id, intern(card, &b.Cards, b.cards), intern(owner, &b.Owners, b.owners), amounts})
}

// addMeasure skips an attempt that has no hold: with no owner, its energy would be counted as the card's own.
func (b *sumsBuilder) addMeasure(card Card, m *Measure) {
	if m.Job == (job.ID{}) || m.Owner != (Owner{}) {
		b.add(m.Period, m.Job, card, m.Owner, m.Amounts)
	}
}
