package supervisor

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/terminal"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A task server is the parent of an attempt's tasks on one node, holds their consoles, and keeps the attempt's steps. The
// shim starts it for the first task. It is a process of its own, outside the job's fence, so that tasks and steps outlast
// the controller and the shim as the job's script does.

const (
	// taskListenerFD is the socket that a task server inherits, beside helperFD.
	taskListenerFD = 3
	// The server's memory is not counted as the job's, so these bound it.
	maxConsoles, maxTasks, maxSetupsAtOnce = 8192, 1024, 16
)

func (r Record) serverSocket() string { return r.file("task-server") }

func (r Record) hasTasks() bool {
	entries, _ := os.ReadDir(string(r))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), "task-") })
}

// ErrNoTaskServer means that none runs.
var ErrNoTaskServer = errors.New("the job has no task server")

// DialTask connects to a console of the task server's, and makes that unless resume is set.
func (r Record) DialTask(id link.TaskID, resume bool) (*net.UnixConn, error) {
	// A task from before an upgrade has a process and a socket of its own.
	if conn, err := socket.Dial(r.file("task-" + string(id))); err == nil {
		return conn, nil
	}
	conn, err := socket.Dial(r.serverSocket())
	switch {
	case err != nil && resume:
		return nil, console.ErrLost
	case err != nil:
		return nil, ErrNoTaskServer
	}
	if err := console.Greet(conn, id, resume); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// StartTaskServer must not be called while one runs.
func (r Record) StartTaskServer(helper Helper) error {
	listening, err := listenAt(r.serverSocket())
	if err != nil {
		return err
	}
	defer listening.Close()
	command := process.Self(process.ServeTasks, string(r))
	command.ExtraFiles, command.SysProcAttr = []*os.File{listening, helper.file}, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // Only to reap it: its clients learn how it went.
	return nil
}

type taskServer struct {
	record Record
	spec   *Spec
	helper Helper
	steps  *stepKeeper
	// jobEnded is closed when the supervisor has.
	jobEnded chan struct{}
	// setups and tasks have an item for each that is being read, and for each that runs.
	setups, tasks chan struct{}

	mutex sync.Mutex
	// emptied is signalled when the last console has gone.
	emptied   *sync.Cond
	consoles  map[link.TaskID]*client
	stepPorts map[int]job.Port
}

// client is the server's end of one console.
type client struct {
	*terminal.Session
	// dropped fires when a connection ends, and gone is closed when the client is known to have left for good.
	dropped, gone chan struct{}
	leave         func()
	// pmi is the server's end of a task's PMI socket. It is under the server's mutex.
	pmi *os.File
}

// ServeTasks is the main function of a task server.
func ServeTasks(record Record) error {
	defer os.Remove(record.serverSocket())
	syscall.CloseOnExec(helperFD)
	inherited := os.NewFile(taskListenerFD, "socket")
	fromShim, listenErr := net.FileListener(inherited)
	spec, err := record.Spec()
	if err := errors.Join(err, listenErr, inherited.Close()); err != nil {
		return err
	}
	if err := spec.Group.Unit.Enter(); err != nil {
		return err
	}
	s := &taskServer{
		record: record, spec: spec, helper: Helper{os.NewFile(helperFD, "helper")}, steps: newStepKeeper(record, spec), jobEnded: make(chan struct{}),
		setups: make(chan struct{}, maxSetupsAtOnce), tasks: make(chan struct{}, maxTasks), consoles: map[link.TaskID]*client{}, stepPorts: map[int]job.Port{},
	}
	s.emptied = sync.NewCond(&s.mutex)
	if direct, err := s.listenForOwner(); err == nil { // Without it, the job's clients go by way of the controller.
		defer os.Remove(spec.TaskSocket)
		go s.accept(direct, true)
	}
	go s.accept(fromShim, false)
	if lock, err := record.lock(0); err == nil {
		_, _ = unix.Flock(int(lock.Fd()), unix.LOCK_UN), lock.Close()
	}
	close(s.jobEnded)
	s.mutex.Lock()
	for len(s.consoles) > 0 {
		s.emptied.Wait()
	}
	return nil
}

// listenForOwner lets the job's processes on this node start tasks and steps with no daemon.
func (s *taskServer) listenForOwner() (net.Listener, error) {
	if s.spec.TaskSocket == "" {
		return nil, fs.ErrNotExist
	}
	listener, err := socket.Listen(s.spec.TaskSocket, 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = os.Lchown(s.spec.TaskSocket, int(s.spec.Owner.UID), -1)
	}
	return listener, err
}

func (s *taskServer) accept(listener net.Listener, direct bool) {
	open := make(chan struct{}, maxConsoles)
	for {
		open <- struct{}{}
		conn, err := listener.Accept()
		if err != nil { // Out of descriptors, perhaps.
			time.Sleep(100 * time.Millisecond)
			<-open
			continue
		}
		go func() {
			defer func() { <-open }()
			defer conn.Close()
			if unixConn, _ := conn.(*net.UnixConn); s.mayConnect(unixConn) {
				s.serve(unixConn, direct)
			}
		}()
	}
}

func (s *taskServer) mayConnect(conn *net.UnixConn) bool {
	peer, err := socket.PeerOf(conn)
	return err == nil && (peer.UID == s.spec.Owner.UID || socket.Own(peer.UID))
}

// serve takes the end of a direct connection for the end of its client. One from the shim may come again.
func (s *taskServer) serve(conn *net.UnixConn, direct bool) {
	id, resume, err := console.ReadGreeting(conn)
	if err != nil {
		return
	}
	c, refusal := s.clientFor(id, resume)
	if console.Answer(conn, refusal) != nil || refusal != nil {
		return
	}
	_ = c.Serve(conn) // The client connects again, if it is to.
	if direct {
		c.leave()
	}
	select {
	case c.dropped <- struct{}{}:
	default:
	}
}

func (s *taskServer) clientFor(id link.TaskID, resume bool) (*client, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.consoles[id] != nil:
		return s.consoles[id], nil
	case resume:
		return nil, console.ErrLost
	case len(s.consoles) >= maxConsoles:
		return nil, console.ErrFull
	}
	c := &client{Session: terminal.New(), dropped: make(chan struct{}, 1), gone: make(chan struct{})}
	c.leave, s.consoles[id] = sync.OnceFunc(func() { close(c.gone) }), c
	go func() {
		s.attend(c)
		c.Release()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.consoles, id)
		s.emptied.Broadcast()
	}()
	return c, nil
}

