package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Bounds on an array.
const (
	MaxMembers = 10_000_000
	maxRanges  = 10_000
)

// Range is the indices from First to Last, both included.
type Range struct {
	First Index `json:"first"`
	Last  Index `json:"last"`
	Step  Index `json:"step"`
}

// Count is the number of indices.
func (r Range) Count() int { return (int(r.Last)-int(r.First))/int(r.Step) + 1 }

func (r Range) String() string {
	switch {
	case r.First == r.Last:
		return fmt.Sprint(r.First)
	case r.Step == 1:
		return fmt.Sprintf("%d-%d", r.First, r.Last)
	default:
		return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step)
	}
}

// Array is the members that a request asks for. The zero Array is a plain job.
type Array struct {
	// Ranges rise, and do not overlap.
	Ranges []Range `json:"ranges,omitempty"`
	// Order has the positions of the Ranges in the order in which they start. It is empty if that is their own order.
	Order []int32 `json:"order,omitempty"`
	// Chunk is how many indices of one range a member covers, where 0 means 1.
	Chunk int `json:"chunk,omitempty"`
	// Throttle is how many members may run at once, or 0 for any number.
	Throttle int `json:"throttle,omitempty"`
}

// Ordinal counts an array's members from 0, whatever their indices.
type Ordinal int32

