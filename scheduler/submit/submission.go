package submit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Caller is all that a submission takes from the process that makes it.
type Caller struct {
	Host, Folder string
	Env          job.Environment
	// IsFolder and ResolveLinks ask the caller's file system about an absolute path.
	IsFolder     func(path string) bool
	ResolveLinks func(path string) (string, error)
}

// Submission fills in all that comes from the caller. The usual choice of variables counts if the script made none.
func (d *Draft) Submission(caller *Caller, usual script.Export) (*api.Submission, error) {
	if err := d.CheckMet(); err != nil {
		return nil, d.Blame(err)
	}
	files, err := d.files(caller)
	if err != nil {
		return nil, err
	}
	env, byHand, err := d.environment(caller, usual)
	if err != nil {
		return nil, err
	}
	program := d.Program
	if d.Shell != "" && len(program.Script) > 0 && !bytes.HasPrefix(program.Script, []byte("#!")) {
		program.Script = slices.Concat([]byte("#!"+d.Shell+"\n"), program.Script)
	}
	if d.Umask != nil {
		program.Umask = *d.Umask
	}
	program.Args = append(program.Args, job.Texts[job.Raw](d.Args)...)
	program.Env = caller.withOwnImports(env, program.Script, files.Source)
	program.Expands = withPlaceholders(byHand)
	d.Request.NeedsRuntime = d.Request.NeedsRuntime || files.Container.Image != ""
	s := &api.Submission{Request: d.Request, Files: files, Program: program, Hold: d.Hold, KeyTerms: byHand}
	return s, errors.Join(s.Program.Check(), s.Request.Check())
}

func (d *Draft) files(caller *Caller) (job.Files, error) {
	files := d.Files
	files.Folder = caller.fromHome(files.Folder)
	if !filepath.IsAbs(string(files.Folder)) {
		// It is not cleaned, since the parent of a link is not the folder that holds the link.
		whole := strings.TrimSuffix(strings.TrimSuffix(caller.Folder, "/")+"/"+string(files.Folder), "/")
		files.Folder = job.Raw(cmp.Or(whole, "/"))
	}
	files.Stdout = caller.outputPath(files.Folder, files.Stdout, d.InFolder[0])
	files.Stderr = caller.outputPath(files.Folder, files.Stderr, d.InFolder[1])
	files.Container.Image = caller.fromHome(files.Container.Image)
	if err := files.Container.Check(); err != nil {
		return files, err
	}
	d.noteSource(&files, caller.Folder)
	for _, output := range []job.Raw{files.Stdout, files.Stderr} {
		if files.Source != "" && filepath.Clean(within(files.Folder, output)) == filepath.Clean(string(files.Source)) {
			return files, fmt.Errorf("the job's output would overwrite its script, %s; name another file for the output", d.Source)
		}
	}
	if line := d.noGPUsLine(); line != "" {
		AddPreface(&files, line)
	}
	return files, nil
}

// within makes a path absolute.
func within(folder, path job.Raw) string {
	if filepath.IsAbs(string(path)) {
		return string(path)
	}
	return string(folder + "/" + path)
}

func (c *Caller) fromHome(path job.Raw) job.Raw {
	home := c.Env.Get("HOME")
	if rest, found := strings.CutPrefix(string(path), "~"); found && (rest == "" || rest[0] == '/') && home != "" {
		return job.Raw(home + rest)
	}
	return path
}

// outputPath gives a folder the file name that its dialect would.
func (c *Caller) outputPath(folder, path, inFolder job.Raw) job.Raw {
	path = c.fromHome(path)
	if path == "" || inFolder == "" {
		return path
	}
	if whole := within(folder, path); c.IsFolder(whole) || strings.HasSuffix(whole, "/") {
		return job.Raw(strings.TrimSuffix(string(path), "/")) + "/" + inFolder
	}
	return path
}
