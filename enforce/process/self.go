package process

import (
	"os/exec"

	"github.com/tessel-scheduler/tessel/enforce/launch"
)

// Role is the hidden first argument that makes this binary one of its own helpers.
type Role string

// The helpers.
const (
	Supervise    Role = "internal-supervise"
	Launch       Role = launch.Argument
	Login        Role = launch.LoginArgument
	ServeTasks   Role = "internal-serve-tasks"
	WorkingCopy  Role = "internal-working-copy"
	ReadOutput   Role = "internal-read-output"
	NVML         Role = "internal-nvml"
	CUDA         Role = "internal-cuda"
	SimulatedSMI Role = "internal-simulated-smi"
	Anchor       Role = "internal-anchor"
	Backup       Role = "internal-backup"
	MoveStore    Role = "internal-move-store"
)

// Self prepares a helper, with an empty environment. It runs the very file that this process does,
// even if that was replaced or deleted since.
func Self(role Role, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"tessel", string(role)}, args...), Env: []string{}, Dir: "/"}
}
