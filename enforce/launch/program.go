package launch

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// UsualPath serves a job that has no PATH.
const UsualPath = "/usr/local/bin:/usr/bin:/bin"

func toStrings(texts []Text) []string {
	list := make([]string, len(texts))
	for i, text := range texts {
		list[i] = string(text)
	}
	return list
}

func setsVariable(name string) func(variable string) bool {
	return func(variable string) bool { return strings.HasPrefix(variable, name+"=") }
}

// run returns only on failure.
func (p *Program) run(fallbackFolder string, container *Container) error {
	args, env := toStrings(p.Args), toStrings(p.Env)
	if fallbackFolder != "" {
		env = append(slices.DeleteFunc(env, setsVariable("PWD")), "PWD="+fallbackFolder)
	}
	if p.Script != "" {
		interpreter, err := interpreterOf(p.Script)
		if err != nil {
			return err
		}
		args = slices.Concat(interpreter, []string{p.Script}, args[1:])
	}
	if p.PMI {
		if _, err := unix.FcntlInt(PMIFD, unix.F_SETFD, 0); err != nil {
			return fmt.Errorf("cannot pass on the socket for PMI: %w", err)
		}
	}
	return execute(container.around(args), env, p.SearchFolder)
}

// interpreterOf reads a script's first line as the kernel would, so that it also runs from a folder
// that is mounted noexec.
func interpreterOf(script string) ([]string, error) {
	file, err := os.Open(script)
	if err != nil {
		return nil, fmt.Errorf("cannot read the node's copy of the script; every user must be able to reach the instance's folder: %w", err)
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	command, found := strings.CutPrefix(string(line), "#!")
	command = strings.TrimSpace(command)
	if !found || command == "" {
		// Scripts with no such line are mostly written for the shell that they were tried in.
		if unix.Access("/bin/bash", unix.X_OK) == nil {
			return []string{"/bin/bash"}, nil
		}
		return []string{"/bin/sh"}, nil
	}
	if gap := strings.IndexAny(command, " \t"); gap > 0 {
		return []string{command[:gap], strings.TrimSpace(command[gap:])}, nil
	}
	return []string{command}, nil
}

// execute is execvp with the job's own PATH.
func execute(args, env []string, searchFolder bool) error {
	paths := []string{args[0]}
	if !strings.Contains(args[0], "/") {
		search := UsualPath
		if i := slices.IndexFunc(env, setsVariable("PATH")); i >= 0 {
			_, search, _ = strings.Cut(env[i], "=")
		}
		if searchFolder {
			search += ":."
		}
		paths = nil
		for folder := range strings.SplitSeq(search, ":") {
			paths = append(paths, cmp.Or(folder, ".")+"/"+args[0])
		}
	}
	failure := errors.New("it is in no folder of the job's PATH")
	for _, path := range paths {
		err := syscall.Exec(path, args, env)
		if errors.Is(err, unix.ENOEXEC) {
			err = syscall.Exec("/bin/sh", slices.Concat([]string{"/bin/sh", path}, args[1:]), env)
		}
		_, statErr := os.Stat(path)
		if statErr == nil && errors.Is(err, fs.ErrNotExist) {
			failure = errors.New("the interpreter that it names does not exist")
		} else if statErr == nil || path == args[0] {
			failure = err
		}
	}
	return fmt.Errorf("cannot run %s: %w", args[0], failure)
}
