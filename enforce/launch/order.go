// Package launch is the helper that becomes a job or a task. It starts with an empty environment, and touches
// nothing that the user named until it is fenced and has dropped its privilege.
//
// Every launch pays for its start, so it imports nothing of the project's and needs no cgo. Whoever starts it has
// looked up the user and worked out the environment.
package launch

import "os"

// Argument is the only command-line argument that a launch helper gets.
const Argument = "internal-launch"

// The descriptors that a helper inherits.
const (
	// OrderFD has its Order, as JSON.
	OrderFD = 3 + iota
	// ReportFD takes the parts of a Report, each as JSON. It closes when the program runs.
	ReportFD
	// ProgramFD is the file that the helper itself is run from.
	ProgramFD
	// PMIFD is the socket that a rank of an MPI program keeps.
	PMIFD
)

// Text need not be UTF-8.
type Text []byte

// Texts converts a list.
func Texts[T ~string](list []T) []Text {
	texts := make([]Text, len(list))
	for i, one := range list {
		texts[i] = Text(one)
	}
	return texts
}

// Order is all that a helper is to do, in the order of its fields.
type Order struct {
	Fence Fence
	// Refusal, if set, says why the owner cannot be acted for.
	Refusal string `json:",omitempty"`
	// Process is nil where the fence is only to be proved.
	Process *Process
	// Place is nil if the helper is only to check the fence and the change of user.
	Place *Place
	// Container is nil for a program that runs on the host.
	Container *Container `json:",omitempty"`
	// Program is nil for a preflight check.
	Program *Program
	// LastLine takes the place of Place and Program.
	LastLine *LastLine `json:",omitempty"`
	// Connect does too. It is a port on loopback, which the helper joins to its input and output.
	Connect int `json:",omitempty"`
}

// Fence is the way into a job's cgroups.
type Fence struct {
	// Processes is the path of the v2 group's cgroup.procs. The helper may have been started in that group already.
	Processes string `json:",omitempty"`
	// Threads has the path of each v1 group's tasks file.
	Threads []string `json:",omitempty"`
	// Canary is a device node that must be denied inside. It is empty where the fence is advisory.
	Canary string `json:",omitempty"`
}

// Process is who the program runs as, and within what.
type Process struct {
	Limits []Limit `json:",omitempty"`
	Cores  []int   `json:",omitempty"`
	// OOMAdjustment takes the place of the daemons' own oom_score_adj, which protects them.
	OOMAdjustment int `json:",omitempty"`
	// Identity is nil where there is no privilege to drop.
	Identity *Identity
	Umask    os.FileMode
}

// Limit is a soft resource limit, by the kernel's number.
type Limit struct {
	Resource int
	Soft     uint64
}

// Place is where the program runs, and where its output goes.
type Place struct {
	Node   string
	Folder Text
	// Homes are tried in turn if there is no such folder. With none, that fails the launch.
	Homes []Text `json:",omitempty"`
	// Output is nil for a program that keeps the helper's own.
	Output *Output
}

// Output names the files for the two streams, which may be one.
type Output struct {
	Stdout, Stderr             Text
	AppendStdout, AppendStderr bool
	// Stdin is the file that the program reads, if any.
	Stdin Text `json:",omitempty"`
	// Preface goes to standard error before the program runs.
	Preface string `json:",omitempty"`
}

// LastLine is to be added to a job's output once that has ended.
type LastLine struct {
	Path Text
	Text string
}

// Program is what the helper becomes.
type Program struct {
	// Script, if set, takes the place of the first argument.
	Script    string `json:",omitempty"`
	Args, Env []Text
	// Task means that nobody reads the report, so a failure is written to standard error and given a shell's status.
	Task bool `json:",omitempty"`
	// SearchFolder looks for the program in its folder too, after its PATH. PMI leaves PMIFD open for it.
	SearchFolder bool `json:",omitempty"`
	PMI          bool `json:",omitempty"`
}

// Report is what a helper says before it becomes the program.
type Report struct {
	// LogStart is the length of what the file of standard error held already.
	LogStart int64 `json:",omitempty"`
	// Failure is nil if the program runs.
	*Failure
}

// Failure is why the program will not run.
type Failure struct {
	Text Text
	// Fence means that it is the node's fault.
	Fence bool
}
