package store

import (
	"context"
	"sync"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// JobWithKey gives the zero ID if the user has submitted nothing with that key.
func (s *Store) JobWithKey(ctx context.Context, owner job.UID, key job.Key) (id job.ID, err error) {
	if surelyUnused, err := s.keys.surelyUnused(owner, key, func() (job.Key, error) { return s.highestKey(ctx, owner) }); surelyUnused || err != nil {
		return id, err
	}
	err = s.each(ctx, func(rows scanner) error { return rows.Scan(&id.Number) },
		"SELECT number FROM jobs WHERE uid = ? AND request_key = ?", int64(owner), string(key))
	return id, err
}

// highestKey is read as bytes, so it is as the engine stores and orders it.
func (s *Store) highestKey(ctx context.Context, owner job.UID) (job.Key, error) {
	var highest []byte
	err := s.each(ctx, func(rows scanner) error { return rows.Scan(&highest) },
		"SELECT max(request_key) FROM jobs WHERE uid = ? AND request_key IS NOT NULL", int64(owner))
	return job.Key(highest), err
}

// keyWatermarks spare most submissions a read, which would be a fifth of their cost. The keys that clients make rise with time.
type keyWatermarks struct {
	mutex  sync.Mutex
	byUser map[job.UID]*keyWatermark
}

// keyWatermark has every stored key of a user either at or below its floor, or in one of its sets.
type keyWatermark struct {
	floor        job.Key
	floorLoaded  bool
	older, newer map[job.Key]bool
}

// keysPerSet is well above the number that may arrive out of order.
const keysPerSet = 2048

func (k *keyWatermarks) of(owner job.UID) *keyWatermark {
	if k.byUser == nil {
		k.byUser = map[job.UID]*keyWatermark{}
	}
	if k.byUser[owner] == nil {
		k.byUser[owner] = &keyWatermark{newer: map[job.Key]bool{}}
	}
	return k.byUser[owner]
}

// surelyUnused is false where only the database can tell.
func (k *keyWatermarks) surelyUnused(owner job.UID, key job.Key, highest func() (job.Key, error)) (bool, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	h := k.of(owner)
	if !h.floorLoaded {
		floor, err := highest()
		if err != nil {
			return false, err
		}
		h.floor, h.floorLoaded = max(h.floor, floor), true
	}
	return key > h.floor && !h.older[key] && !h.newer[key] && escape(string(key)) == string(key), nil
}

// remember comes before a write, since one that fails may have been stored all the same.
func (k *keyWatermarks) remember(jobs []*job.Job) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, j := range jobs {
		h := k.of(j.Owner.UID)
		if j.Key > h.floor && !h.older[j.Key] {
			h.newer[j.Key] = true
		}
		if len(h.newer) >= keysPerSet {
			for key := range h.older {
				h.floor = max(h.floor, key)
			}
			h.older, h.newer = h.newer, map[job.Key]bool{}
		}
	}
}

// reset is for when another controller may have written.
func (k *keyWatermarks) reset() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.byUser = nil
}
