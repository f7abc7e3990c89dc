package link

import (
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Order goes from the controller to a shim. One field beside Epoch is set.
type Order struct {
	Epoch  Epoch
	Start  *Start
	Go     *Go
	Stop   *Stop
	Signal *Signal
	// Forget says that an attempt's result is stored, so the shim may delete it.
	Forget     *job.AttemptID
	ReadOutput *ReadOutput
	// ClearFault is sent when an operator says that a GPU is healthy again, or gone for good.
	ClearFault *inventory.UUID
	// Stored confirms the readings up to a number.
	Stored *ReadingNumber
	Limit  *Limit
	Renew  *Renew
	Attach *Attach
	// HangUp ends a task whose client has left.
	HangUp *Task
	// SelfTest has the node try its GPUs, and write each finding to this stream as a line of JSON.
	SelfTest StreamID
	// Reload has the node read its own configuration again.
	Reload bool
}

// Limit changes the time limit of an attempt that runs. 0 lifts it.
type Limit struct {
	Attempt job.AttemptID
	Time    time.Duration
}

// Start has all that a node needs to run an attempt.
type Start struct {
	Attempt job.AttemptID `json:"attempt"`
	Owner   job.User      `json:"owner"`
	Request job.Request   `json:"request"`
	// Files has its patterns expanded.
	Files   job.Files   `json:"files"`
	Program job.Program `json:"program"`
	// Parts covers every node of the attempt, and Rank is this node's place among them.
	Parts []job.Part `json:"parts"`
	Rank  int        `json:"rank"`
	// Rerun means that an earlier attempt or another member may have written output, which must be kept.
	Rerun bool `json:"rerun,omitempty"`
	// EmptyStdout and EmptyStderr truncate one file despite Rerun, for a member that has that file to itself but shares the other.
	EmptyStdout bool `json:"empty_stdout,omitempty"`
	EmptyStderr bool `json:"empty_stderr,omitempty"`
	// Covers is set for a member of an array.
	Covers job.Range `json:"covers,omitzero"`
	// Alias is as in job.Job.
	Alias job.Number `json:"alias,omitempty"`
	// LeaseUntil is when it must end unless that is put off, or 0 if it holds no lease.
	LeaseUntil Uptime `json:"lease_until,omitempty"`
}

// Part is what the attempt holds on this node.
func (s *Start) Part() job.Part { return s.Parts[s.Rank] }

// MultiNode reports whether the attempt has several nodes.
func (s *Start) MultiNode() bool { return len(s.Parts) > 1 }

// Runs reports whether the program runs on this node, which otherwise only holds its fence.
func (s *Start) Runs() bool { return s.Request.RunsOn(s.Rank) }

// Go lets a node of an attempt with several begin, once all are ready.
type Go struct {
	Attempt    job.AttemptID
	Rendezvous job.Rendezvous
}

// Stop ends an attempt, after its grace time.
type Stop struct {
	Attempt job.AttemptID
	Reason  job.Reason
}

// Signal passes a signal to an attempt.
type Signal struct {
	Attempt job.AttemptID
	Signal  job.Signal
}

// StreamID pairs a byte stream that a shim opens with the order that asked for it.
type StreamID string

// ReadOutput asks for a job's output on a byte stream of its own. The stream begins with the offset
// of what follows, in eight bytes, most significant first.
type ReadOutput struct {
	Stream StreamID `json:"-"`
	Owner  job.User `json:"owner"`
	Path   job.Raw  `json:"path"`
	// Offset is where to begin, in bytes. Below zero, it counts from the end.
	Offset int64 `json:"offset"`
	// Preceding are the last bytes that were read before Offset. If the file lacks them, it was replaced and is read from its start.
	Preceding []byte `json:"preceding,omitempty"`
	// Tail, unless negative, skips all but that many lines at the end.
	Tail int `json:"tail"`
	// Follow keeps reading until the controller closes its side of the stream.
	Follow bool `json:"follow"`
}

// Preceding gives the last bytes of data, which are enough to detect that a file was replaced.
func Preceding(data []byte) []byte {
	const most = 256
	return slices.Clone(data[max(len(data)-most, 0):])
}

// TaskID is made up by a client for one process that it starts inside a job's fence.
type TaskID string

// Valid reports whether the id is safe as the name of a file.
func (id TaskID) Valid() bool {
	return id != "" && len(id) <= 32 && strings.Trim(string(id), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}

// Task names a process that a client has started inside a job's fence.
type Task struct {
	Attempt job.AttemptID
	ID      TaskID
}

// Attach asks for a console on a byte stream of its own: that of an interactive job, or that of a task.
type Attach struct {
	Stream  StreamID
	Attempt job.AttemptID
	// Task is started if the node has no task with that id. With Resume it was started before, and is never started again.
	Task   TaskID
	Resume bool
}
