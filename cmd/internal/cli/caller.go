package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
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

// SubmissionOf completes a draft with this process's folder and environment.
func SubmissionOf(d *submit.Draft, usual script.Export) (*api.Submission, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the current folder, where the job would run, is gone: %w", err)
	}
	host, _ := os.Hostname()
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	return d.Submission(&submit.Caller{
		Host: host, Folder: folder, Env: job.Texts[job.Raw](os.Environ()), IsFolder: isFolder, ResolveLinks: filepath.EvalSymlinks,
	}, usual)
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
