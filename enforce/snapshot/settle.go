package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// settlement moves what an attempt wrote from its working copy to the work tree. It deletes only what it knows to be
// no result, and never a folder that still has anything.
type settlement struct {
	*Run
	tree *index
	// earlier are the paths that earlier attempts wrote.
	earlier map[string]bool
	// began is by the file system's own clock.
	began time.Time
	// earlierApart is what keptApart gave at the start.
	earlierApart map[string]string
	// moved are paths in the work tree, and apart has pairs for the job's apartList.
	moved, apart []string
	// apartNames are for the owner to read.
	apartNames []string
	failure    error
}

// settle gives what the owner should be told.
func (r *Run) settle() (notes []string) {
	unlock, err := r.store().lock("runs", unix.LOCK_EX)
	if err != nil {
		return []string{r.leftBehind(err)}
	}
	defer unlock()
	info, err := os.Stat(r.path(runFile))
	if err != nil { // It has been settled, or its copy was never finished, and nothing ran there.
		if errors.Is(err, fs.ErrNotExist) {
			_ = os.RemoveAll(r.path())
		}
		return nil
	}
	m, err := r.store().manifest(r.ID)
	if err != nil {
		return []string{r.leftBehind(err)}
	}
	s := &settlement{Run: r, tree: indexOf(m), earlier: r.written(), earlierApart: r.keptApart(), began: info.ModTime()}
	s.followRenames()
	s.settleFolder(r.Mirrored())
	s.record(s.writtenList(), s.moved)
	s.record(s.apartList(), s.apart)
	if len(s.apartNames) > 0 {
		notes = append(notes, "you or another job had changed the same files meanwhile, so this job's are beside them: "+job.List(s.apartNames))
	}
	if err := cmp.Or(s.failure, os.Remove(r.path("tree"))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return append(notes, r.leftBehind(err))
	}
	_ = os.RemoveAll(r.path()) // Only marks are left.
	return notes
}

func (r *Run) leftBehind(cause error) string {
	return fmt.Sprintf("some of what the job wrote is still in %s: %v", r.path("tree"), cause)
}

func (s *settlement) check(err error) { s.failure = cmp.Or(s.failure, err) }

// standsFor gives the path in the work tree that a link of the copy was made for, or "" for any other file.
func standsFor(path string) string {
	target, _ := os.Readlink(path)
	if !strings.HasPrefix(target, linkMark+"/") {
		return ""
	}
	return target[len(linkMark):]
}

// followRenames does to the work tree what the job did to links, as in `mv last.pt previous.pt`. It comes first, since
// a new file may have taken the old name.
func (s *settlement) followRenames() {
	renames := map[string]string{}
	_ = filepath.WalkDir(s.path("tree"), func(path string, entry fs.DirEntry, err error) error { // What it misses is moved as a link.
		if err == nil && entry.Type() == fs.ModeSymlink {
			if old := standsFor(path); old != "" && s.inCopy(old) != path && standsFor(s.inCopy(old)) != old {
				renames[old] = path
			}
		}
		return nil
	})
	for old, link := range renames {
		// It takes the link's place, and is then moved like anything that the job wrote.
		if os.Remove(link) == nil && os.Rename(old, link) != nil {
			s.check(os.Symlink(old, link))
		}
	}
}

func (s *settlement) settleFolder(inTree string) {
	entries, err := os.ReadDir(s.inCopy(inTree))
	if !errors.Is(err, fs.ErrNotExist) {
		s.check(err)
	}
	for _, entry := range entries {
		s.settleEntry(filepath.Join(inTree, entry.Name()), entry)
	}
}

func (s *settlement) settleEntry(inTree string, entry fs.DirEntry) {
	own, inside := s.inCopy(inTree), strings.TrimPrefix(inTree, string(s.Root)+"/")
	original := s.tree.files[inside]
	switch there, err := os.Stat(inTree); {
	case entry.IsDir() && isCache(inTree):
		s.check(os.RemoveAll(own))
	case entry.IsDir() && (err == nil && there.IsDir() || s.tree.isFolder[inside] || job.IsWithin(string(s.Root), inTree)):
		s.settleFolder(inTree)
		_ = os.Remove(own) // It stays if anything in it could not be moved.
	case standsFor(own) == inTree || original != nil && isUnchanged(own, entry, original):
		s.check(os.Remove(own))
	default:
		s.move(own, inTree, original)
	}
}

