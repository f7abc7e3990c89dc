package submit

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// pathVariables name the folder that a job was submitted from, or where its code is looked for.
var pathVariables = strings.Fields("PWD SLURM_SUBMIT_DIR PBS_O_WORKDIR LS_SUBCWD SGE_O_WORKDIR PYTHONPATH PATH")

// UseSnapshot has a job run in a working copy. Whole paths to the snapshot's files, in its arguments, variables and sweep, are
// made to lead there. The test tells whether the snapshot has a path.
func UseSnapshot(s *api.Submission, snapshot job.Snapshot, has func(path string) bool) error {
	root, program := string(snapshot.Root), &s.Program
	inCopy := func(path string) string {
		if !job.IsWithin(path, root) || !has(path) {
			return path
		}
		return job.SnapshotPlaceholder + path[len(root):]
	}
	s.Files.Snapshot = snapshot
	// An argument may be a whole line for a shell.
	inLine := regexp.MustCompile(`(^|[\s='"(])(` + regexp.QuoteMeta(strings.ToValidUTF8(root, "")) + `[^\s;&|'")]*)`)
	redirect := func(arg string) string {
		flag, value, _ := strings.Cut(arg, "=")
		switch {
		case !strings.Contains(arg, root):
			return arg
		case inCopy(arg) != arg:
			return inCopy(arg)
		case value != "" && inCopy(value) != value:
			return flag + "=" + inCopy(value)
		}
		return inLine.ReplaceAllStringFunc(arg, func(match string) string {
			parts := inLine.FindStringSubmatch(match)
			return parts[1] + inCopy(parts[2])
		})
	}
	for i, arg := range program.Args {
		program.Args[i] = job.Raw(redirect(string(arg)))
	}
	env := job.Environment(program.Env)
	// A package that was installed with `pip install -e` would otherwise be imported from the work tree.
	if has(root+"/pyproject.toml") || has(root+"/setup.py") {
		own := root
		if has(root + "/src") {
			own += "/src"
		}
		if paths := filepath.SplitList(env.Get("PYTHONPATH")); !slices.Contains(paths, own) && !slices.Contains(paths, inCopy(own)) {
			env = env.With("PYTHONPATH=" + strings.Join(append(paths, own), ":"))
		}
	}
	for _, name := range pathVariables {
		paths := strings.Split(env.Get(name), ":")
		for i, path := range paths {
			paths[i] = inCopy(path)
		}
		if value := strings.Join(paths, ":"); strings.Contains(value, job.SnapshotPlaceholder) {
			env, program.Expands = env.With(name+"="+value), append(program.Expands, job.Raw(name))
		}
	}
	for _, variable := range slices.Clone(env) {
		// A home folder may itself be a work tree, and is still the place for all that programs keep there.
		if name, value, _ := strings.Cut(string(variable), "="); name != "HOME" && inCopy(value) != value {
			env, program.Expands = env.With(name+"="+inCopy(value)), append(program.Expands, job.Raw(name))
		}
	}
	program.Env, program.Expands = env, slices.Compact(slices.Sorted(slices.Values(program.Expands)))
	return changeValues(program, redirect)
}

// changeValues does nothing to a program that has no sweep.
func changeValues(program *job.Program, change func(string) string) error {
	if len(program.Sweep) == 0 {
		return nil
	}
	sweep, err := job.UnpackSweep(program.Sweep)
	if err != nil {
		return err
	}
	for _, axis := range sweep {
		for i, value := range axis.Values {
			axis.Values[i] = change(value)
		}
	}
	program.Sweep, err = sweep.Pack()
	return err
}

// SnapshotWarning is for a script that names the work tree by its whole path, and is empty for any other.
func SnapshotWarning(s *api.Submission) string {
	root := s.Files.Snapshot.Root
	if root == "" || !bytes.Contains(s.Program.Script, []byte("cd "+root)) {
		return ""
	}
	return fmt.Sprintf("the script enters %s, and so leaves its snapshot; leave out that line, since it starts in the snapshot's copy of its folder", root)
}
