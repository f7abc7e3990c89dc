package cli

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/snapshot"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// TakeSnapshot has a job run its work tree's files as they are now.
func TakeSnapshot(s *api.Submission) error {
	folder, err := filepath.EvalSymlinks(string(s.Files.Folder))
	if err != nil {
		return err
	}
	taken, err := snapshot.Take(folder)
	if err != nil {
		return err
	}
	// Git gives paths with their links resolved, and the caller may know the work tree by another.
	named := filepath.Clean(string(s.Files.Folder))
	if top, found := strings.CutSuffix(named, strings.TrimPrefix(folder, string(taken.Root))); found && top != string(taken.Root) {
		replacePaths(s, top, string(taken.Root))
	}
	s.Files.Folder = job.Raw(folder)
	if err := submit.UseSnapshot(s, taken.Snapshot, taken.Has); err != nil {
		return err
	}
	if warning := submit.SnapshotWarning(s); warning != "" {
		Say("Warning: %s.", warning)
	}
	return nil
}

// inheritSnapshot is for a job that another submits from its working copy, which will be gone. It runs the same code, in a copy of its own.
func inheritSnapshot(s *api.Submission, parent *snapshot.Run) error {
	taken, err := snapshot.Open(parent.Snapshot)
	if err != nil {
		return err
	}
	replacePaths(s, parent.WorkingCopy(parent.Attempt), string(parent.Root))
	if _, original := snapshot.Enclosing(string(s.Files.Folder)); !job.IsWithin(original, string(parent.Root)) {
		s.Files.Folder = job.Raw(original)
		return nil
	}
	return submit.UseSnapshot(s, taken.Snapshot, taken.Has)
}

// replacePaths changes each path that is in one folder to the same in another.
func replacePaths(s *api.Submission, from, to string) {
	pattern := regexp.MustCompile(`(^|[=:])` + regexp.QuoteMeta(strings.ToValidUTF8(from, "")) + `($|[/:])`)
	replace := func(text *job.Raw) {
		*text = job.Raw(pattern.ReplaceAllString(string(*text), "${1}"+strings.ReplaceAll(to, "$", "$$")+"${2}"))
	}
	for _, list := range [][]job.Raw{s.Program.Args, s.Program.Env} {
		for i := range list {
			replace(&list[i])
		}
	}
	for _, path := range []*job.Raw{&s.Files.Folder, &s.Files.Stdout, &s.Files.Stderr, &s.Files.Stdin, &s.Files.Source} {
		replace(path)
	}
}

// Submit also deletes those of the snapshots beside the job's own that have outlived their jobs' scripts.
func (a *App) Submit(ctx context.Context, client *api.Client, s *api.Submission) (job.ID, error) {
	id, err := client.Submit(ctx, s)
	if err != nil || s.Files.Snapshot.Root == "" {
		return id, err
	}
	if err := snapshot.Tidy(s.Files.Snapshot.Store, job.Retention, func() (map[job.Hash][]job.Number, error) {
		inUse := map[job.Hash][]job.Number{}
		return inUse, client.EachJob(ctx, &job.Selector{Mine: true, Detail: job.Detail{Files: true}}, func(j *job.View) error {
			inUse[j.Files.Snapshot.ID] = append(inUse[j.Files.Snapshot.ID], j.ID.Number)
			return nil
		})
	}); err != nil {
		a.Warn([]string{"old snapshots could not be deleted: " + err.Error()})
	}
	return id, nil
}
