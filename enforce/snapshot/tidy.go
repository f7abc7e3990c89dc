package snapshot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Tidy deletes, at most once a day, the snapshots of a store that have not been used for some time and that no job needs. It
// first moves to the work tree what ended jobs have left in working copies. It takes the snapshots of the jobs that
// have not ended.
func Tidy(folder job.Raw, keep time.Duration, inUse func() (map[job.Hash][]job.Number, error)) error {
	s := store(folder)
	if !isOlder(s.path("tidied"), job.Day) && exists(s.path("tidied")) {
		return nil
	}
	unlock, err := s.lock("objects", unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return nil // A snapshot is being taken, which will be followed by another try.
	}
	defer unlock()
	needed, err := inUse()
	if err != nil {
		return err
	}
	for _, run := range s.runs() {
		if !slices.Contains(needed[run.ID], run.Attempt.Job.Number) && isOlder(run.path(runFile), keep) {
			run.settle()
		}
	}
	for _, run := range s.runs() {
		needed[run.ID] = append(needed[run.ID], run.Attempt.Job.Number)
	}
	if err := s.dropUnused(keep, needed); err != nil {
		return err
	}
	return os.WriteFile(s.path("tidied"), []byte("\n"), 0o600)
}

func isOlder(path string, age time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

func (s store) dropUnused(keep time.Duration, needed map[job.Hash][]job.Number) error {
	manifests, err := os.ReadDir(s.path("manifests"))
	if err != nil {
		return err
	}
	var kept []job.Hash
	for _, entry := range manifests {
		var id job.Hash
		if id.UnmarshalText([]byte(entry.Name())) != nil {
			continue
		}
		if needed[id] != nil || !isOlder(s.manifestPath(id), keep) {
			kept = append(kept, id)
			continue
		}
		lists, _ := filepath.Glob(s.path("written", fmt.Sprintf("%.4x-*", id[:]))) // At worst a few short lists stay.
		for _, path := range append(lists, s.manifestPath(id)) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if err != nil || len(kept) == len(manifests) {
		return err
	}
	return s.dropObjectsBut(kept)
}

func (s store) dropObjectsBut(snapshots []job.Hash) error {
	used := map[string]bool{}
	for _, id := range snapshots {
		m, err := s.manifest(id)
		if err != nil {
			return err
		}
		for _, f := range m.Files {
			used[s.object(f.Hash)] = true
		}
	}
	objects, err := os.ReadDir(s.path("objects"))
	for _, object := range objects {
		if path := s.path("objects", object.Name()); !used[path] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