// attend lasts as long as a console does.
func (s *taskServer) attend(c *client) {
	early, err := s.awaitSetup(c)
	switch setup := &c.Setup; {
	case errors.Is(err, terminal.ErrNoClient):
	case err != nil:
		c.refuseTask(err)
	case setup.Step != nil:
		s.steps.run(c, s.jobEnded)
	case setup.Control != nil:
		s.steps.control(c)
	case setup.PMIOf != "":
		s.joinPMI(c)
	default:
		s.runTask(c, early)
	}
}

// awaitSetup gives a client whose first connection broke some time to come back. It also gives a signal that overtook the setup.
func (s *taskServer) awaitSetup(c *client) (early job.Signal, err error) {
	received := make(chan error, 1)
	go func() {
		s.setups <- struct{}{}
		defer func() { <-s.setups }()
		received <- c.ReceiveSetup()
	}()
	for patience := time.After(clientTimeout); ; {
		select {
		case err := <-received:
			return early, err
		case early = <-c.Signals:
			if syscall.Signal(early) != syscall.SIGHUP {
				continue
			}
		case <-c.gone:
		case <-s.jobEnded:
		case <-patience:
		}
		return 0, terminal.ErrNoClient
	}
}

// untilLeft closes a console that has no process, once its client or the job has gone.
func (c *client) untilLeft(jobEnded <-chan struct{}) (stop func()) {
	done := make(chan struct{})
	go func() {
		select {
		case <-c.Signals: // Only a hang-up is sent to such a console.
		case <-c.gone:
		case <-jobEnded:
		case <-done:
			return
		}
		c.Close()
	}()
	return func() { close(done) }
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
