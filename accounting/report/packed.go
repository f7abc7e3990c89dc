package report

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"math"
	"math/bits"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Packed is a period's sums as they are stored, so a change to it needs a migration that empties their table.
// A year has millions of entries and pieces, which gob would take seconds to read. An entry is stored as a piece with no
// period and no job.
type Packed struct{ Names, Entries, Pieces []byte }

// A piece is eight unsigned varints, and then its amounts as little-endian floats. The varints are its start from that of the
// period, its length, its job's number and position plus one, its card, its owner, and two masks. The first has a bit for each
// amount that follows. The second has one for each amount that is just the piece's length in seconds.
const pieceHead = 8

var errDamaged = errors.New("the kept sums of a period are damaged")

func amountFields(a *usage.Amounts) [13]*float64 {
	return [...]*float64{
		(*float64)(&a.Whole), (*float64)(&a.Idle), (*float64)(&a.Busy), (*float64)(&a.Sampled), (*float64)(&a.Energy), (*float64)(&a.Metered),
		(*float64)(&a.CPUBooked), (*float64)(&a.CPUUsed), (*float64)(&a.MIG), (*float64)(&a.Shard), (*float64)(&a.Spare), (*float64)(&a.Planned), (*float64)(&a.Down),
	}
}

func (p Period) seconds() float64 { return float64(p.To-p.From) / 1000 }

func (p *piece) appendTo(data []byte, origin Millis) []byte {
	var written, asLength uint64
	amounts := amountFields(&p.Amounts)
	for bit, amount := range amounts {
		if *amount != 0 && *amount == p.seconds() {
			asLength |= 1 << bit
		} else if *amount != 0 {
			written |= 1 << bit
		}
	}
	for _, number := range [pieceHead]uint64{
		uint64(p.From - origin), uint64(p.To - p.From), uint64(p.job.Number), uint64(int64(p.job.Position()) + 1), uint64(p.card), uint64(p.owner), written, asLength,
	} {
		data = binary.AppendUvarint(data, number)
	}
	for ; written != 0; written &= written - 1 {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(*amounts[bits.TrailingZeros64(written)]))
	}
	return data
}

func (b *sumsBuilder) pack() (*Packed, error) {
	packed, index := &Packed{Entries: []byte{}, Pieces: []byte{}}, map[entryKey]int{}
	var entries []entry
	for i := range b.pieces {
		packed.Pieces, entries = b.pieces[i].appendTo(packed.Pieces, b.From), addPiece(entries, index, &b.pieces[i], false)
	}
	for _, e := range entries {
		packed.Entries = (&piece{card: e.card, owner: e.owner, Amounts: e.Amounts}).appendTo(packed.Entries, 0)
	}
	var text bytes.Buffer
	err := gob.NewEncoder(&text).Encode(b.names)
	packed.Names = text.Bytes()
	return packed, err
}

func (p *Packed) decodeNames() (n names, err error) {
	err = gob.NewDecoder(bytes.NewReader(p.Names)).Decode(&n)
	return n, err
}

// decode visits the part of each piece that lies within a period. Entries have no period, and are visited whole.
func (n *names) decode(data []byte, within Period, visit func(*piece)) error {
	var p piece
	amounts := amountFields(&p.Amounts)
	for len(data) > 0 {
		var head [pieceHead]uint64
		for i := range head {
			number, size := binary.Uvarint(data)
			if size <= 0 {
				return errDamaged
			}
			head[i], data = number, data[size:]
		}
		from, length, written, asLength := n.From+Millis(head[0]), Millis(head[1]), head[6], head[7]
		size := 8 * bits.OnesCount64(written)
		if head[4] >= uint64(len(n.Cards)) || head[5] >= uint64(len(n.Owners)) || (written|asLength)>>len(amounts) != 0 || len(data) < size {
			return errDamaged
		}
		floats, part := data[:size], 1.0
		data, p.Period = data[size:], Period{max(from, within.From), min(from+length, within.To)}
		if length > 0 && p.From >= p.To {
			continue
		} else if length > 0 {
			part = float64(p.To-p.From) / float64(length)
		}
		p.job, p.card, p.owner = job.ID{Number: job.Number(head[2]), Index: job.Index(max(head[3], 1) - 1), Member: head[3] > 0}, cardIndex(head[4]), ownerIndex(head[5])
		p.Amounts = usage.Amounts{}
		for ; written != 0; written, floats = written&(written-1), floats[8:] {
			*amounts[bits.TrailingZeros64(written)] = part * math.Float64frombits(binary.LittleEndian.Uint64(floats))
		}
		for ; asLength != 0; asLength &= asLength - 1 {
			*amounts[bits.TrailingZeros64(asLength)] = p.seconds()
		}
		visit(&p)
	}
	return nil
}
