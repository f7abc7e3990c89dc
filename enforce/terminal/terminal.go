// Package terminal gives a process of a job a terminal, or pipes, whose other end is a user's client.
package terminal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Session is the node's end of one console.
type Session struct {
	*console.Channel
	// Setup and Stdio are set by Open.
	Setup console.Setup
	Stdio [3]*os.File
	// Signals are those that the client passes on.
	Signals chan job.Signal

	master  atomic.Pointer[os.File]
	input   *os.File
	outputs map[console.Kind]*os.File
	pumps   sync.WaitGroup
}

// New has no client until it serves a connection.
func New() *Session {
	s := &Session{Signals: make(chan job.Signal, 8), outputs: map[console.Kind]*os.File{}}
	s.Channel = console.NewChannel(func(f console.Frame) {
		if size, resizes := f.Size(); resizes {
			s.resize(size)
		} else if f.Kind == console.KindSignal && len(f.Data) == 1 && job.Signal(f.Data[0]).Valid() {
			select {
			case s.Signals <- job.Signal(f.Data[0]):
			default:
			}
		}
	})
	return s
}

// ErrNoClient means that the channel was closed before a client said what it has.
var ErrNoClient = errors.New("no client attached")

// Open waits for the client's setup, and makes the three descriptors.
func (s *Session) Open(owner job.User) error {
	if err := s.ReceiveSetup(); err != nil {
		return err
	}
	return s.OpenStdio(owner)
}

// OpenStdio follows ReceiveSetup. The descriptors belong to the owner, so that the process can open them again as
// /dev/stdout and the like.
func (s *Session) OpenStdio(owner job.User) (err error) {
	if wanted := s.Setup.Terminal; wanted != nil {
		err = s.openTerminal(wanted)
	} else {
		var inputErr error
		s.Stdio[0], s.input, inputErr = os.Pipe()
		s.outputs[console.KindOutput], s.Stdio[1], err = os.Pipe()
		err = errors.Join(inputErr, err)
	}
	if err == nil && s.Stdio[2] == nil {
		s.outputs[console.KindErrors], s.Stdio[2], err = os.Pipe()
	}
	for i := 0; i < len(s.Stdio) && err == nil && os.Geteuid() == 0; i++ {
		err = s.Stdio[i].Chown(int(owner.UID), -1)
	}
	return err
}

// ReceiveSetup waits for the client to say what it has.
func (s *Session) ReceiveSetup() error {
	for text := []byte(nil); ; {
		f, ok := s.Receive()
		if !ok {
			return ErrNoClient
		}
		text = append(text, f.Data...)
		if f.Kind == console.KindSetupPart && len(text) < console.MaxSetup {
			continue
		}
		if f.Kind != console.KindSetup || json.Unmarshal(text, &s.Setup) != nil {
			return errors.New("the client did not begin with its setup")
		}
		return nil
	}
}

func control(file *os.File, call func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = raw.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return errors.Join(err, callErr)
}

func (s *Session) openTerminal(wanted *console.Terminal) error {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	s.input, s.outputs[console.KindOutput] = master, master
	s.master.Store(master)
	var number uint32
	if err := control(master, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	}); err != nil {
		return fmt.Errorf("cannot make a terminal: %w", err)
	}
	own, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	s.Stdio = [3]*os.File{own, own, own}
	if wanted.ErrorsApart {
		s.Stdio[2] = nil
	}
	s.resize(wanted.Size)
	if wanted.Modes != nil {
		modes := *wanted.Modes
		modes.Line = 0 // Root makes this call, so the client does not get to choose the line discipline.
		_ = control(own, func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, &modes) })
	}
	return nil
}

func (s *Session) resize(size console.Size) {
	if master := s.master.Load(); master != nil {
		_ = control(master, func(fd int) error { // It may have hung up.
			return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// Lead makes a process the leader of a session of its own, which has the terminal if there is one.
func (s *Session) Lead(attributes *syscall.SysProcAttr) {
	attributes.Setsid, attributes.Setctty = true, s.Setup.Terminal != nil
}

// Begin copies input and output, once the process has its descriptors.
func (s *Session) Begin() {
	for _, file := range s.Stdio {
		_ = file.Close() // One terminal may be all three.
	}
	for kind, from := range s.outputs {
		s.pumps.Go(func() { s.Copy(kind, &outputReader{from, maxPipeBytes}) })
	}
	go func() {
		var offered sync.Once
		for f, ok := s.Receive(); ok; f, ok = s.Receive() {
			switch {
			case f.Kind == console.KindInput || f.Kind == console.KindInputOffer:
				_, _ = s.input.Write(f.Data) // A process need not read its input.
			case f.Kind == console.KindInputEnd && s.Setup.Terminal == nil:
				_ = s.input.Close()
			}
			if f.Kind == console.KindInputOffer {
				offered.Do(func() { go s.tellWhenInputIsTaken() })
			}
		}
	}()
}

func (s *Session) tellWhenInputIsTaken() {
	for delay, unread := time.Millisecond, 1; unread > 0; delay = min(2*delay, 100*time.Millisecond) {
		time.Sleep(delay)
		if control(s.input, func(fd int) (err error) {
			unread, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
			return err
		}) != nil {
			return
		}
	}
	s.Send(console.Frame{Kind: console.KindInputTaken})
}

// drainTimeout bounds the wait for output after the process has ended, since a leftover process may hold the output open.
const drainTimeout = 100 * time.Millisecond

// maxPipeBytes is the most that a user can make a pipe hold.
const maxPipeBytes = 1 << 20

// outputReader goes on past its file's deadline with what is buffered, however slow the client. It stops at
// the first gap, or after left bytes, so that a leftover process that keeps writing holds nothing up.
type outputReader struct {
	file *os.File
	left int
}

func (r *outputReader) Read(into []byte) (n int, err error) {
	n, err = r.file.Read(into)
	if !errors.Is(err, os.ErrDeadlineExceeded) || r.left <= 0 {
		return n, err
	}
	err = control(r.file, func(fd int) (err error) {
		n, err = unix.Read(fd, into)
		return err
	})
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	r.left -= n
	return n, nil
}

// HangUp is for a client that has gone: a terminal sends SIGHUP, and what is written to a pipe is dropped.
func (s *Session) HangUp() {
	s.Close()
	if s.input != nil {
		_ = s.input.Close()
	}
}

// Release lets go of all that the session holds.
func (s *Session) Release() {
	s.HangUp()
	for _, file := range s.outputs {
		_ = file.Close()
	}
}

// sendLast passes on the last of the output, and then a status if there is one.
func (s *Session) sendLast(status []byte) {
	for _, from := range s.outputs {
		_ = from.SetReadDeadline(time.Now().Add(drainTimeout))
	}
	s.pumps.Wait()
	s.Send(console.Frame{Kind: console.KindExit, Data: status})
}

// Finish is like End, but waits for a client that is away: until the client has taken all output, or the session is hung up.
func (s *Session) Finish(status byte) {
	s.sendLast([]byte{status})
	s.AwaitTaken()
}

// End passes on the last of the output, for as long as the client is there.
func (s *Session) End() {
	go func() {
		defer s.Close()
		s.sendLast(nil)
		s.AwaitDelivery()
	}()
	s.AwaitDisconnection()
	s.Release()
}
