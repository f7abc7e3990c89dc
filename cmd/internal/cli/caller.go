package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tessel-scheduler/tessel/enforce/snapshot"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// NewDraft takes a script with its arguments, unless they are a command.
func NewDraft(args []string, isCommand bool) (*submit.Draft, error) {
	d := &submit.Draft{Directives: &script.Directives{}, Program: job.Program{Command: CallersCommand(args)}}
	switch {
	case len(args) == 0:
		return d, nil
	case isCommand:
		return d, checkNoAssignment(args[0])
	case args[0] != "-":
		d.Source = args[0]
	}
	return d, readScript(&d.Program)
}

// Caller gives this process's surroundings.
func Caller() (*submit.Caller, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the current folder, where the job would run, is gone: %w", err)
	}
	host, _ := os.Hostname()
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	return &submit.Caller{Host: host, Folder: folder, Env: CallersEnvironment(), IsFolder: isFolder, ResolveLinks: filepath.EvalSymlinks}, nil
}

// ReadSweep reads any file of lines that a draft names, and makes its array.
func ReadSweep(d *submit.Draft) error {
	if d.LinesFile == "" {
		return d.MakeSweep("")
	}
	path := d.LinesFile
	if path == "-" {
		path, d.LinesFile = "/dev/stdin", "stdin"
	}
	source, err := textfile.Open(path, textfile.Limit{Size: job.MaxSweepText, Remedy: "submit it in parts"})
	if err != nil {
		return fmt.Errorf("--each-line: %w", err)
	}
	return d.MakeSweep(source.Text)
}

// SubmissionOf completes a draft with this process's folder and environment, and with the state of its code.
func SubmissionOf(d *submit.Draft, usual script.Export) (*api.Submission, error) {
	caller, err := Caller()
	if err := cmp.Or(err, ReadSweep(d)); err != nil {
		return nil, err
	}
	s, err := d.Submission(caller, usual)
	if err != nil {
		return nil, err
	}
	if run, _ := snapshot.Enclosing(string(s.Files.Folder)); run != nil {
		return s, inheritSnapshot(s, run)
	}
	s.Files.Git = snapshot.Describe(string(s.Files.Folder))
	if d.WantsSnapshot {
		return s, TakeSnapshot(s)
	}
	return s, nil
}

// EnclosingAttempt gives the attempt that this process is part of, or the zero one.
func EnclosingAttempt() job.AttemptID {
	id, err := job.ParseID(os.Getenv("TESSEL_JOB_ID"))
	number, numberErr := strconv.ParseInt(os.Getenv("TESSEL_ATTEMPT"), 10, 32)
	if err != nil || numberErr != nil {
		return job.AttemptID{}
	}
	return job.AttemptID{Job: id, Number: job.AttemptNumber(number)}
}

// CallersEnvironment gives this process's variables.
func CallersEnvironment() job.Environment { return job.Texts[job.Raw](os.Environ()) }
