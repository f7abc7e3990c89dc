package cli

/*
#include <sys/resource.h>

// Go raises this limit as it starts, so the caller's own is read before that.
static struct rlimit open_files;
__attribute__((constructor)) static void note_open_files(void) { getrlimit(RLIMIT_NOFILE, &open_files); }
static unsigned long long callers_open_files(void) { return open_files.rlim_cur; }
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

// CallersCommand takes the limits that people raise for their programs. It leaves those that sites
// lower on login hosts, such as CPU time and address space, which would kill a job.
func CallersCommand(args []string) job.Command {
	umask := unix.Umask(0)
	unix.Umask(umask)
	command := job.Command{
		Args: job.Texts[job.Raw](args), Umask: uint32(umask),
		Limits: []job.Limit{{Resource: unix.RLIMIT_NOFILE, Soft: uint64(C.callers_open_files())}},
	}
	for _, resource := range []job.Resource{unix.RLIMIT_STACK, unix.RLIMIT_CORE} {
		var limit unix.Rlimit
		if unix.Getrlimit(int(resource), &limit) == nil {
			command.Limits = append(command.Limits, job.Limit{Resource: resource, Soft: limit.Cur})
		}
	}
	return command
}

// readScript copies the first argument if it names a text file, and otherwise leaves it a command.
func readScript(program *job.Program) error {
	name, file := string(program.Args[0]), os.Stdin
	if name == "-" {
		program.Args[0] = "stdin"
	} else {
		info, err := os.Stat(name)
		if err != nil || info.IsDir() {
			return findCommand(name, err)
		}
		if file, err = os.Open(name); err != nil {
			return fmt.Errorf("cannot read the script: %w", err)
		}
		defer file.Close()
	}
	script, err := io.ReadAll(io.LimitReader(file, int64(job.MaxScript)+1))
	firstLine, _, _ := bytes.Cut(script, []byte("\n"))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the script: %w", err)
	case bytes.HasPrefix(script, []byte("\x7fELF")) && name != "-":
		if !strings.Contains(name, "/") {
			program.Args[0] = "./" + program.Args[0]
		}
	case inventory.Bytes(len(script)) > job.MaxScript:
		return job.ErrScriptTooLarge
	case len(script) == 0:
		return fmt.Errorf("the script %s is empty", program.Args[0])
	case strings.HasSuffix(name, ".py") && !bytes.Contains(firstLine, []byte("#!")):
		return fmt.Errorf("%s has no #! line, so it would run in a shell; submit `python %[1]s`", name)
	case bytes.ContainsRune(firstLine, 0):
		return fmt.Errorf("%s is not a text file in UTF-8; save it as that, or put -- before it to run it as a command", program.Args[0])
	default:
		program.Script = job.UnixText(script)
	}
	return nil
}

func findCommand(name string, statErr error) error {
	if _, err := exec.LookPath(name); err == nil || errors.Is(err, exec.ErrDot) {
		return nil
	}
	if statErr != nil && !errors.Is(statErr, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the script: %w", statErr)
	}
	if script.IsNumber(name) {
		return fmt.Errorf("there is no script or command named %q; if it is a flag's value, join the two with =, as in --requeue-on-timeout=%[1]s", name)
	}
	if err := checkNoAssignment(name); err != nil && !strings.Contains(name, " ") {
		return err
	}
	if strings.Contains(name, " ") {
		return fmt.Errorf("there is no script or command named %q; a command gets no shell, so leave out the quotes around it, or run it with sh -c 'COMMAND'", name)
	}
	return fmt.Errorf("there is no script or command named %q; if it exists only on the node, put -- before it", name)
}

// checkNoAssignment refuses a command that begins as a shell's line may, with NAME=VALUE.
func checkNoAssignment(first string) error {
	if !submit.IsAssignment(first) {
		return nil
	}
	return fmt.Errorf("a command gets no shell, so %s sets no variable; write --env %[1]s", first)
}
