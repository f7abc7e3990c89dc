package job

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A frame is one index of an array whose members each cover a chunk of indices.

// Redo narrows a member to some of its frames. The zero Redo is all of them.
type Redo struct {
	Frames Range `json:"frames"`
	// RestUndone means that the member's other frames have never succeeded, so the member cannot succeed by these alone.
	RestUndone bool `json:"rest_undone,omitempty"`
}

// Frames gives the indices that a member runs now.
func (j *Job) Frames() Range { return cmp.Or(j.Redo.Frames, j.Covers) }

// RedoFor gives what a member is to run for the sake of some frames. A program takes a first and a last frame, so that
// is all from the lowest to the highest. It also takes in the frames of an earlier Redo that are still to be done.
func (j *Job) RedoFor(frames []Range) (redo Redo, found bool) {
	var wanted Range
	add := func(index Index) {
		if !found {
			wanted, found = Range{index, index, j.Covers.Step}, true
		}
		wanted.First, wanted.Last = min(wanted.First, index), max(wanted.Last, index)
	}
	for _, r := range frames {
		for index := range r.within(j.Covers) {
			add(index)
		}
	}
	if found && j.Redo != (Redo{}) && j.State.Waiting() {
		add(j.Redo.Frames.First)
		add(j.Redo.Frames.Last)
	}
	if !found || wanted == j.Covers || j.State.Waiting() && j.Redo == (Redo{}) {
		return Redo{}, found
	}
	undone := j.Frames()
	if j.Redo.RestUndone {
		undone = j.Covers
	}
	return Redo{wanted, j.State != Succeeded && (wanted.First > undone.First || wanted.Last < undone.Last)}, true
}

// LeavesGaps reports whether the range that RedoFor gives would have frames that nobody has asked for.
func (j *Job) LeavesGaps(frames []Range) bool {
	if j.State.Waiting() {
		frames = append(slices.Clip(frames), j.Frames())
	}
	asked := map[Index]bool{}
	for _, r := range frames {
		for index := range r.within(j.Covers) {
			asked[index] = true
		}
	}
	indices := slices.Sorted(maps.Keys(asked))
	return len(indices) > 0 && int((indices[len(indices)-1]-indices[0])/j.Covers.Step)+1 > len(indices)
}

func (r Range) has(index Index) bool {
	return index >= r.First && index <= r.Last && (index-r.First)%r.Step == 0
}

// within gives the indices that another range has too.
func (r Range) within(other Range) iter.Seq[Index] {
	return func(yield func(Index) bool) {
		skipped := (max(int(other.First)-int(r.First), 0) + int(r.Step) - 1) / int(r.Step)
		for index := int(r.First) + skipped*int(r.Step); index <= int(min(r.Last, other.Last)); index += int(r.Step) {
			if other.has(Index(index)) && !yield(Index(index)) {
				return
			}
		}
	}
}

func (j *Job) describeUndone() string {
	return fmt.Sprintf("ran %s, but the rest of %s has not succeeded; `tessel requeue %s` runs all of it", j.Redo.Frames, j.Covers, j.ID.Word())
}

// CheckFrames refuses ranges that no array could have.
func CheckFrames(frames []Range) error { return (&Array{Ranges: frames}).check() }

// Chunked reports whether members cover several frames.
func (a *Array) Chunked() bool { return a.Chunk > 1 }

// Frames is the number of indices.
func (a *Array) Frames() int { return (&Array{Ranges: a.Ranges}).Count() }

// FramesDone counts those of an array's members that have succeeded.
func (j *Job) FramesDone() int {
	all := &j.Request.Array
	if j.Members.Succeeded == all.Count() {
		return all.Frames()
	}
	return min(j.Members.Succeeded*max(all.Chunk, 1)-j.Members.FramesShort, all.Frames())
}

// MembersWith gives the members of an array that have any of some frames.
func (j *Job) MembersWith(frames []Range) (ids []ID, err error) {
	all := &j.Request.Array
	if all.Count() == 0 {
		return nil, fmt.Errorf("job %s is not an array, so it has no frames", j.ID)
	}
	for _, wanted := range frames {
		for _, r := range all.Ranges {
			next := Index(-1)
			for index := range wanted.within(r) {
				if index <= next {
					continue
				}
				member, _ := all.Find(index)
				ids, next = append(ids, j.MemberID(member)), all.At(member).Last
				if len(ids) > mostInSpan {
					return nil, fmt.Errorf("name the frames of at most %d members at once", mostInSpan)
				}
			}
		}
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("job %s has no frame among %s; its indices are %.80s", j.ID, (&Array{Ranges: frames}).Text(), all.Text())
	}
	return slices.Compact(ids), nil
}
