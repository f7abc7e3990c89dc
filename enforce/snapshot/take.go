package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Bounds on a snapshot. Each attempt copies all of it.
const (
	MaxBytes = 512 * inventory.MiB
	MaxFiles = 100_000
)

// atOnce is how many files are read or written side by side, which hides the delays of a network file system.
const atOnce = 8

// Taken is a snapshot that has just been stored.
type Taken struct {
	job.Snapshot
	manifest *manifest
}

// Has reports whether a path is one of the snapshot's files, or a folder above one.
func (t *Taken) Has(path string) bool {
	inside, err := filepath.Rel(string(t.Root), path)
	return err == nil && (inside == "." || slices.ContainsFunc(t.manifest.Files, func(f file) bool { return job.IsWithin(string(f.Path), inside) }))
}

// Open gives a snapshot that was taken earlier.
func Open(snapshot job.Snapshot) (*Taken, error) {
	s := store(snapshot.Store)
	m, err := s.manifest(snapshot.ID)
	if err == nil {
		err = os.Chtimes(s.manifestPath(snapshot.ID), time.Now(), time.Now())
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the snapshot is not in %s: it has been deleted, or this machine lacks that disk", snapshot.Store)
	}
	return &Taken{snapshot, m}, err
}

// Take stores the work tree that a folder is in.
func Take(folder string) (*Taken, error) {
	out, err := git(context.Background(), folder, "rev-parse", "--show-toplevel", "--absolute-git-dir")
	root, gitFolder, _ := strings.Cut(strings.TrimSuffix(out, "\n"), "\n")
	if err != nil {
		return nil, fmt.Errorf("--snapshot takes the git work tree that the job's folder is in, which `git init` makes; %w", err)
	}
	t := &taker{store: store(filepath.Join(gitFolder, fmt.Sprint("tessel-", os.Geteuid()))), root: root, began: time.Now()}
	if err := cmp.Or(t.list(""), t.checkSize()); err != nil {
		return nil, err
	}
	id, err := t.save()
	if err != nil {
		return nil, fmt.Errorf("cannot store the snapshot: %w", err)
	}
	return &Taken{job.Snapshot{Root: job.Raw(root), Store: job.Raw(t.store), ID: id}, &t.manifest}, nil
}

type taker struct {
	store
	manifest manifest
	root     string
	began    time.Time
	// stamps has one for each of the manifest's files.
	stamps []stamp
}

// stamp changes whenever a file does, whatever is done to its time of modification.
type stamp struct {
	Inode   uint64 `json:"inode"`
	Changed int64  `json:"changed_ns"`
	Size    int64  `json:"size"`
}

// sighting is a file's content while it had a stamp.
type sighting struct {
	stamp
	Hash job.Hash `json:"hash"`
}

// list takes a repository by its path from the top.
func (t *taker) list(within string) error {
	paths, err := listFiles(filepath.Join(t.root, within))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) { // A file with a conflict is listed more than once.
		if len(t.manifest.Files) > MaxFiles || err != nil {
			break
		}
		err = t.add(filepath.Join(within, path))
	}
	return err
}

func (t *taker) add(path string) error {
	whole := filepath.Join(t.root, path)
	info, err := os.Lstat(whole)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	next := file{Path: job.Raw(path)}
	switch mode := info.Mode(); {
	case mode.IsRegular():
		next.Mode, next.Size, next.Modified = mode.Perm(), info.Size(), info.ModTime().UnixNano()
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(whole)
		if next.Link = job.Raw(target); err != nil {
			return err
		}
	default:
		if _, err := os.Lstat(filepath.Join(whole, ".git")); err == nil {
			return t.list(path)
		}
		return nil
	}
	status, _ := info.Sys().(*syscall.Stat_t)
	t.manifest.Files, t.stamps = append(t.manifest.Files, next), append(t.stamps, stamp{status.Ino, status.Ctim.Nano(), info.Size()})
	return nil
}

