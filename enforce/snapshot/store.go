// Package snapshot keeps copies of git work trees on their owner's disk, and gives each attempt a working copy to run in.
// All of it runs as that user.
//
// A store is a private folder inside the repository's own, which `git clean` leaves alone. It has:
//
//	objects/HASH     a file's content, once
//	manifests/HASH   the files of one snapshot. Its time is that of its last use
//	latest           what was last seen of each file, so that one which has not changed is not read again
//	written/KEY      the paths that a job's attempts and members have written to the work tree
//	runs/KEY/tree    an attempt's working copy
//	runs/KEY/on/NODE a mark for each node on which that attempt has yet to end
package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// manifest lists a snapshot's files, by their paths from the top of the work tree.
type manifest struct {
	Files []file `json:"files"`
	// IgnoredCode are the source files beside those that git ignored. Any other that a job comes upon was written since.
	IgnoredCode []job.Raw `json:"ignored_code,omitempty"`
}

type file struct {
	Path job.Raw `json:"path"`
	// Link is the target of a symbolic link. The rest is for a plain file.
	Link     job.Raw     `json:"link,omitempty"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"modified_ns,omitempty"`
	Hash     job.Hash    `json:"hash,omitzero"`
}

type store string

func (s store) path(parts ...string) string {
	return filepath.Join(append([]string{string(s)}, parts...)...)
}

func (s store) object(hash job.Hash) string { return s.path("objects", fmt.Sprintf("%x", hash[:])) }

func (s store) manifestPath(id job.Hash) string { return s.path("manifests", fmt.Sprintf("%x", id[:])) }

func (s store) create() error {
	if err := os.Mkdir(string(s), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err := s.checkPrivate()
	for _, name := range []string{"objects", "manifests", "written", "runs"} {
		if err == nil {
			err = os.MkdirAll(s.path(name), 0o700)
		}
	}
	return err
}

// checkPrivate refuses a store that another member of a shared repository has made.
func (s store) checkPrivate() error {
	var status unix.Stat_t
	if err := unix.Lstat(string(s), &status); err != nil {
		return &fs.PathError{Op: "stat", Path: string(s), Err: err}
	}
	if status.Mode&unix.S_IFMT != unix.S_IFDIR || int(status.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of your own; move it away", s)
	}
	if status.Mode&0o077 != 0 {
		return os.Chmod(string(s), 0o700)
	}
	return nil
}

// lock takes one of flock's kinds. A file system that has no locks is used without them.
func (s store) lock(name string, kind int) (unlock func(), err error) {
	held, err := os.OpenFile(s.path(name+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = unix.Flock(int(held.Fd()), kind)
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(err, held.Close())
	}
	return func() { _ = held.Close() }, nil
}

func (s store) manifest(id job.Hash) (*manifest, error) {
	m := &manifest{}
	return m, readJSON(s.manifestPath(id), m)
}

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// put writes a file under a name that may depend on its content, so that no reader sees part of it.
func (s store) put(content io.Reader, pathOf func(job.Hash) string) (hash job.Hash, size int64, err error) {
	fresh, err := os.CreateTemp(s.path("objects"), "new-")
	if err != nil {
		return hash, 0, err
	}
	defer os.Remove(fresh.Name())
	sum := sha256.New()
	size, err = io.Copy(io.MultiWriter(fresh, sum), content)
	if err := errors.Join(err, fresh.Close()); err != nil {
		return hash, 0, err
	}
	hash = job.Hash(sum.Sum(nil))
	return hash, size, os.Rename(fresh.Name(), pathOf(hash))
}

// hashOf is zero for what is no plain file, or cannot be read.
func hashOf(path string) (hash job.Hash) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return hash
	}
	content, err := os.Open(path)
	if err != nil {
		return hash
	}
	defer content.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, content); err != nil {
		return hash
	}
	return job.Hash(sum.Sum(nil))
}
