package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A job runs a copy of its script, which was taken at submission. These deal with what follows from that.

// noteSource records which file a script came from. The folder is the caller's.
func (d *draft) noteSource(files *job.Files, folder string) {
	if d.source == "" || len(d.program.Script) == 0 {
		return
	}
	path := d.source
	if !filepath.IsAbs(path) {
		path = strings.TrimSuffix(folder, "/") + "/" + path
	}
	files.Source, files.SourceHash = job.Raw(path), sha256.Sum256(d.program.Script)
}

// withOwnImports lets a Python script import its neighbours, as it would if it ran where it lies.
func withOwnImports(env job.Environment, script []byte, source job.Raw) job.Environment {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	if source == "" || !bytes.HasPrefix(first, []byte("#!")) || !bytes.Contains(first, []byte("python")) && !strings.HasSuffix(string(source), ".py") {
		return env
	}
	path, err := filepath.EvalSymlinks(string(source)) // Python follows links too.
	if err != nil {
		return env
	}
	return env.With("PYTHONPATH=" + strings.TrimSuffix(filepath.Dir(path)+":"+env.Get("PYTHONPATH"), ":"))
}

// ownPathWarning is for a script that looks for files beside itself, and is empty for any other.
func (d *draft) ownPathWarning() string {
	if d.source == "" || len(d.program.Script) == 0 {
		return ""
	}
	uses := regexp.MustCompile(`(?m)^[^#\n]*?(__file__|__dirname|require_relative|FindBin|BASH_SOURCE|dirname[ "'-]+\$\{?0)`)
	match := uses.FindSubmatch(d.program.Script)
	if match == nil {
		return ""
	}
	return fmt.Sprintf("%s uses %s, but the job runs a copy of it in another folder; find files from the current folder, "+
		"or run it where it lies with `tessel submit -- PATH`, which reads no directives", d.source, match[1])
}

// pointOutChangedScripts tells the owner of jobs that were requeued that they will not run a mended script.
func (a *app) pointOutChangedScripts(ctx context.Context, outcomes []job.Outcome) {
	const mostAsked = 100
	client, asked, told := a.client(), map[job.Number]bool{}, map[job.Raw]bool{}
	for _, outcome := range outcomes {
		if outcome.Refusal != "" || asked[outcome.Job.Number] || len(asked) == mostAsked {
			continue
		}
		asked[outcome.Job.Number] = true
		j, err := client.Job(ctx, outcome.Job)
		if err != nil || int(j.Owner.UID) != os.Getuid() || told[j.Files.Source] || !hasChanged(&j.Files) {
			continue
		}
		told[j.Files.Source] = true
		say("Note: %s has changed since job %s was submitted, and the job runs the old copy. To run the new one, cancel the job and submit the file again.",
			j.Files.Source, j.ID)
	}
}

// hasChanged is false for a script that is not to be found here.
func hasChanged(files *job.Files) bool {
	if info, err := os.Stat(string(files.Source)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(string(files.Source))
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(job.MaxScript)+1))
	return err == nil && sha256.Sum256(job.UnixText(text)) != files.SourceHash
}
