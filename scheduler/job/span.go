package job

import (
	"fmt"
	"regexp"
	"sync"
)

// mostInSpan is as many ids as the controller takes in one request.
const mostInSpan = 10_000

// Span is some of an array's members, written as 12_1-50, 12[3,7,20-30] or 12_[3-9].
type Span struct {
	Array   ID
	indices Array
}

var spanPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+)(?:_(\d+[-,][-,:x\d]*)|\[(\d+[-,][-,:x\d]*)\]|_\[(\d[-,:x\d]*)(?:%\d+)?\])(?:\..*)?$`)
})

// ParseSpan gives nil for a text that does not look like one, such as a single id.
func ParseSpan(text string) (span *Span, err error) {
	parts := spanPattern().FindStringSubmatch(text)
	if parts == nil {
		return nil, nil
	}
	span = &Span{}
	if span.Array, err = ParseID(parts[1]); err == nil {
		span.indices, err = ParseArray(parts[2] + parts[3] + parts[4])
	}
	return span, err
}

// ParseFrames reads an id or a span as an array and some of its indices. It gives the zero ID for a text that is neither.
func ParseFrames(text string) (array ID, indices []Range) {
	if span, err := ParseSpan(text); span != nil && err == nil {
		return span.Array, span.indices.Ranges
	}
	id, err := ParseID(text)
	if err != nil {
		return ID{}, nil
	}
	if id.Member {
		indices = []Range{{id.Index, id.Index, 1}}
	}
	return id.Array(), indices
}

// Members gives those whose own index is in the span. A range that begins inside a chunk is refused:
// to take that member would touch indices that were not named, and to leave it would miss some that were.
func (s *Span) Members(array *Job) (ids []ID, err error) {
	all := &array.Request.Array
	if all.Count() == 0 {
		return nil, fmt.Errorf("job %s is not an array", array.ID)
	}
	for _, r := range s.indices.Ranges {
		if err := array.CheckNotInsideChunk(r.First); err != nil {
			return nil, err
		}
		for i := range r.Count() {
			index := r.First + Index(i)*r.Step
			if _, found := all.Find(index); found {
				ids = append(ids, ID{array.ID.Number, index, true})
			}
			if len(ids) > mostInSpan {
				return nil, fmt.Errorf("name at most %d members at once", mostInSpan)
			}
		}
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("job %s has no member among %s; its indices are %.80s", array.ID, s.indices.Text(), all.Text())
	}
	return ids, nil
}

// CheckNotInsideChunk names the member of an array that covers an index, if the index is not that member's own.
func (j *Job) CheckNotInsideChunk(index Index) error {
	for _, r := range j.Request.Array.Ranges {
		if index < r.First || index > r.Last || (index-r.First)%r.Step != 0 {
			continue
		}
		if member, own := j.Request.Array.Find(index); !own {
			return fmt.Errorf("index %d is part of the member %s, which covers %s", index, j.MemberID(member).Word(), j.Request.Array.At(member))
		}
	}
	return nil
}
