package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Run is one attempt's use of a snapshot.
//
// Its working copy has the snapshot's files, and beside them a link to everything else in the work tree. So ignored data is
// read where it lies, and what is written into an ignored folder is there at once. Anything else that the job writes is
// moved to the work tree when the attempt ends.
type Run struct {
	job.Snapshot
	Attempt job.AttemptID `json:"attempt"`
}

// linkMark begins the target of each link that stands for a file of the work tree. It changes nothing of where that leads.
const linkMark = "/."

const runFile = "run.json"

func (r *Run) store() store { return store(r.Store) }

func (r *Run) path(parts ...string) string {
	return filepath.Join(append([]string{r.RunFolder(r.Attempt)}, parts...)...)
}

// inCopy gives the place in the working copy of a path beneath the mirrored folder.
func (r *Run) inCopy(path string) string {
	return r.path("tree", strings.TrimPrefix(path, r.Mirrored()))
}

// writtenList is shared by an array's members.
func (r *Run) writtenList() string {
	return r.store().path("written", fmt.Sprintf("%.4x-%d", r.ID[:], r.Attempt.Job.Number))
}

// written are the paths that earlier attempts left in the work tree. Those are results, so a later one gets them and not the snapshot's.
func (r *Run) written() map[string]bool {
	text, _ := os.ReadFile(r.writtenList()) // Most jobs have none.
	paths := map[string]bool{}
	for path := range bytes.SplitSeq(text, []byte{0}) {
		paths[string(path)] = true
	}
	return paths
}

// apartList is the job's own, also in an array. It has pairs of paths.
func (r *Run) apartList() string {
	return r.store().path("written", fmt.Sprintf("%.4x-%s.apart", r.ID[:], r.Attempt.Job.Word()))
}

// keptApart maps each path that an earlier attempt wrote, but that someone else had changed, to where the job's version was put.
// A later attempt gets that version, so that it goes on from its own checkpoint.
func (r *Run) keptApart() map[string]string {
	text, _ := os.ReadFile(r.apartList()) // Most jobs have none.
	places := map[string]string{}
	for pair := range slices.Chunk(strings.Split(string(text), "\x00"), 2) {
		if len(pair) == 2 {
			places[pair[0]] = pair[1]
		}
	}
	return places
}

// Join marks the attempt as being on a node. On its first node, it also makes the working copy.
func (r *Run) Join(node inventory.NodeName, first bool, folder string) error {
	taken, err := Open(r.Snapshot)
	if err == nil {
		err = r.store().checkPrivate()
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(r.path("on"), 0o700), os.WriteFile(r.path("on", string(node)), nil, 0o600))
	}
	if err != nil {
		return err
	}
	if !first { // It tries to enter the folder before the first node may have made the copy. The job starts only after both.
		return os.MkdirAll(folder, 0o777)
	}
	// An attempt whose node was lost has left its results in its own copy.
	for _, earlier := range r.store().runs() {
		if earlier.Attempt.Job == r.Attempt.Job && earlier.ID == r.ID && earlier.Attempt.Number < r.Attempt.Number {
			earlier.settle()
		}
	}
	if err := r.build(taken.manifest, folder); err != nil {
		return errors.Join(err, os.RemoveAll(r.path("tree"))) // Nothing has run in it.
	}
	text, _ := json.Marshal(r) // Nothing in it can fail.
	return os.WriteFile(r.path(runFile), text, 0o600)
}

// runs gives those whose working copies were finished.
func (s store) runs() (runs []*Run) {
	entries, _ := os.ReadDir(s.path("runs")) // What cannot be read is left alone.
	for _, entry := range entries {
		if run := (&Run{}); readJSON(s.path("runs", entry.Name(), runFile), run) == nil && run.RunFolder(run.Attempt) == s.path("runs", entry.Name()) {
			runs = append(runs, run)
		}
	}
	return runs
}

