package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// UsersShell is the shell that an interactive job starts.
func UsersShell() string { return cmp.Or(os.Getenv("SHELL"), "/bin/sh") }

// IsShell reports whether a command is a shell at its prompt.
func IsShell(args []string) bool {
	shells := []string{"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", filepath.Base(UsersShell())}
	return slices.Contains(shells, filepath.Base(args[0])) &&
		!slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

// FollowInteractive ends with the job's status, and says why if that was not the job's own doing.
func FollowInteractive(ctx context.Context, run *attach.Run) error {
	ended, err := run.Attend(ctx)
	if err != nil {
		return OwnFailure(err)
	}
	if ended.Reason.Code != job.ReasonExit {
		fmt.Fprintf(os.Stderr, "%sjob %s ended: %s\n", run.Prefix, ended.ID, job.Printable(ended.Reason.Text))
	}
	return QuietExit(StatusOf(ended))
}
