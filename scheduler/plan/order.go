package plan

import (
	"iter"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// shortFirst gives the queue by time limit, and keeps the order of equals. It is a radix sort, so that the cost of a
// pass grows no faster than the queue. It sorts indexes, because the garbage collector would have to follow
// pointers.
func shortFirst(queue []queueEntry) iter.Seq[*queueEntry] {
	const digitBits = 11
	type key struct {
		length   timeline.Instant
		position int
	}
	from := make([]key, 0, len(queue))
	var longest timeline.Instant
	for i := range queue {
		if e := &queue[i]; e.turn != turnTaken {
			from = append(from, key{e.length, i})
			longest = max(longest, e.length%timeline.Horizon)
		}
	}
	to := make([]key, len(from))
	for shift := 0; (longest+1)>>shift > 0 && len(from) > 1; shift += digitBits {
		digit := func(k key) timeline.Instant { return min(k.length, longest+1) >> shift % (1 << digitBits) }
		var place [1<<digitBits + 1]int32
		for _, k := range from {
			place[digit(k)+1]++
		}
		for i := range 1 << digitBits {
			place[i+1] += place[i]
		}
		for _, k := range from {
			to[place[digit(k)]] = k
			place[digit(k)]++
		}
		from, to = to, from
	}
	return func(yield func(*queueEntry) bool) {
		for batch := range slices.Chunk(from, prefetchBatch) {
			// As in prefetch, reading a batch in a tight loop lets the processor overlap the cache misses.
			var entries [prefetchBatch]*queueEntry
			count := 0
			for _, k := range batch {
				if e := &queue[k.position]; e.turn != turnTaken {
					entries[count] = e
					count++
				}
			}
			for _, e := range entries[:count] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func asQueued(queue []queueEntry) iter.Seq[*queueEntry] {
	return func(yield func(*queueEntry) bool) {
		for i := range queue {
			if !yield(&queue[i]) {
				return
			}
		}
	}
}
