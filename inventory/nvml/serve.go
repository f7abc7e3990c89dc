package nvml

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

type callID uint64

// operation is one of the Adapter's methods.
type operation int

const (
	discover operation = iota
	describe
	sample
	capMemory
	setMIGMode
	createInstance
	destroyInstance
)

// subject is what a call is about. Only one call for each is ever waiting.
type subject struct {
	Operation operation
	GPU       inventory.UUID
	Cgroup    string
}

// question has the arguments of its operation.
type question struct {
	ID callID
	subject
	Patience time.Duration
	Avoid    []inventory.UUID
	Limit    inventory.Bytes
	Enabled  bool
	Scope    Scope
	Profile  inventory.ProfileName
	// Number is a position to create at, or a slot to destroy.
	Number int
}

type answer struct {
	ID    callID
	Error string
	// Sentinel is the text of the sentinel error that the error wraps, if any.
	Sentinel string
	// InitFailed means that this process can answer nothing, since the library would not start.
	InitFailed bool
	Discovery  Discovery
	Card       Card
	Sample     Sample
}

// sentinelIn gives the text of the error that callers test for, or empty.
func sentinelIn(err error) string {
	for _, sentinel := range []error{ErrNoDriver, ErrLost, ErrMismatch, ErrNoMemoryCaps} {
		if errors.Is(err, sentinel) {
			return sentinel.Error()
		}
	}
	return ""
}

func (a *Adapter) answer(asked *question, reply *answer) (err error) {
	switch asked.Operation {
	case discover:
		reply.Discovery, err = a.Discover(asked.Patience, asked.Avoid)
	case describe:
		reply.Card, err = a.Describe(asked.GPU)
	case sample:
		reply.Sample, err = a.Sample(asked.GPU, asked.Scope)
	case capMemory:
		err = a.CapMemory(asked.GPU, asked.Cgroup, asked.Limit)
	case setMIGMode:
		err = a.SetMIGMode(asked.GPU, asked.Enabled)
	case createInstance:
		err = a.CreateInstance(asked.GPU, asked.Profile, asked.Number)
	case destroyInstance:
		err = a.DestroyInstance(asked.GPU, asked.Number)
	}
	return err
}

// Serve is the child process's work: it answers a Child's questions until in ends. Each runs on its
// own goroutine, so a hung card holds up no other.
func Serve(library gonvml.Interface, root devfs.Root, in io.Reader, out io.Writer) error {
	open := sync.OnceValues(func() (*Adapter, error) { return Open(library, root) })
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	var writing sync.Mutex
	for {
		var asked question
		if err := decoder.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			reply := answer{ID: asked.ID}
			adapter, err := open()
			reply.InitFailed = err != nil
			if err == nil {
				err = adapter.answer(&asked, &reply)
			} else if asked.Operation == discover && !errors.Is(err, ErrNoDriver) {
				reply.Discovery.Cards = silentCards(root.BoundCards(), err)
			}
			if err != nil {
				reply.Error, reply.Sentinel = err.Error(), sentinelIn(err)
			}
			writing.Lock()
			defer writing.Unlock()
			_ = encoder.Encode(reply) // If the parent has gone, the next read ends the loop.
		}()
	}
}

// TakeStdout gives the real standard output, and sends what else is written there to standard
// error. NVIDIA's stub library prints a warning, which would garble the answers.
func TakeStdout() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "answers"), unix.Dup3(unix.Stderr, unix.Stdout, 0)
}
