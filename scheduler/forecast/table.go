package forecast

import (
	"cmp"
	"maps"
	"math/bits"
	"sync"
	"time"
)

// table has the groups of one user, or those that are everyone's.
type table struct {
	groups map[groupKey]*group
	// backlogUntil is the latest of its runs' ends, each plus the time that the run had waited.
	backlogUntil time.Time
	// index is made at the first lookup, after which the table never changes.
	indexOnce sync.Once
	index     []indexEntry
}

func (t *table) clone() *table {
	if t == nil {
		return &table{groups: map[groupKey]*group{}}
	}
	return &table{groups: maps.Clone(t.groups), backlogUntil: t.backlogUntil}
}

// trim drops the groups that have gone longest with no run, the narrowest first. It gives the records that go with them.
func (t *table) trim() (dropped []Record) {
	for len(t.groups) > maxGroups {
		var oldest *group
		var oldestKey groupKey
		for key, g := range t.groups {
			if oldest == nil || cmp.Or(cmp.Compare(g.learnt, oldest.learnt), cmp.Compare(g.basis, oldest.basis)) < 0 {
				oldest, oldestKey = g, key
			}
		}
		delete(t.groups, oldestKey)
		if oldest.record != nil {
			dropped = append(dropped, Record{Kind: oldest.record.Kind})
		}
	}
	return dropped
}

// maxGroups bounds the memory and the storage of a user whose jobs all have new names.
const maxGroups = 512

// indexEntry has all that a waiting job's forecast needs. A planning pass looks up every job of a long queue, and
// a map would miss the processor's cache several times for each.
type indexEntry struct {
	key groupKey
	summary
	group *group
}

func (t *table) buildIndex() {
	t.index = make([]indexEntry, 1<<bits.Len(uint(len(t.groups)*3/2)))
	for key, g := range t.groups {
		*t.entryFor(key) = indexEntry{key, g.summary, g}
	}
}

// entryFor gives the key's entry, or the empty one where it would be.
func (t *table) entryFor(key groupKey) *indexEntry {
	for i := int(key >> 40); ; i++ {
		if entry := &t.index[i&(len(t.index)-1)]; entry.group == nil || entry.key == key {
			return entry
		}
	}
}

// find gives nil for a group with no runs. It may be called on nil.
func (t *table) find(key groupKey) *indexEntry {
	if t == nil {
		return nil
	}
	t.indexOnce.Do(t.buildIndex)
	if entry := t.entryFor(key); entry.group != nil {
		return entry
	}
	return nil
}
