// Package link holds the messages between the controller and a node's shim.
//
// Any message may repeat. Each connection opens with a full Report, which is sent again every few
// seconds, and the controller mends whatever differs; so a lost message costs only time.
package link

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

const (
	// ReportEvery is how often a shim sends a full report, which is also its heartbeat.
	ReportEvery = 3 * time.Second
	// SilentAfter is how long the controller waits for one before it calls the node's state unknown.
	SilentAfter = 20 * time.Second
)

// Epoch rises each time a controller takes charge. A shim ignores orders from an earlier one.
type Epoch int64

// Connection numbers a node's link to one controller, from 1. A later one replaces an earlier.
type Connection uint64

// Incarnation changes when a node may have forgotten its attempts: at a reboot, or with a new state folder.
type Incarnation string

// Fence says whether the kernel keeps a node's jobs to their own GPUs.
type Fence string

// The kinds of fence.
const (
	FenceHard     Fence = "hard"
	FenceAdvisory Fence = "advisory"
)

// Node is what a shim says of its machine.
type Node struct {
	Name        inventory.NodeName `json:"name"`
	Incarnation Incarnation        `json:"incarnation"`
	Hardware    inventory.Hardware `json:"hardware"`
	Fence       Fence              `json:"fence"`
	// Address is where the other nodes reach it: a host name or an IP address.
	Address string `json:"address,omitempty"`
	// Driver is the version of NVIDIA's, and is empty if that is not known.
	Driver string `json:"driver,omitempty"`
	// Simulated is only a label.
	Simulated bool `json:"simulated,omitempty"`
	// Problem says why the node takes no new jobs, and is empty if it does.
	Problem string `json:"problem,omitempty"`
	// Notes are what an operator should know, such as that there is no driver.
	Notes []string `json:"notes,omitempty"`
	// Drains are the controller's own, and never come from a shim.
	Drains []Drain `json:"drains,omitempty"`
}

// Drain keeps new jobs off a node, or off one of its GPUs.
type Drain struct {
	// GPU is empty for the whole node.
	GPU inventory.UUID `json:"gpu,omitempty"`
	// Text says who did it, and why.
	Text string `json:"text"`
}

// Drained gives the text of a GPU's own drain, or with "" of the node's.
func (n *Node) Drained(gpu inventory.UUID) string {
	for _, drain := range n.Drains {
		if drain.GPU == gpu {
			return drain.Text
		}
	}
	return ""
}

// Target is a node, or with an Index one of its GPUs.
type Target struct {
	Node  inventory.NodeName
	Index *int32
}

// ParseTarget reads NODE or NODE:INDEX.
func ParseTarget(text string) (target Target, err error) {
	name, digits, oneGPU := strings.Cut(text, ":")
	if oneGPU {
		index, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return target, fmt.Errorf("%q is not NODE or NODE:INDEX; `tessel nodes` lists them", text)
		}
		target.Index = new(int32(index))
	}
	target.Node, err = inventory.ParseNodeName(name)
	return target, err
}

// Covers reports whether a GPU of the node is part of the target.
func (t Target) Covers(gpu *inventory.GPU) bool { return t.Index == nil || int(*t.Index) == gpu.Index }

// Holds reports whether a part of an attempt is on the target.
func (t Target) Holds(part job.Part) bool {
	return part.Node == t.Node && (t.Index == nil || slices.ContainsFunc(part.Devices, func(d job.Device) bool { return d.Index == int(*t.Index) }))
}

func (t Target) String() string {
	if t.Index == nil {
		return string(t.Node)
	}
	return fmt.Sprintf("%s:%d", t.Node, *t.Index)
}

// NodeView is a node as users see it.
type NodeView struct {
	Node
	// Connected is false for a silent node, whose jobs may well be running.
	Connected bool
	// Maintenance describes the reservation that has the whole node for maintenance now, if one does.
	Maintenance string
	// BookedCPUs, BookedMemory and Tenants cover the jobs that are placed on it.
	BookedCPUs   inventory.MilliCPU
	BookedMemory inventory.Bytes
	Tenants      []Tenant
	// Temperatures has none for a GPU or a node that does not answer.
	Temperatures inventory.Temperatures
}

