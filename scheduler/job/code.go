package job

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Git is the state of the work tree that a job was submitted from. It is zero outside one.
type Git struct {
	Commit string    `json:"commit,omitempty"`
	Tree   TreeState `json:"tree,omitempty"`
}

// TreeState says whether a work tree differs from its commit. It is empty if that is unknown.
type TreeState string

// A work tree's states.
const (
	TreeClean TreeState = "clean"
	TreeDirty TreeState = "dirty"
)

// Snapshot names a copy of a git work tree's files. It lies on its owner's disk, and is zero for a job that has none.
type Snapshot struct {
	// Root is the top of the work tree, and Store the folder that has its snapshots.
	Root  Raw  `json:"root"`
	Store Raw  `json:"store"`
	ID    Hash `json:"id"`
}

// RunFolder holds all that an attempt has in the store.
func (s Snapshot) RunFolder(attempt AttemptID) string {
	return filepath.Join(string(s.Store), "runs", fmt.Sprintf("%.4x-%s.%d", s.ID[:], attempt.Job.Word(), attempt.Number))
}

// Mirrored is the folder that a working copy stands for. It is above the work tree, so that a path such as ../data leads where it did.
func (s Snapshot) Mirrored() string { return filepath.Join(string(s.Root), "../..") }

// WorkingCopy is where an attempt has the top of the work tree.
func (s Snapshot) WorkingCopy(attempt AttemptID) string {
	return filepath.Join(s.RunFolder(attempt), "tree", strings.TrimPrefix(string(s.Root), s.Mirrored()))
}

// InWorkingCopy gives the place there of a path in the work tree.
func (s Snapshot) InWorkingCopy(attempt AttemptID, path Raw) Raw {
	return Raw(s.WorkingCopy(attempt)) + path[len(s.Root):]
}

func (f Files) checkCode() error {
	const mostCommitBytes = 64
	if g := f.Git; len(g.Commit) > mostCommitBytes || strings.Trim(g.Commit, "0123456789abcdef") != "" || g.Tree != "" && g.Tree != TreeClean && g.Tree != TreeDirty {
		return errors.New("the job's commit is malformed")
	}
	if s := f.Snapshot; s != (Snapshot{}) && (!filepath.IsAbs(string(s.Root)) || !filepath.IsAbs(string(s.Store)) || !IsWithin(f.Folder, s.Root)) {
		return errors.New("a job with a snapshot must run in the work tree that it was taken of")
	}
	return nil
}

// IsWithin reports whether a path is a folder's own, or lies beneath it. It follows no links.
func IsWithin[T ~string](path, folder T) bool {
	return path == folder || strings.HasPrefix(string(path), strings.TrimSuffix(string(folder), "/")+"/")
}
