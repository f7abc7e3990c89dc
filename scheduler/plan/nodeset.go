package plan

import (
	"iter"
	"math/bits"
	"slices"
)

// nodeSet has a bit for each node, by its position in the snapshot.
type nodeSet []uint64

func newNodeSet(nodes int) nodeSet { return make(nodeSet, (nodes+63)/64) }

func (s nodeSet) has(node int) bool { return s[node/64]&(1<<(node%64)) != 0 }

func (s nodeSet) put(node int, in bool) {
	if in {
		s[node/64] |= 1 << (node % 64)
	} else {
		s[node/64] &^= 1 << (node % 64)
	}
}

// common gives the nodes that are in both sets. The caller may remove nodes from either set while it iterates.
func (s nodeSet) common(other nodeSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for word := range s {
			for rest := s[word] & other[word]; rest != 0; rest &= rest - 1 {
				if !yield(word*64 + bits.TrailingZeros64(rest)) {
					return
				}
			}
		}
	}
}

func (s nodeSet) all() iter.Seq[int] { return s.common(s) }

// allows takes nil for the set of all nodes.
func (s nodeSet) allows(node int) bool { return s == nil || s.has(node) }

// within gives a new set of the nodes that another allows.
func (s nodeSet) within(other nodeSet) nodeSet {
	both := slices.Clone(s)
	for word := range other {
		both[word] &= other[word]
	}
	return both
}

func (s nodeSet) count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}
