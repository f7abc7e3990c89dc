package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Stream is a pipe or a file, as /proc names it.
type Stream string

// Relations are how a process is tied to others.
type Relations struct {
	Parent  inventory.PID
	Threads int
}

// RelationsOf gives the zero value for a process that is gone.
func RelationsOf(pid inventory.PID) Relations {
	status := read(pid, "status")
	parent, _ := strconv.Atoi(field(status, "PPid"))
	threads, _ := strconv.Atoi(field(status, "Threads"))
	return Relations{Parent: inventory.PID(parent), Threads: threads}
}

// StreamsOf gives what a process has open only to read, and only to write. It never touches the files themselves,
// which may be on a server that hangs.
func StreamsOf(pid inventory.PID) (inputs, outputs []Stream) {
	const canRead, canWrite = 0o400, 0o200
	folder := fmt.Sprintf("/proc/%d/fd", pid)
	descriptors, _ := os.ReadDir(folder)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(filepath.Join(folder, descriptor.Name()))
		link, err := descriptor.Info()
		if err != nil || target == "" || strings.HasPrefix(target, "/dev/") && !strings.HasPrefix(target, "/dev/shm/") {
			continue
		}
		switch link.Mode() & (canRead | canWrite) {
		case canRead:
			inputs = append(inputs, Stream(target))
		case canWrite:
			outputs = append(outputs, Stream(target))
		}
	}
	return inputs, outputs
}

func programOf(pid inventory.PID) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return filepath.Base(path)
}

// IsWorkerOf reports whether a child is part of its parent's program: a fork of it, or one of the processes that
// Python starts afresh for a pool. A shell's children never are, since its traps wait for them to end.
func IsWorkerOf(child, parent inventory.PID) bool {
	if slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ksh93", "mksh", "csh", "tcsh", "fish", "busybox"}, programOf(parent)) {
		return false
	}
	command := read(child, "cmdline")
	return bytes.Equal(command, read(parent, "cmdline")) || bytes.Contains(command, []byte("from multiprocessing.")) || bytes.Contains(command, []byte(".loky.backend."))
}
