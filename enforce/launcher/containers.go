package launcher

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// lookUpRuntime looks in the shim's PATH, and gives "" if the node has none.
func lookUpRuntime() string {
	path, err := exec.LookPath("apptainer")
	if err != nil {
		return ""
	}
	return path
}

// findRuntime is called now and then, so Apptainer can be installed while the node runs.
func (l *Launcher) findRuntime() {
	path := lookUpRuntime()
	l.updateNode(func() { l.runtime = path })
}

// sharedWithContainers gives the paths by which a job's script, and Tessel's commands, work inside a container.
func (l *Launcher) sharedWithContainers(start *link.Start) []string {
	if l.runtime == "" {
		return nil
	}
	paths := []string{l.Folder.path("scripts"), filepath.Dir(l.Folder.remoteShell())}
	for _, d := range dialect.Of(&start.Request) {
		if len(d.Commands) > 0 {
			paths = append(paths, l.Folder.commandsOf(d))
		}
	}
	if root := start.Files.Snapshot.Root; root != "" { // The working copy's links lead there.
		paths = append(paths, string(root), start.Files.Snapshot.RunFolder(start.Attempt))
	}
	if l.InstanceFolder != "" {
		paths = append(paths, filepath.Join(l.InstanceFolder, "run"))
	}
	if self, err := os.Executable(); err == nil {
		paths = append(paths, self)
	}
	return paths
}
