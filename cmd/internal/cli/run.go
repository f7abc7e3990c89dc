package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// The statuses of run and exec that are not the job's own, as timeout and the shells have them.
const (
	statusTimeout    = 124
	statusOwnFailure = 125
	statusCannotRun  = 126
	statusNoCommand  = 127
	statusSignal     = 128
)

// statusError has a message, and an exit status of its own.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// ownFailure keeps Tessel's failures apart from the job's status.
func ownFailure(err error) error {
	if signal, interrupted := errors.AsType[attach.Interrupted](err); interrupted {
		return quietExit(statusSignal + int(signal))
	}
	if err == nil || errors.Is(err, api.ErrRefused) || errors.As(err, new(usageError)) {
		return err
	}
	return statusError{err, statusOwnFailure}
}

func statusOf(j *job.View) int {
	switch last := j.Last(); {
	case j.State == job.Succeeded:
		return statusDone
	case j.Members != nil:
		return statusFailed
	case j.Reason.Code == job.ReasonTimeout:
		return statusTimeout
	case last != nil && last.Exit.Code != nil && *last.Exit.Code != 0:
		return int(*last.Exit.Code)
	case j.Reason.Code == job.ReasonLaunchFailed && strings.HasPrefix(strings.TrimPrefix(j.Reason.Text, fmt.Sprintf("on node %s: ", j.Reason.Node)), "cannot run "):
		if strings.HasSuffix(j.Reason.Text, syscall.EACCES.Error()) {
			return statusCannotRun
		}
		return statusNoCommand
	}
	return statusOwnFailure
}

func usersShell() string { return cmp.Or(os.Getenv("SHELL"), "/bin/sh") }

// isShell reports whether a command is a shell at its prompt.
func isShell(args []string) bool {
	shells := []string{"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", filepath.Base(usersShell())}
	return slices.Contains(shells, filepath.Base(args[0])) &&
		!slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

func hide(flag *pflag.Flag) { flag.Hidden = true }

func (a *app) runCommand() *cobra.Command {
	s := &submitter{app: a}
	command := s.addFlags(a.does(&cobra.Command{
		Use: "run [flags] [-- COMMAND...]", Short: "Run a command or a shell in a job, on this terminal",
		Long: `Run a command or a shell in a job, on this terminal. It takes submit's flags.

The job gets a terminal of its own, or pipes if there is none here. It ends if
this command does. The exit status is the job's; or 124 at its time limit, 125
for Tessel's own failure, and 128 plus the number of a signal that killed it.`,
		Example: "  tessel run -g 1                     # a shell\n  tessel run --gpu-mem 10G -- python eval.py\n  tessel run -g 1 --now -- nvidia-smi",
	}, func(ctx context.Context, args []string) error {
		if s.flags.Given("output") || s.flags.Given("error") {
			return usagef("the output of `tessel run` comes here; redirect it with > or 2>, or use `tessel submit`")
		}
		if len(args) == 0 {
			args = []string{usersShell()}
		}
		d, err := s.draft(args)
		if err != nil {
			return err
		}
		d.Request.Interactive = true
		submission, err := submissionOf(d, script.ExportAll)
		if err != nil {
			return usageError{err}
		}
		s.pointOut(d, args)
		client := api.NewClient(a.instance.Endpoint())
		client.OnSilence = daemon.TellOfSilence
		id, err := client.Submit(ctx, submission)
		if err != nil {
			return ownFailure(err)
		}
		return attend(ctx, &attach.Run{Client: client, Job: id, Shell: isShell(args), Prefix: "tessel: "})
	}))
	for _, name := range []string{"array", "chunk", "throttle", "after-each", "each-node", "output", "error"} {
		hide(command.Flags().Lookup(name))
	}
	return command
}

// attend ends with the job's status, and says why if that was not the job's own doing.
func attend(ctx context.Context, run *attach.Run) error {
	ended, err := run.Attend(ctx)
	if err != nil {
		return ownFailure(err)
	}
	if ended.Reason.Code != job.ReasonExit {
		fmt.Fprintf(os.Stderr, "%sjob %s ended: %s\n", run.Prefix, ended.ID, job.Printable(ended.Reason.Text))
	}
	return quietExit(statusOf(ended))
}
