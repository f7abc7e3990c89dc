package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// statusTimeout keeps a huge or slow work tree from holding up a submission. Whether it is dirty is then unknown.
const statusTimeout = 100 * time.Millisecond

// jobOutput matches the files that jobs print to by default, which are no part of anyone's code.
var jobOutput = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|/)(tessel|slurm)-[\d_]+\.(out|err)$|\.[oe]\d+([.-]\d+)?$`)
})

// git has the output go to files in memory. A pipe would stay open in any daemon that git starts, and there is no telling
// when all that git itself wrote has been read from one.
func git(ctx context.Context, folder string, args ...string) (string, error) {
	stdout, err := newMemoryFile()
	if err != nil {
		return "", err
	}
	defer stdout.Close()
	stderr, err := newMemoryFile()
	if err != nil {
		return "", err
	}
	defer stderr.Close()
	command := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", folder}, args...)...)
	command.Stdout, command.Stderr = stdout, stderr
	err = command.Run()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		complaint, _ := contentsOf(stderr) // Without it, the exit status is given.
		first, _, _ := strings.Cut(complaint, "\n")
		return "", fmt.Errorf("git: %s", cmp.Or(first, failed.Error()))
	} else if err != nil {
		return "", err
	}
	return contentsOf(stdout)
}

func newMemoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("git", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "git's output"), nil
}

func contentsOf(file *os.File) (string, error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	return string(data), err
}

// isInRepository spares the start of git for most folders that are in none.
func isInRepository(folder string) bool {
	for ; ; folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil || folder == filepath.Dir(folder) {
			return err == nil
		}
	}
}

// Describe gives the commit of the work tree that a folder is in, or nothing.
func Describe(folder string) job.Git {
	if resolved, err := filepath.EvalSymlinks(folder); err != nil || !isInRepository(resolved) {
		return job.Git{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	status, err := git(ctx, folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all", "-z")
	if err != nil && ctx.Err() != nil {
		commit, _ := git(context.Background(), folder, "rev-parse", "--verify", "--quiet", "HEAD") // There may be none yet.
		return job.Git{Commit: strings.TrimSpace(commit)}
	}
	described := job.Git{Tree: job.TreeClean}
	for entry := range strings.FieldsFuncSeq(status, func(r rune) bool { return r == 0 }) {
		if commit, found := strings.CutPrefix(entry, "# branch.oid "); found && commit != "(initial)" {
			described.Commit = commit
		} else if entry[0] != '#' && (entry[0] != '?' || !jobOutput().MatchString(entry[2:])) {
			described.Tree = job.TreeDirty
		}
	}
	if described.Commit == "" {
		return job.Git{}
	}
	return described
}

// listFiles gives the tracked and unignored paths. Those of submodules and other repositories inside it are folders.
func listFiles(root string) (paths []string, err error) {
	out, err := git(context.Background(), root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
	for entry := range strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }) {
		if path := entry[len("? "):]; entry[0] != '?' || !jobOutput().MatchString(path) {
			paths = append(paths, strings.TrimSuffix(path, "/"))
		}
	}
	return paths, err
}