func (t *taker) checkSize() error {
	const remedy = "put what is not code in .gitignore, and the job will still find it where it lies"
	var total inventory.Bytes
	inFolder := map[string]int{}
	for _, f := range t.manifest.Files {
		top, _, _ := strings.Cut(string(f.Path), "/")
		total += inventory.Bytes(f.Size)
		inFolder[top]++
	}
	if len(t.manifest.Files) > MaxFiles {
		fullest := slices.MaxFunc(slices.Sorted(maps.Keys(inFolder)), func(a, b string) int { return inFolder[a] - inFolder[b] })
		return fmt.Errorf("the work tree has over %d files, which is the most for a snapshot, and %s has many of them; %s", MaxFiles, fullest, remedy)
	}
	if total <= MaxBytes {
		return nil
	}
	var largest []string
	for _, f := range slices.SortedFunc(slices.Values(t.manifest.Files), func(a, b file) int { return cmp.Compare(b.Size, a.Size) })[:min(5, len(t.manifest.Files))] {
		largest = append(largest, fmt.Sprintf("%s (%s)", f.Path, inventory.Bytes(f.Size)))
	}
	return fmt.Errorf("the work tree has %s, and the most for a snapshot is %s; its largest files are %s; %s", total, MaxBytes, strings.Join(largest, ", "), remedy)
}

func (t *taker) save() (id job.Hash, err error) {
	if err := t.create(); err != nil {
		return id, err
	}
	unlock, err := t.lock("objects", unix.LOCK_SH)
	if err != nil {
		return id, err
	}
	defer unlock()
	if err := t.storeContents(); err != nil {
		return id, err
	}
	t.noteIgnoredCode()
	text, _ := json.Marshal(t.manifest) // Nothing in it can fail.
	id, _, err = t.put(bytes.NewReader(text), t.manifestPath)
	return id, err
}

func (t *taker) storeContents() error {
	// A file that changes again within one tick of the file system's clock could keep its stamp.
	const tick = 2 * time.Second
	before, stored := map[job.Raw]sighting{}, map[string]bool{}
	_ = readJSON(t.path("latest"), &before) // Without it, every file is read.
	objects, err := os.ReadDir(t.path("objects"))
	if err != nil {
		return err
	}
	for _, object := range objects {
		stored[t.path("objects", object.Name())] = true
	}
	var readers errgroup.Group
	readers.SetLimit(atOnce)
	for i := range t.manifest.Files {
		f := &t.manifest.Files[i]
		if seen := before[f.Path]; f.Link != "" || seen.stamp == t.stamps[i] && stored[t.object(seen.Hash)] {
			f.Hash = seen.Hash
			continue
		}
		readers.Go(func() error { return t.storeContent(f, stored) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	now := map[job.Raw]sighting{}
	for i, f := range t.manifest.Files {
		if f.Link == "" && t.stamps[i].Changed < t.began.Add(-tick).UnixNano() {
			now[f.Path] = sighting{t.stamps[i], f.Hash}
		}
	}
	text, _ := json.Marshal(now) // Nothing in it can fail.
	_, _, err = t.put(bytes.NewReader(text), func(job.Hash) string { return t.path("latest") })
	return err
}

func (t *taker) storeContent(f *file, stored map[string]bool) error {
	path := filepath.Join(t.root, string(f.Path))
	if len(stored) > 0 {
		if f.Hash = hashOf(path); stored[t.object(f.Hash)] {
			return nil
		}
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	f.Hash, f.Size, err = t.put(content, t.object)
	return err
}

// isCode holds for a file that a program could pick up by itself, and so run.
func isCode(path string) bool {
	return slices.Contains([]string{".py", ".pyx", ".sh", ".bash", ".R", ".r", ".jl", ".lua", ".js", ".m", ".c", ".cc", ".cpp", ".cu", ".h"}, filepath.Ext(path))
}

func (t *taker) noteIgnoredCode() {
	tree := indexOf(&t.manifest)
	for _, folder := range tree.folders {
		entries, _ := os.ReadDir(filepath.Join(t.root, folder)) // Its files have just been read.
		for _, entry := range entries {
			if path := filepath.Join(folder, entry.Name()); isCode(path) && tree.files[path] == nil {
				t.manifest.IgnoredCode = append(t.manifest.IgnoredCode, job.Raw(path))
			}
		}
	}
}

// index finds a manifest's entries by their paths.
type index struct {
	files map[string]*file
	// folders are those above any file, each after its parent.
	folders  []string
	isFolder map[string]bool
}

func indexOf(m *manifest) *index {
	tree := &index{files: map[string]*file{}, isFolder: map[string]bool{}}
	tree.addFolder(".")
	for i, f := range m.Files {
		tree.files[string(f.Path)] = &m.Files[i]
		tree.addFolder(filepath.Dir(string(f.Path)))
	}
	return tree
}

func (x *index) addFolder(path string) {
	if !x.isFolder[path] {
		x.isFolder[path] = true
		x.addFolder(filepath.Dir(path))
		x.folders = append(x.folders, path)
	}
}
