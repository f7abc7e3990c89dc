package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/launch"
)

// The descriptors that a supervisor inherits.
const (
	lineFD = 3 + iota
	helperFD
)

// syncAfter is how long the controller has to store a result, before its node goes to the cost of making it durable.
const syncAfter = 100 * time.Millisecond

// assignment is an attempt as the shim hands it over.
type assignment struct {
	record         Record
	lock, listener *os.File
}

// Supervise is the main function of a supervisor process, which has one attempt at a time.
func Supervise() error {
	// The job is told to die with the thread that forked it, so that thread must last.
	runtime.LockOSThread()
	// As subreaper it inherits each process that detaches, so having no children means that all are gone.
	if err := errors.Join(launch.SealDescriptors(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return err
	}
	line, err := lineOn(lineFD)
	if err != nil {
		return err
	}
	helper, told := Helper{os.NewFile(helperFD, "helper")}, make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	leaving := make(chan struct{})
	var syncing sync.WaitGroup
	defer syncing.Wait()
	defer close(leaving)
	defer line.Close()
	for first := true; ; first = false {
		given, found := await(line, told)
		if !found {
			return nil
		}
		s, err := newSupervisor(given, helper, told)
		if err == nil && first {
			err = s.spec.Group.Unit.Enter()
		}
		if err == nil {
			err = s.supervise()
		}
		if err != nil {
			return err
		}
		// Unlocked outright, since the shim may not have closed its copy yet.
		_, _ = unix.Flock(int(given.lock.Fd()), unix.LOCK_UN), given.lock.Close()
		syncing.Go(func() {
			select {
			case <-leaving:
			case <-time.After(syncAfter):
			}
			given.record.sync()
		})
		if !s.leftNothing() {
			s.seeClientOut()
			return nil
		}
		s.stopServing()
		_, _ = line.Write([]byte{0}) // If the shim has gone, the next read says so.
	}
}

func lineOn(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "line")
	defer file.Close()
	conn, err := net.FileConn(file)
	line, isUnix := conn.(*net.UnixConn)
	if err == nil && !isUnix {
		err = fmt.Errorf("descriptor %d is no Unix socket", fd)
	}
	return line, err
}

// await gives nothing once the shim has gone, or has no more use for this process.
func await(line *net.UnixConn, told <-chan os.Signal) (assignment, bool) {
	next := make(chan assignment, 1)
	go func() {
		defer close(next)
		path, control := make([]byte, unix.PathMax), make([]byte, unix.CmsgSpace(8))
		length, controlLength, _, _, err := line.ReadMsgUnix(path, control)
		messages, _ := unix.ParseSocketControlMessage(control[:max(controlLength, 0)])
		if err != nil || len(messages) != 1 {
			return
		}
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 2 {
			next <- assignment{Record(path[:length]), os.NewFile(uintptr(fds[0]), "lock"), os.NewFile(uintptr(fds[1]), "socket")}
		}
	}()
	select {
	case given, found := <-next:
		return given, found
	case <-told:
		return assignment{}, false
	}
}
