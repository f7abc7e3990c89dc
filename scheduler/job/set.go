package job

import (
	"iter"
	"math"
	"sort"
)

// Set is some of an array's members, as the rising ordinals at which runs begin and end by turns.
// A million in a row take two numbers. A Set is never changed once made.
type Set []Ordinal

// Run is the members from one up to another.
func Run(from, to Ordinal) Set {
	if from >= to {
		return nil
	}
	return Set{from, to}
}

// Only is one member.
func Only(member Ordinal) Set { return Run(member, member+1) }

// Has reports whether a member is in the set.
func (s Set) Has(member Ordinal) bool {
	return sort.Search(len(s), func(i int) bool { return s[i] > member })%2 == 1
}

// Count is the number of members.
func (s Set) Count() (count int) {
	for i := 0; i < len(s); i += 2 {
		count += int(s[i+1] - s[i])
	}
	return count
}

// All gives the members in order.
func (s Set) All() iter.Seq[Ordinal] { return s.between(0, math.MaxInt32) }

// between gives the members from one up to another, in order.
func (s Set) between(from, to Ordinal) iter.Seq[Ordinal] {
	return func(yield func(Ordinal) bool) {
		first := sort.Search(len(s), func(i int) bool { return s[i] > from })
		for i := first - first%2; i < len(s) && s[i] < to; i += 2 {
			for member := max(s[i], from); member < min(s[i+1], to); member++ {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// Plus is the members of either set.
func (s Set) Plus(other Set) Set { return s.merge(other, func(a, b bool) bool { return a || b }) }

// Minus is the members that the other set lacks.
func (s Set) Minus(other Set) Set { return s.merge(other, func(a, b bool) bool { return a && !b }) }

// Within is the members of both sets.
func (s Set) Within(other Set) Set { return s.merge(other, func(a, b bool) bool { return a && b }) }

func (s Set) merge(other Set, keep func(inThis, inOther bool) bool) (merged Set) {
	edge := func(of Set, i int) Ordinal {
		if i < len(of) {
			return of[i]
		}
		return math.MaxInt32
	}
	for i, k := 0, 0; i < len(s) || k < len(other); {
		at := min(edge(s, i), edge(other, k))
		if edge(s, i) == at {
			i++
		}
		if edge(other, k) == at {
			k++
		}
		if keep(i%2 == 1, k%2 == 1) != (len(merged)%2 == 1) {
			merged = append(merged, at)
		}
	}
	return merged
}

// SetOf takes members that rise.
func SetOf(members []Ordinal) (set Set) {
	for _, member := range members {
		if len(set) > 0 && set[len(set)-1] == member {
			set[len(set)-1]++
		} else {
			set = append(set, member, member+1)
		}
	}
	return set
}