var (
	rangePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+)(?:-(\d+)(?:[:x](\d+))?)?$`) })
	// spacedMark leaves the spaces between digits, so that "1 2" is refused and not read as 12.
	spacedMark = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` *([^\d ]) *`) })
)

// ParseArray reads a list such as 1-100:2,150%10. An index that is named twice counts once.
func ParseArray(text string) (Array, error) {
	array, err := parseRanges(text)
	if err != nil {
		return array, err
	}
	array.Ranges = tidyRanges(array.Ranges)
	return array, array.check()
}

// parseRanges leaves the ranges as they were given.
func parseRanges(text string) (array Array, err error) {
	list, throttle, throttled := strings.Cut(spacedMark().ReplaceAllString(strings.Trim(text, " []"), "$1"), "%")
	array.Throttle, err = strconv.Atoi(cmp.Or(throttle, "0"))
	if err != nil || throttled && (array.Throttle < 1 || array.Throttle > MaxMembers) {
		return array, fmt.Errorf("what follows %% is how many members may run at once; give a number from 1 to %d", MaxMembers)
	}
	for item := range strings.SplitSeq(strings.Trim(list, "[]"), ",") {
		next, err := parseRange(item)
		if err != nil {
			return array, err
		}
		array.Ranges = append(array.Ranges, next)
	}
	return array, array.checkSize()
}

func parseRange(text string) (Range, error) {
	parts := rangePattern().FindStringSubmatch(text)
	if parts == nil {
		return Range{}, fmt.Errorf("%.40q is not an index or a range; write the array like 1-100, 1-100:2,150 or 1-100%%10", text)
	}
	var numbers [3]Index
	for i, digits := range []string{parts[1], cmp.Or(parts[2], parts[1]), cmp.Or(parts[3], "1")} {
		number, err := strconv.ParseUint(digits, 10, 31)
		numbers[i] = Index(number)
		if err != nil {
			return Range{}, fmt.Errorf("%.40s is too large for an index; the most is %d", digits, 1<<31-1)
		}
	}
	r := Range{numbers[0], numbers[1], numbers[2]}
	switch {
	case r.Last < r.First:
		return r, fmt.Errorf("the range %s runs backwards; write %d-%d", text, r.Last, r.First)
	case r.Step == 0:
		return r, fmt.Errorf("the range %s has a step of 0; give 1 or more", text)
	}
	r.Last -= (r.Last - r.First) % r.Step
	if r.Last == r.First {
		r.Step = 1
	}
	return r, nil
}

// tidyRanges invents no step, since a chunk's program may take all from its index to its end.
func tidyRanges(ranges []Range) (tidy []Range) {
	slices.SortFunc(ranges, byFirst)
	if !rising(ranges) {
		var indices []Index
		for _, r := range ranges {
			for i := range r.Count() {
				indices = append(indices, r.First+Index(i)*r.Step)
			}
		}
		slices.Sort(indices)
		ranges = ranges[:0]
		for _, index := range slices.Compact(indices) {
			ranges = append(ranges, Range{index, index, 1})
		}
	}
	for _, r := range ranges {
		if last := len(tidy) - 1; last >= 0 && tidy[last].Step == 1 && r.Step == 1 && tidy[last].Last == r.First-1 {
			tidy[last].Last = r.Last
		} else {
			tidy = append(tidy, r)
		}
	}
	return tidy
}

func rising(ranges []Range) bool {
	for i := 1; i < len(ranges); i++ {
		if ranges[i].First <= ranges[i-1].Last {
			return false
		}
	}
	return true
}

func (a *Array) check() error {
	switch {
	case len(a.Ranges) == 0 && (a.Chunk != 0 || a.Throttle != 0):
		return errors.New("--chunk and --throttle apply only to an array; add --array")
	case len(a.Ranges) > maxRanges:
		return fmt.Errorf("the array has %d separate ranges, and the most is %d; submit it in parts", len(a.Ranges), maxRanges)
	case a.Chunk < 0 || a.Chunk > MaxMembers || a.Throttle < 0 || a.Throttle > MaxMembers:
		return fmt.Errorf("--chunk and --throttle must be from 1 to %d", MaxMembers)
	case !rising(a.Ranges) || slices.ContainsFunc(a.Ranges, func(r Range) bool {
		return r.First < 0 || r.Last < r.First || r.Step < 1 || (r.Last-r.First)%r.Step != 0
	}):
		return errors.New("the array's ranges must rise and not overlap, and each must end on a step")
	}
	return cmp.Or(a.checkOrder(), a.checkSize())
}

func (a *Array) checkSize() error {
	if count := (&Array{Ranges: a.Ranges}).Count(); count > MaxMembers {
		return fmt.Errorf("the array has %d indices, and the most is %d; submit it in parts", count, MaxMembers)
	}
	return nil
}

func (a *Array) membersOf(r Range) int { return (r.Count()-1)/max(a.Chunk, 1) + 1 }

// Count is the number of members, and 0 for a plain job.
func (a *Array) Count() (count int) {
	for _, r := range a.Ranges {
		count += a.membersOf(r)
	}
	return count
}

// At gives the indices that a member covers. Its own is the first.
func (a *Array) At(member Ordinal) Range {
	rest, chunk := int(member), max(a.Chunk, 1)
	for _, r := range a.Ranges {
		if rest < a.membersOf(r) {
			return Range{r.First + Index(rest*chunk)*r.Step, r.First + Index(min((rest+1)*chunk, r.Count())-1)*r.Step, r.Step}
		}
		rest -= a.membersOf(r)
	}
	panic("the array has no such member")
}

// Find reports false for an index that is no member's own.
func (a *Array) Find(index Index) (Ordinal, bool) {
	before := 0
	for _, r := range a.Ranges {
		if offset, stride := int(index)-int(r.First), int(r.Step)*max(a.Chunk, 1); index <= r.Last {
			return Ordinal(before + offset/stride), offset >= 0 && offset%stride == 0
		}
		before += a.membersOf(r)
	}
	return 0, false
}

// IndicesOf gives the indices of some members, as few ranges as their runs allow.
func (a *Array) IndicesOf(members Set) (ranges []Range) {
	before := Ordinal(0)
	for _, r := range a.Ranges {
		stride, end := r.Step*Index(max(a.Chunk, 1)), before+Ordinal(a.membersOf(r))
		for own := members.Within(Run(before, end)); len(own) > 0; own = own[2:] {
			ranges = append(ranges, Range{r.First + Index(own[0]-before)*stride, r.First + Index(own[1]-1-before)*stride, stride})
		}
		before = end
	}
	return ranges
}

// SameMembers reports whether two arrays pair off member by member.
func (a *Array) SameMembers(other *Array) bool {
	if max(a.Chunk, 1) > 1 || max(other.Chunk, 1) > 1 {
		return a.Chunk == other.Chunk && slices.Equal(a.Ranges, other.Ranges)
	}
	// The same indices can be written in several ways, such as 1-5:2 and 1,3,5.
	mine, theirs := slices.Clone(a.Ranges), slices.Clone(other.Ranges)
	for len(mine) > 0 && len(theirs) > 0 && mine[0].First == theirs[0].First {
		alike := 1
		if mine[0].Step == theirs[0].Step {
			alike = min(mine[0].Count(), theirs[0].Count())
		}
		mine, theirs = skip(mine, alike), skip(theirs, alike)
	}
	return len(mine)+len(theirs) == 0
}

// skip takes some indices off the first range.
func skip(ranges []Range, count int) []Range {
	if count == ranges[0].Count() {
		return ranges[1:]
	}
	ranges[0].First += Index(count) * ranges[0].Step
	return ranges
}

// Text is what ParseOrderedArray reads. It leaves out the chunk.
func (a *Array) Text() string {
	items := make([]string, len(a.Ranges))
	for i := range a.Ranges {
		items[i] = a.Ranges[a.positionAt(i)].String()
	}
	if a.Throttle > 0 {
		return fmt.Sprint(strings.Join(items, ","), "%", a.Throttle)
	}
	return strings.Join(items, ",")
}
