package process

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// runtimeHelpers serve a container's image, or are the first process of its namespace.
var runtimeHelpers = []string{"squashfuse", "squashfuse_ll", "fuse-overlayfs", "fuse2fs", "gocryptfs", "appinit", "sinit"}

// IsRuntime reports whether a process is Apptainer's or Singularity's own. Those end by themselves with their container, and
// get no signal but SIGKILL: they would pass it on a second time, or take the image away from a program that is saving its work.
func IsRuntime(pid inventory.PID) bool {
	name := strings.TrimSpace(string(read(pid, "comm")))
	if slices.Contains(runtimeHelpers, name) {
		return isRuntimeParent(RelationsOf(pid).Parent)
	}
	return strings.HasPrefix(name, "starter") && isRuntimeParent(pid)
}

func isRuntimeParent(pid inventory.PID) bool {
	title := read(pid, "cmdline")
	return bytes.HasPrefix(title, []byte("Apptainer runtime parent")) || bytes.HasPrefix(title, []byte("Singularity runtime parent"))
}
