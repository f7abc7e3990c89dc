package dialect

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// A dialect's commands are on the PATH of its own jobs and of no others: tools such as submitit take any machine with
// an srun for a Slurm cluster.

// RemoteShell is the name of the link by which mpirun starts its daemons on a job's other nodes.
const RemoteShell = "tessel-rsh"

// CommandFolders gives those that an environment names.
func CommandFolders(env job.Environment) (folders []string) {
	for _, dialect := range All() {
		if folder := env.Get(dialect.CommandsVariable); dialect.CommandsVariable != "" && folder != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

// WithCommands puts a job's commands at the front of its PATH, unless they are on it. The usual path stands for an empty one.
func WithCommands(env job.Environment, usualPath string) job.Environment {
	for _, folder := range CommandFolders(env) {
		if path := cmp.Or(env.Get("PATH"), usualPath); !slices.Contains(filepath.SplitList(path), folder) {
			env = env.With("PATH=" + folder + ":" + path)
		}
	}
	return env
}

// WithoutCommands takes the commands of the caller's own job out of the environment of one that it submits.
func WithoutCommands(env, callers job.Environment) job.Environment {
	folders := CommandFolders(callers)
	if len(folders) == 0 {
		return env
	}
	for _, dialect := range All() {
		env = env.Without(dialect.CommandsVariable)
	}
	if env.Get("PATH") == "" {
		return env
	}
	kept := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), func(folder string) bool { return slices.Contains(folders, folder) })
	return env.With("PATH=" + strings.Join(kept, ":"))
}

// readsProfile matches the first line of a script whose shell reads the site's start-up files, which often set PATH afresh.
var readsProfile = script.Regexp(`^#!.*[/ ](?:(?:ba|da|k|mk|)sh(?: .*)? (?:-[a-zA-Z]*l[a-zA-Z]*|--login)|zsh)(?:\s|$)`)

// KeepingCommands gives a script that has its commands first even after its shell's start-up files. What does that
// goes at the start of the second line, so that every line keeps its number.
func KeepingCommands(text []byte, request *job.Request) []byte {
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	var folders string
	for _, dialect := range Of(request) {
		if dialect.CommandsVariable != "" {
			folders += "${" + dialect.CommandsVariable + ":+$" + dialect.CommandsVariable + ":}"
		}
	}
	if folders == "" || !readsProfile().Match(first) {
		return text
	}
	return slices.Concat(first, []byte("\nexport PATH=\""+folders+"$PATH\"; "), rest)
}
