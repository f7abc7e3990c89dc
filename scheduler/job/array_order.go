package job

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"sort"
)

// ParseOrderedArray is ParseArray for members that are to start in the order given, as in 1,100,50,2-49.
func ParseOrderedArray(text string) (Array, error) {
	array, err := parseRanges(text)
	if err != nil || rising(array.Ranges) {
		return ParseArray(text)
	}
	given := array.Ranges
	array.Ranges = slices.SortedFunc(slices.Values(given), byFirst)
	if !rising(array.Ranges) {
		given = firstMentions(given)
		array.Ranges = slices.SortedFunc(slices.Values(given), byFirst)
	}
	if !rising(given) {
		for _, r := range given {
			position, _ := slices.BinarySearchFunc(array.Ranges, r, byFirst)
			array.Order = append(array.Order, int32(position))
		}
	}
	return array, array.check()
}

func byFirst(a, b Range) int { return cmp.Compare(a.First, b.First) }

// firstMentions gives runs of consecutive indices that have each index once, where it was first named.
func firstMentions(given []Range) (runs []Range) {
	all := Array{Ranges: tidyRanges(slices.Clone(given))}
	if len(all.Ranges) > maxRanges {
		return all.Ranges
	}
	seen := make([]bool, all.Count())
	position := newIndexer(&all)
	for _, r := range given {
		for index := range r.within(r) {
			if seen[position(index)] {
				continue
			}
			seen[position(index)] = true
			if last := len(runs) - 1; last >= 0 && runs[last].Last == index-1 {
				runs[last].Last = index
			} else if runs = append(runs, Range{index, index, 1}); len(runs) > maxRanges {
				return runs
			}
		}
	}
	return runs
}

// newIndexer gives a quick Find, for an array with no chunks or steps.
func newIndexer(a *Array) func(Index) Ordinal {
	starts := a.firstOrdinals()
	return func(index Index) Ordinal {
		i := sort.Search(len(a.Ranges), func(i int) bool { return a.Ranges[i].Last >= index })
		return starts[i] + Ordinal(index-a.Ranges[i].First)
	}
}

// firstOrdinals has the first member of each range, and then the number of members.
func (a *Array) firstOrdinals() []Ordinal {
	starts := make([]Ordinal, len(a.Ranges)+1)
	for i, r := range a.Ranges {
		starts[i+1] = starts[i] + Ordinal(a.membersOf(r))
	}
	return starts
}

// positionAt gives the position of the range that starts after so many others.
func (a *Array) positionAt(turn int) int {
	if len(a.Order) == 0 {
		return turn
	}
	return int(a.Order[turn])
}

// InStartOrder gives some of the members in the order in which they start.
func (a *Array) InStartOrder(members Set) iter.Seq[Ordinal] {
	if len(a.Order) == 0 {
		return members.All()
	}
	return func(yield func(Ordinal) bool) {
		starts := a.firstOrdinals()
		for _, position := range a.Order {
			for member := range members.between(starts[position], starts[position+1]) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

func (a *Array) checkOrder() error {
	for i, position := range slices.Sorted(slices.Values(a.Order)) {
		if int(position) != i || len(a.Order) != len(a.Ranges) {
			return errors.New("the array's order must have the position of each of its ranges once")
		}
	}
	return nil
}
