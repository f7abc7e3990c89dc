package supervisor

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/process"
)

// idleFor is how long a supervisor waits for another attempt before it exits. The last idle supervisor stays.
const idleFor = 10 * time.Second

// Pool is the shim's supervisors. Starting one costs more than all the rest of a launch, so one is always
// ready, and one whose attempt has left nothing behind takes another. None outlives both its attempt and the pool.
type Pool struct {
	// Records is the folder of the attempts' records. It is in each supervisor's arguments, so that supervisors can be found in /proc.
	Records string
	Helper  Helper
	Unit    cgroup.Unit

	mutex  sync.Mutex
	idle   []*worker
	closed bool
}

type worker struct {
	line *net.UnixConn
	// gone is closed once it has been reaped.
	gone   chan struct{}
	retire *time.Timer
}

// Start gives a record its supervisor. The supervisor is handed the record's lock and socket already open, so there is
// no moment at which it has the attempt but Supervised reports false.
func (p *Pool) Start(record Record) error {
	lock, listener, err := record.open()
	if err != nil {
		return err
	}
	defer lock.Close()
	defer listener.Close()
	give := func(w *worker) error {
		_, _, err := w.line.WriteMsgUnix([]byte(record), unix.UnixRights(int(lock.Fd()), int(listener.Fd())), nil)
		return err
	}
	// The next supervisor is started after a delay, so that it does not compete with this launch for CPU time.
	defer time.AfterFunc(100*time.Millisecond, p.Fill)
	for w := p.take(); w != nil; w = p.take() {
		if give(w) == nil {
			return nil
		}
		_ = w.line.Close()
	}
	w, err := p.spawn()
	if err != nil {
		return err
	}
	if err := give(w); err != nil {
		return errors.Join(err, w.line.Close())
	}
	return nil
}

// Fill makes a supervisor ahead, if none waits.
func (p *Pool) Fill() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) > 0 || p.closed {
		return
	}
	if w, err := p.spawn(); err == nil { // Otherwise the next Start says why.
		p.idle = append(p.idle, w)
	}
}

func (p *Pool) take() *worker {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	if w.retire != nil {
		w.retire.Stop()
	}
	return w
}

func (p *Pool) spawn() (*worker, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(ends[1]), "line")
	defer theirs.Close()
	line, err := lineOn(ends[0])
	if err != nil {
		return nil, err
	}
	w := &worker{line: line, gone: make(chan struct{})}
	if err := p.Unit.Spawn(func(attributes *syscall.SysProcAttr) error {
		command := process.Self(process.Supervise, p.Records+"/")
		command.ExtraFiles, command.SysProcAttr, attributes.Setsid = []*os.File{theirs, p.Helper.file}, attributes, true
		if err := command.Start(); err != nil {
			return err
		}
		go func() {
			_ = command.Wait() // The record says how it went.
			close(w.gone)
		}()
		return nil
	}); err != nil {
		return nil, errors.Join(err, line.Close())
	}
	go p.mind(w)
	return w, nil
}

// mind takes a supervisor back each time that it says that it is free.
func (p *Pool) mind(w *worker) {
	for free := make([]byte, 1); ; {
		if _, err := w.line.Read(free); err != nil || !p.put(w) {
			break
		}
	}
	p.drop(w, 0)
	_ = w.line.Close()
}

func (p *Pool) put(w *worker) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.closed {
		p.idle, w.retire = append(p.idle, w), time.AfterFunc(idleFor, func() { p.drop(w, 1) })
		// The supervisor that was kept as the last idle one may now be retired, since there are two.
		if first := p.idle[0]; len(p.idle) == 2 && first.retire != nil {
			first.retire.Reset(idleFor)
		}
	}
	return !p.closed
}

// drop ends an idle supervisor, if more than keep supervisors are idle.
func (p *Pool) drop(w *worker, keep int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if i := slices.Index(p.idle, w); i >= 0 && len(p.idle) > keep {
		p.idle = slices.Delete(p.idle, i, i+1)
		_ = w.line.Close()
	}
}

// Close ends the supervisors that have no attempt.
func (p *Pool) Close() {
	p.mutex.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mutex.Unlock()
	for _, w := range idle {
		_ = w.line.Close()
	}
	deadline := time.After(time.Second)
	for _, w := range idle {
		select {
		case <-w.gone:
		case <-deadline:
			return
		}
	}
}
