package report

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Packed is a period's sums as they are stored, so a change to it needs a migration that empties their table.
// A year has a million entries and uses, which gob would take most of a second to read.
type Packed struct{ Names, Entries, Uses []byte }

var byteOrder = binary.LittleEndian

const (
	// An entry is its card, its owner, a bit for each amount that is not zero, and those amounts.
	entryHead = 4 + 4 + 2
	// A jobUsage is stored as its job's number and position, its card, its owner, and two amounts.
	useSize = 8 + 4 + 4 + 4 + 8 + 8
)

var errDamaged = errors.New("the kept sums of a period are damaged")

func amountFields(a *usage.Amounts) [11]*float64 {
	return [...]*float64{
		(*float64)(&a.Whole), (*float64)(&a.MIG), (*float64)(&a.Shard), (*float64)(&a.Spare), (*float64)(&a.Planned), (*float64)(&a.Idle),
		(*float64)(&a.Down), (*float64)(&a.Busy), (*float64)(&a.Sampled), (*float64)(&a.Energy), (*float64)(&a.Metered),
	}
}

func (s *sums) pack() (*Packed, error) {
	entries, uses := []byte{}, []byte{}
	for i := range s.Entries {
		e, mask := &s.Entries[i], uint16(0)
		entries = byteOrder.AppendUint16(byteOrder.AppendUint32(byteOrder.AppendUint32(entries, uint32(e.Card)), uint32(e.Owner)), 0)
		maskAt := len(entries) - 2
		for bit, figure := range amountFields(&e.Amounts) {
			if *figure != 0 {
				entries, mask = byteOrder.AppendUint64(entries, math.Float64bits(*figure)), mask|1<<bit
			}
		}
		byteOrder.PutUint16(entries[maskAt:], mask)
	}
	for _, u := range s.Uses {
		uses = byteOrder.AppendUint32(byteOrder.AppendUint64(uses, uint64(u.Job.Number)), uint32(u.Job.Position()))
		uses = byteOrder.AppendUint32(byteOrder.AppendUint32(uses, uint32(u.Card)), uint32(u.Owner))
		uses = byteOrder.AppendUint64(byteOrder.AppendUint64(uses, math.Float64bits(float64(u.Sampled))), math.Float64bits(float64(u.Busy)))
	}
	var text bytes.Buffer
	err := gob.NewEncoder(&text).Encode(s.names)
	return &Packed{text.Bytes(), entries, uses}, err
}

func (p *Packed) decodeNames() (*sums, error) {
	s := &sums{}
	return s, gob.NewDecoder(bytes.NewReader(p.Names)).Decode(&s.names)
}

func (n *names) has(card cardIndex, owner ownerIndex) bool {
	return int(card) < len(n.Cards) && int(owner) < len(n.Owners)
}

func (p *Packed) entries() (*sums, error) {
	s, err := p.decodeNames()
	if err != nil {
		return nil, err
	}
	s.Entries = make([]entry, 0, len(p.Entries)/(entryHead+4*8))
	for rest := p.Entries; len(rest) > 0; {
		if len(rest) < entryHead {
			return nil, errDamaged
		}
		s.Entries = append(s.Entries, entry{Card: cardIndex(byteOrder.Uint32(rest)), Owner: ownerIndex(byteOrder.Uint32(rest[4:]))})
		e, mask := &s.Entries[len(s.Entries)-1], byteOrder.Uint16(rest[8:])
		rest = rest[entryHead:]
		if !s.has(e.Card, e.Owner) || len(rest) < 8*bits.OnesCount16(mask) {
			return nil, errDamaged
		}
		for bit, figure := range amountFields(&e.Amounts) {
			if mask&(1<<bit) != 0 {
				*figure, rest = math.Float64frombits(byteOrder.Uint64(rest)), rest[8:]
			}
		}
	}
	return s, nil
}

func (p *Packed) uses() (*sums, error) {
	s, err := p.decodeNames()
	if err != nil {
		return nil, err
	}
	s.Uses = make([]jobUsage, 0, len(p.Uses)/useSize)
	for b := range slices.Chunk(p.Uses, useSize) {
		if len(b) < useSize {
			return nil, errDamaged
		}
		position := job.Index(byteOrder.Uint32(b[8:]))
		u := jobUsage{
			job.ID{Number: job.Number(byteOrder.Uint64(b)), Index: max(position, 0), Member: position >= 0},
			cardIndex(byteOrder.Uint32(b[12:])), ownerIndex(byteOrder.Uint32(b[16:])),
			usage.GPUSeconds(math.Float64frombits(byteOrder.Uint64(b[20:]))), usage.GPUSeconds(math.Float64frombits(byteOrder.Uint64(b[28:]))),
		}
		s.Uses = append(s.Uses, u)
		if !s.has(u.Card, u.Owner) {
			return nil, errDamaged
		}
	}
	return s, nil
}