func isUnchanged(path string, entry fs.DirEntry, original *file) bool {
	if original.Link != "" || !entry.Type().IsRegular() {
		target, _ := os.Readlink(path)
		return original.Link != "" && target == string(original.Link)
	}
	info, err := entry.Info()
	return err == nil && info.Size() == original.Size && (info.ModTime().UnixNano() == original.Modified || hashOf(path) == original.Hash)
}

// mayReplace holds where the job would have overwritten a file had it run in the work tree, and nobody's later work is in that.
func (s *settlement) mayReplace(own, inTree string, there fs.FileInfo, original *file) bool {
	if info, err := os.Lstat(own); err != nil || info.IsDir() || there.IsDir() {
		return false
	}
	switch untouched := !there.ModTime().After(s.began); {
	case s.earlier[inTree]:
		return untouched || isSame(own, inTree)
	case original != nil:
		return original.Link == "" && hashOf(inTree) == original.Hash || isSame(own, inTree)
	default:
		return untouched && !isCode(inTree) || isSame(own, inTree)
	}
}

func isSame(own, inTree string) bool {
	hash := hashOf(own)
	return hash != job.Hash{} && hash == hashOf(inTree)
}

func (s *settlement) move(own, inTree string, original *file) {
	s.pointLinksHome(own)
	to := s.placeFor(own, inTree, original)
	if to != inTree {
		s.apart, s.apartNames = append(s.apart, inTree, to), append(s.apartNames, strings.TrimPrefix(to, string(s.Root)+"/"))
	}
	if isOneFile(own, to) { // Renaming one hard link to another would leave both.
		s.check(os.Remove(own))
		return
	}
	err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(own, to))
	if s.check(err); err == nil && to == inTree && (original != nil || isCode(inTree)) {
		s.moved = append(s.moved, inTree)
	}
}

// placeFor gives the file's own path in the work tree, or one beside it if someone else's work is there.
func (s *settlement) placeFor(own, inTree string, original *file) string {
	if apart := s.earlierApart[inTree]; apart != "" {
		if there, err := os.Lstat(apart); err == nil && !there.IsDir() && (isOneFile(own, apart) || !there.ModTime().After(s.began)) {
			return apart
		}
	}
	if there, err := os.Lstat(inTree); err != nil || s.mayReplace(own, inTree, there, original) {
		return inTree
	}
	extension := filepath.Ext(inTree)
	apart := fmt.Sprintf("%s.job%s%s", strings.TrimSuffix(inTree, extension), s.Attempt.Job.Word(), extension)
	for exists(apart) {
		apart += "~"
	}
	return apart
}

func isOneFile(a, b string) bool {
	first, firstErr := os.Lstat(a)
	second, secondErr := os.Lstat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// pointLinksHome mends the job's own links into the working copy, such as one to its latest checkpoint.
func (s *settlement) pointLinksHome(top string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // A link that is missed is moved as it is.
		if err != nil || entry.Type() != fs.ModeSymlink {
			return nil //nolint:nilerr // As above.
		}
		if target, _ := os.Readlink(path); job.IsWithin(target, s.path("tree")) && os.Remove(path) == nil {
			s.check(os.Symlink(filepath.Join(s.Mirrored(), strings.TrimPrefix(target, s.path("tree"))), path))
		}
		return nil
	})
}

// record adds some paths to a list.
func (s *settlement) record(listPath string, paths []string) {
	if len(paths) == 0 {
		return
	}
	list, err := os.OpenFile(listPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = list.WriteString(strings.Join(paths, "\x00") + "\x00")
		err = errors.Join(err, list.Close())
	}
	s.check(err)
}
