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

// highestKey scans into bytes, which skips unescaping, so that the key compares as it does in the database.
func (s *Store) highestKey(ctx context.Context, owner job.UID) (job.Key, error) {
	var highest []byte
	err := s.each(ctx, func(rows scanner) error { return rows.Scan(&highest) },
		"SELECT max(request_key) FROM jobs WHERE uid = ? AND request_key IS NOT NULL", int64(owner))
	return job.Key(highest), err
}

// keyWatermarks lets most submissions skip the lookup of their key, which would be a fifth of their cost. This works
// because the keys that clients generate rise with time.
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

// surelyUnused reports true if the key is certainly new. With false, the caller must ask the database.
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

// remember must be called before the write, because a write that reports an error may still have been stored.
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

// reset drops all watermarks, because another controller may have stored keys meanwhile.
func (k *keyWatermarks) reset() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.byUser = nil
}
