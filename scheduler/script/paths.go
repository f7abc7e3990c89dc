package script

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// OutputPattern turns a path in which only some words are special into one of Tessel's patterns.
func OutputPattern(path string, words ...string) job.Raw {
	return job.Raw(strings.NewReplacer(append(words, "%", "%%")...).Replace(path))
}

// ShellWords gives each name in both the forms that a shell has for a variable, and the home folder.
func ShellWords(pairs ...string) (words []string) {
	for i := 0; i < len(pairs); i += 2 {
		words = append(words, "${"+pairs[i]+"}", pairs[i+1], "$"+pairs[i], pairs[i+1])
	}
	return append(words, "${HOME}", "~", "$HOME/", "~/")
}

// ParseFolder expands the variables that people put in a job's folder. The job starts where it was submitted.
func ParseFolder(path string) (job.Raw, error) {
	path = strings.NewReplacer(ShellWords("PBS_O_WORKDIR", ".", "PWD", ".")...).Replace(path)
	if path == "$HOME" {
		return "~", nil
	}
	return job.Raw(path), nil
}

// WithoutHost drops the HOST: that PBS and Grid Engine allow before a path.
func WithoutHost(path string) string {
	if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") && (host == "" || strings.HasPrefix(rest, "/")) {
		return rest
	}
	return path
}
