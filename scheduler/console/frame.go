// Package console is the protocol between a user's terminal and a process of a job. The controller and the
// shim only pass its bytes on. Old supervisors meet new clients, so kinds and fields are only ever added.
package console

import (
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// Kind says what a frame holds.
type Kind byte

// These arrive once each and in order, also across a new connection.
const (
	// KindSetup is the client's first frame, and holds a Setup as JSON.
	KindSetup Kind = iota + 1
	KindInput
	KindInputEnd
	KindOutput
	KindErrors
	// KindExit is the job's last frame. It has a status, in one byte, only for an exec.
	KindExit
	// KindSetupPart has the beginning of a Setup that is too long for one frame.
	KindSetupPart
	// KindStep has part of a step.Message, as JSON.
	KindStep
	// KindUse comes before a task's KindExit, and has its job.StepResult as JSON.
	KindUse
	// KindWantsPMI says that a task has begun to use its PMI socket. The client then opens a console for that.
	KindWantsPMI
	// KindInputOffer is input that the client has only looked at. KindInputTaken says that the process has read it.
	KindInputOffer
	KindInputTaken
)

// These go ahead of the others, and are lost with their connection.
const (
	// KindResize has rows and columns, in two bytes each, and KindSignal has a signal's number.
	KindResize Kind = iota + 64
	KindSignal
	kindResume
	kindTaken
)

func (k Kind) urgent() bool { return k >= KindResize }

// MaxData bounds a frame.
const MaxData = 32 << 10

// Frame is one message.
type Frame struct {
	Kind Kind
	Data []byte
}

// Setup is what the client has to offer.
type Setup struct {
	// Terminal is nil for pipes.
	Terminal *Terminal `json:"terminal,omitempty"`
	// Shell means that the process is a shell at its prompt, which ends on SIGHUP and not on SIGTERM.
	Shell bool `json:"shell,omitempty"`
	// Task is for an exec.
	Task *Task `json:"task,omitempty"`
	// With one of these there is no process. The console is that of a step, carries an order to one, or leads to a task's PMI socket.
	Step    *step.Request `json:"step,omitempty"`
	Control *step.Control `json:"control,omitempty"`
	PMIOf   link.TaskID   `json:"pmi_of,omitempty"`
}

// MaxSetup bounds a Setup as JSON.
const MaxSetup = 8 << 20

// Task is a process to start inside a job's fence. What is left out is as for the job's own.
type Task struct {
	Args   []job.Raw `json:"args"`
	Folder job.Raw   `json:"folder,omitempty"`
	// Env replaces the job's environment, except for the variables that differ from node to node. Set is applied on top.
	Env job.Environment `json:"env,omitempty"`
	Set job.Environment `json:"set,omitempty"`
	// GPUs are those that it is to see, by their places among the job's on the node.
	GPUs   []int `json:"gpus,omitempty"`
	NoGPUs bool  `json:"no_gpus,omitempty"`
	// CPUs are those that it is to run on, likewise. They count only where the job has cores of its own.
	CPUs []int `json:"cpus,omitempty"`
	// Container takes the place of the job's own.
	Container job.Container `json:"container,omitzero"`
	// SearchFolder looks for the program in its folder too, after its PATH.
	SearchFolder bool `json:"search_folder,omitempty"`
	// PMI gives it a socket, which PMI_FD names.
	PMI bool `json:"pmi,omitempty"`
	// EndsLeftovers ends the rest of its session when it exits, since what it held goes to another step.
	EndsLeftovers bool `json:"ends_leftovers,omitempty"`
	// Peers is set if the tasks that are to meet are on only some of the job's nodes.
	Peers *Peers `json:"peers,omitempty"`
	// Connect, if set, takes the place of Args. The task copies between its streams and that port of the node's, or for 0 the job's own.
	Connect *job.Port `json:"connect,omitempty"`
	// Lasting keeps it running while its client cannot connect.
	Lasting bool `json:"lasting,omitempty"`
}

// Peers is a subset of a job's nodes. Address is that of the subset's first node, or empty if that is also the job's first node.
type Peers struct {
	Nodes   int    `json:"nodes"`
	Rank    int    `json:"rank"`
	Address string `json:"address,omitempty"`
	// FirstGPU is the place of the first that their step has, if they are all on one node. Steps side by side meet at different ports by it.
	FirstGPU int `json:"first_gpu,omitempty"`
}

// PeersOn is for tasks that are all on one node, where their step has some of the job's GPUs.
func PeersOn(share step.Share) *Peers {
	peers := &Peers{Nodes: 1}
	if len(share.GPUs) > 0 {
		peers.FirstGPU = share.GPUs[0]
	}
	return peers
}

// HangUp tells a task that its client has left for good, on a new connection.
func HangUp(conn io.Writer) error {
	_, err := conn.Write(Frame{KindSignal, []byte{byte(unix.SIGHUP)}}.appendTo(nil))
	return err
}

// Terminal is the client's own, as it was before it was made raw.
type Terminal struct {
	Name  string        `json:"name"`
	Size  Size          `json:"size"`
	Modes *unix.Termios `json:"modes,omitempty"`
	// ErrorsApart means that the client's standard error is not the terminal.
	ErrorsApart bool `json:"errors_apart,omitempty"`
}

// Size is in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Frame asks for a terminal to be of the size.
func (s Size) Frame() Frame {
	return Frame{KindResize, binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, s.Rows), s.Columns)}
}

// Size undoes Size.Frame.
func (f Frame) Size() (Size, bool) {
	if f.Kind != KindResize || len(f.Data) < 4 {
		return Size{}, false
	}
	return Size{binary.BigEndian.Uint16(f.Data), binary.BigEndian.Uint16(f.Data[2:])}, true
}

func (f Frame) appendTo(out []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(out, byte(f.Kind)), uint16(len(f.Data))), f.Data...)
}

var errProtocol = errors.New("the other end does not keep to the protocol")

func readFrame(in io.Reader) (Frame, error) {
	var header [3]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return Frame{}, err
	}
	f := Frame{Kind(header[0]), make([]byte, binary.BigEndian.Uint16(header[1:]))}
	_, err := io.ReadFull(in, f.Data)
	return f, err
}