// Enclosing gives the run whose working copy a folder is in, and the folder of the work tree that it stands for; or nil.
func Enclosing(folder string) (run *Run, inTree string) {
	for top := folder; strings.Contains(top, "/runs/"); top = filepath.Dir(top) {
		if run = (&Run{}); filepath.Base(top) == "tree" && readJSON(filepath.Join(top, "..", runFile), run) == nil && run.path("tree") == top {
			return run, filepath.Join(run.Mirrored(), strings.TrimPrefix(folder, top))
		}
	}
	return nil, folder
}

// build takes the job's folder, by its path in the working copy.
func (r *Run) build(m *manifest, folder string) error {
	tree, written, root := indexOf(m), r.written(), string(r.Root)
	if err := os.MkdirAll(r.inCopy(root), 0o777); err != nil {
		return err
	}
	for _, inside := range tree.folders[1:] {
		if err := os.MkdirAll(r.inCopy(filepath.Join(root, inside)), 0o777); err != nil {
			return err
		}
	}
	for inTree, apart := range r.keptApart() {
		// A hard link leaves the file in sight. If it has been deleted, the job gets what it would have had without it.
		if os.MkdirAll(filepath.Dir(r.inCopy(inTree)), 0o777) == nil && os.Link(apart, r.inCopy(inTree)) == nil {
			written[inTree] = true
		}
	}
	var writers errgroup.Group
	writers.SetLimit(atOnce)
	for _, f := range m.Files {
		if inTree := filepath.Join(root, string(f.Path)); !written[inTree] {
			writers.Go(func() error { return r.copyOut(&f, r.inCopy(inTree)) })
		}
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	// The job's own folder may be an ignored one. As a link it would lead out of the copy, by way of "..".
	own, _ := filepath.Rel(r.inCopy(root), folder)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	tree.addFolder(own)
	isNewCode := func(inTree string) bool {
		return isCode(inTree) && !written[inTree] && !slices.Contains(m.IgnoredCode, job.Raw(strings.TrimPrefix(inTree, root+"/")))
	}
	for _, inside := range tree.folders {
		r.linkRest(filepath.Join(root, inside), isNewCode)
	}
	for above := root; above != r.Mirrored(); {
		above = filepath.Dir(above)
		r.linkRest(above, func(string) bool { return false })
	}
	return nil
}

func (r *Run) copyOut(f *file, to string) error {
	if f.Link != "" {
		return os.Symlink(string(f.Link), to)
	}
	content, err := os.Open(r.store().object(f.Hash))
	if err != nil {
		return fmt.Errorf("the snapshot has lost its copy of %s: %w", f.Path, err)
	}
	defer content.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode)
	if err != nil {
		return err
	}
	size, err := io.Copy(copied, content)
	if err == nil && size != f.Size {
		err = fmt.Errorf("the snapshot's copy of %s is damaged", f.Path)
	}
	return errors.Join(err, copied.Close(), os.Chtimes(to, time.Time{}, time.Unix(0, f.Modified)))
}

// isCache holds for what Python compiles, which is right only for the code beside it.
func isCache(path string) bool { return filepath.Base(path) == "__pycache__" }

// linkRest links whatever a folder has and its copy lacks. It passes over the logs of other jobs, of which there can be thousands.
func (r *Run) linkRest(folder string, hidden func(inTree string) bool) {
	entries, _ := os.ReadDir(folder) // The folder may have gone since.
	ownOutput := fmt.Sprint("-", r.Attempt.Job.Word(), ".")
	for _, entry := range entries {
		inTree := filepath.Join(folder, entry.Name())
		if !isCache(inTree) && !hidden(inTree) && (len(entries) < manyEntries || !jobOutput().MatchString(inTree) || strings.Contains(entry.Name(), ownOutput)) {
			_ = os.Symlink(linkMark+inTree, r.inCopy(inTree)) // It fails where the snapshot has that name.
		}
	}
}

const manyEntries = 200

// Leave takes away a node's mark. The last to leave moves the results to the work tree, and gives what the owner should be told.
func (r *Run) Leave(node inventory.NodeName) (notes []string) {
	if err := os.Remove(r.path("on", string(node))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Only one node can remove the folder, and only once it is empty. One that was cut off after that goes on where it was.
	if err := os.Remove(r.path("on")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return r.settle()
}
