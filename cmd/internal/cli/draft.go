package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// draft is a job on its way to being submitted.
type draft struct {
	*script.Directives
	program job.Program
	// source is the script's file as it was named, or empty.
	source string
	// choseGPUs means that a flag said how many it is to have, even if that is none.
	choseGPUs bool
}

// newDraft takes a script with its arguments, unless they are a command.
func newDraft(args []string, isCommand bool) (*draft, error) {
	d := &draft{Directives: &script.Directives{}, program: job.Program{Command: callersCommand(args)}}
	switch {
	case len(args) == 0:
		return d, nil
	case isCommand:
		return d, checkNoAssignment(args[0])
	case args[0] != "-":
		d.source = args[0]
	}
	return d, readScript(&d.program)
}

// read takes the script's directives, and puts submit's flags over them.
func (d *draft) read(flags *layer) error {
	reading, err := script.Read(d.program.Script, time.Now())
	if err == nil {
		err = d.take(reading, nil)
	}
	if err != nil {
		return d.blame(err)
	}
	d.choseGPUs = d.choseGPUs || flags.given("gpus")
	return flags.putOver(d.Directives, nil)
}

// take adds the usual amounts to a reading, and then its #TESSEL lines.
func (d *draft) take(reading *script.Directives, outranked []job.Field) error {
	d.Directives = reading
	request := &d.Request
	if err := job.CheckZone(); err != nil && !request.Begin.IsZero() {
		return err
	}
	if request.Nodes, request.Grace = max(request.Nodes, 1), cmp.Or(request.Grace, job.DefaultGrace); len(d.Own) == 0 {
		return nil
	}
	own, err := layerOf(d.Own)
	if err == nil {
		d.choseGPUs = own.given("gpus")
		err = own.putOver(d.Directives, outranked)
	}
	request.Origin.Queue = request.Queue
	return err
}

// blame names the script in an error that is about one of its lines.
func (d *draft) blame(err error) error {
	if located, ok := errors.AsType[*script.Error](err); ok && located.Line > 0 {
		return fmt.Errorf("%s, %w", d.program.Args[0], err)
	}
	return err
}

// submission fills in all that comes from the caller.
func (d *draft) submission(usual script.Export) (*api.Submission, error) {
	if err := d.CheckMet(); err != nil {
		return nil, d.blame(err)
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the current folder, where the job would run, is gone: %w", err)
	}
	s := &api.Submission{Request: d.Request, Files: d.Files, Program: d.program, Hold: d.Hold}
	if s.Files.Folder = fromHome(d.Files.Folder); !filepath.IsAbs(string(s.Files.Folder)) {
		s.Files.Folder = job.Raw(strings.TrimSuffix(strings.TrimSuffix(folder, "/")+"/"+string(s.Files.Folder), "/"))
		s.Files.Folder = cmp.Or(s.Files.Folder, "/")
	}
	s.Files.Stdout, s.Files.Stderr = outputPath(s.Files.Folder, d.Files.Stdout, d.InFolder[0]), outputPath(s.Files.Folder, d.Files.Stderr, d.InFolder[1])
	if d.noteSource(&s.Files, folder); s.Files.Source != "" && slices.ContainsFunc([]job.Raw{s.Files.Stdout, s.Files.Stderr}, func(path job.Raw) bool {
		source := filepath.Clean(string(s.Files.Source))
		return filepath.Clean(string(path)) == source || !filepath.IsAbs(string(path)) && filepath.Join(string(s.Files.Folder), string(path)) == source
	}) {
		return nil, fmt.Errorf("the job's output would overwrite its script, %s; name another file for the output", d.source)
	}
	if line := d.noGPUsLine(); line != "" {
		addPreface(&s.Files, line)
	}
	if d.Shell != "" && len(s.Program.Script) > 0 && !strings.HasPrefix(string(s.Program.Script[:min(2, len(s.Program.Script))]), "#!") {
		s.Program.Script = slices.Concat([]byte("#!"+d.Shell+"\n"), s.Program.Script)
	}
	if s.Program.Args = append(s.Program.Args, job.Texts[job.Raw](d.Args)...); d.Umask != nil {
		s.Program.Umask = *d.Umask
	}
	host, _ := os.Hostname()
	given := script.AtSubmission(&s.Request, script.Caller{Host: host, Folder: folder, Getenv: os.Getenv})
	for _, variable := range d.Variables {
		if value, set := os.LookupEnv(variable); !strings.Contains(variable, "=") && !set {
			continue
		} else if set {
			variable += "=" + value
		}
		given, s.KeyTerms = append(given, variable), append(s.KeyTerms, job.Raw(variable))
	}
	callers := os.Environ()
	if cmp.Or(d.Export, usual) == script.ExportNone {
		callers = slices.DeleteFunc(callers, func(variable string) bool { return !ofLogin(variable, s.Request.Interactive) })
	}
	env, err := jobEnvironment(callers, given)
	if err != nil {
		return nil, err
	}
	// Slurm's are never inherited, and one that the user set again is the user's.
	own := slices.DeleteFunc(slices.Clone(d.Defined), func(variable string) bool { return inherited(variable) || !slices.Contains(env, job.Raw(variable)) })
	s.Program.Env = withOwnImports(env.WithNoted(job.OwnDefaults, own...), s.Program.Script, s.Files.Source)
	return s, errors.Join(s.Program.Check(), s.Request.Check())
}

// ofLogin holds for the variables that a job would have from the login shell that PBS starts it in.
func ofLogin(variable string, interactive bool) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "TZ", "MODULEPATH", "MODULESHOME"}, name) || interactive && name == "TERM" ||
		slices.ContainsFunc([]string{"LC_", "LMOD_", "MODULES_", "BASH_FUNC_module", "BASH_FUNC__module", "BASH_FUNC_ml"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func fromHome(path job.Raw) job.Raw {
	if rest, found := strings.CutPrefix(string(path), "~"); found && (rest == "" || rest[0] == '/') && os.Getenv("HOME") != "" {
		return job.Raw(os.Getenv("HOME") + rest)
	}
	return path
}

// outputPath gives a folder the file name that its dialect would.
func outputPath(folder, path, inFolder job.Raw) job.Raw {
	if path = fromHome(path); path == "" || inFolder == "" {
		return path
	}
	whole := string(path)
	if !filepath.IsAbs(whole) {
		whole = string(folder) + "/" + whole
	}
	if info, err := os.Stat(whole); err == nil && info.IsDir() || strings.HasSuffix(whole, "/") {
		return job.Raw(strings.TrimSuffix(string(path), "/")) + "/" + inFolder
	}
	return path
}
