package submit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A job runs a copy of its script, which was taken at submission. These deal with what follows from that.

// noteSource records which file a script came from. The folder is the caller's.
func (d *Draft) noteSource(files *job.Files, folder string) {
	if d.Source == "" || len(d.Program.Script) == 0 {
		return
	}
	path := d.Source
	if !filepath.IsAbs(path) {
		path = strings.TrimSuffix(folder, "/") + "/" + path
	}
	files.Source, files.SourceHash = job.Raw(path), sha256.Sum256(d.Program.Script)
}

// withOwnImports lets a Python script import its neighbours, as it would if it ran where it lies.
func (c *Caller) withOwnImports(env job.Environment, script []byte, source job.Raw) job.Environment {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	if source == "" || !bytes.HasPrefix(first, []byte("#!")) || !bytes.Contains(first, []byte("python")) && !strings.HasSuffix(string(source), ".py") {
		return env
	}
	path, err := c.ResolveLinks(string(source)) // Python follows links too.
	if err != nil {
		return env
	}
	return env.With("PYTHONPATH=" + strings.TrimSuffix(filepath.Dir(path)+":"+env.Get("PYTHONPATH"), ":"))
}

// ownPathWarning is for a script that looks for files beside itself, and is empty for any other.
func (d *Draft) ownPathWarning() string {
	if d.Source == "" || len(d.Program.Script) == 0 {
		return ""
	}
	uses := regexp.MustCompile(`(?m)^[^#\n]*?(__file__|__dirname|require_relative|FindBin|BASH_SOURCE|dirname[ "'-]+\$\{?0)`)
	match := uses.FindSubmatch(d.Program.Script)
	if match == nil {
		return ""
	}
	return fmt.Sprintf("%s uses %s, but the job runs a copy of it in another folder; find files from the current folder, "+
		"or run it where it lies with `tessel submit -- PATH`, which reads no directives", d.Source, match[1])
}