// NodeState says whether a node takes jobs, and if not, why.
type NodeState string

// The states. A node that is both silent and drained is unknown, and so on in this order.
const (
	NodeUnknown     NodeState = "unknown"
	NodeDrained     NodeState = "drained"
	NodeDown        NodeState = "down"
	NodeMaintenance NodeState = "maintenance"
	NodeUp          NodeState = "up"
)

// NodeStates lists them all.
func NodeStates() []NodeState {
	return []NodeState{NodeUp, NodeMaintenance, NodeDrained, NodeDown, NodeUnknown}
}

// State gives the node's.
func (n *NodeView) State() NodeState {
	switch {
	case !n.Connected:
		return NodeUnknown
	case n.Drained("") != "":
		return NodeDrained
	case n.Problem != "":
		return NodeDown
	case n.Maintenance != "":
		return NodeMaintenance
	default:
		return NodeUp
	}
}

// Reason says why a node takes no jobs, where more is known than that it is silent.
func (n *NodeView) Reason() string { return cmp.Or(n.Drained(""), n.Problem, n.Maintenance) }

// Tenant is a job's hold on a GPU.
type Tenant struct {
	Job   job.ID
	GPU   inventory.UUID
	Share inventory.Share
	// Positions is set for an instance.
	Positions inventory.Positions
}

// Progress is how far an attempt has come.
type Progress struct {
	// ReadyPort is set once a node of an attempt with several is prepared, and waits to be told to go.
	ReadyPort job.Port  `json:"ready_port,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Grant     job.Grant `json:"grant,omitzero"`
	// Port is the job's own on the node.
	Port job.Port `json:"port,omitempty"`
	// Delay says what a launch that is slow waits for. Everyone may read it.
	Delay string `json:"delay,omitempty"`
	// Stopping is set once the job has been told to end.
	Stopping job.Reason `json:"stopping,omitzero"`
	Exit     *job.Exit  `json:"exit,omitempty"`
}

// Status is a shim's report on one attempt. If it has an Exit, each of the attempt's GPUs is either clean or has
// already been reported with a Problem.
type Status struct {
	Attempt job.AttemptID
	GPUs    []inventory.UUID
	Progress
}

// Report is all that a shim knows.
type Report struct {
	Node     Node
	Attempts []Status
	SentAt   Uptime
	// Temperatures are apart from the node, since they change all the time and are not stored.
	Temperatures inventory.Temperatures
}

// SpoolID names a node's file of readings.
type SpoolID string

// ReadingNumber rises within one spool.
type ReadingNumber int64

// UsageSample is what was measured over a few seconds: of an attempt on a GPU, of an attempt on its host
// if there is no GPU, or of the GPU itself if there is no attempt.
type UsageSample struct {
	Number  ReadingNumber  `json:"number"`
	Attempt job.AttemptID  `json:"attempt,omitzero"`
	GPU     inventory.UUID `json:"gpu,omitempty"`
	End     time.Time      `json:"end"`
	Length  time.Duration  `json:"length"`
	usage.Measured
	// Busy is how much of Sampled, the allocated time with a utilisation, was used.
	Busy    usage.GPUSeconds `json:"busy"`
	Sampled usage.GPUSeconds `json:"sampled"`
	// Step is set in a reading that measures nothing, and tells of the start or end of a step of the attempt.
	Step *job.Step `json:"step,omitempty"`
}

// UsageSamples begin with the oldest that the controller has not confirmed, so none can be skipped.
type UsageSamples struct {
	// Node is filled in by the controller.
	Node  inventory.NodeName
	Spool SpoolID
	List  []UsageSample
}

// Message goes from a shim to the controller. One of its pointers is set. Its readings are stored no
// later than the rest of it, so usage is final when a job ends.
type Message struct {
	UsageSamples UsageSamples
	Report       *Report
	Status       *Status
}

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
