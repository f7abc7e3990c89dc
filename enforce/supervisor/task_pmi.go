package supervisor

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/console"
)

// srun itself serves PMI, by which the ranks of an MPI program find each other. The bytes have a console of their own,
// so that input which a rank never reads cannot hold them up.

// openPMI gives the task's end of its socket.
func (t *task) openPMI() (*os.File, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = syscall.SetNonblock(ends[0], true) // It fails only for a bad descriptor.
	own := os.NewFile(uintptr(ends[0]), "pmi")
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.pmi = own
	go func() {
		if hasData(own) {
			t.Send(console.Frame{Kind: console.KindWantsPMI})
		}
	}()
	return os.NewFile(uintptr(ends[1]), "pmi"), nil
}

// hasData waits until a socket can be read, and takes nothing from it.
func hasData(socket *os.File) bool {
	count := 0
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Read(func(fd uintptr) bool {
			var peekErr error
			count, _, peekErr = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
			return peekErr != unix.EAGAIN // It is a bare errno.
		})
	}
	return err == nil && count > 0
}

func (t *task) closePMI() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.pmi != nil {
		_ = t.pmi.Close()
	}
}

// joinPMI copies both ways between a console and a task's PMI socket.
func (s *taskServer) joinPMI(c *client) {
	var pmi *os.File
	s.mutex.Lock()
	if owner := s.consoles[c.Setup.PMIOf]; owner != nil {
		pmi = owner.pmi
	}
	s.mutex.Unlock()
	defer c.untilLeft(s.jobEnded)()
	if pmi != nil {
		stream := &console.ByteStream{Channel: c.Channel, Kind: console.KindOutput}
		go func() {
			_, _ = io.Copy(pmi, stream) // A rank learns that its server has gone when its socket closes.
			_ = pmi.Close()
		}()
		_, _ = io.Copy(stream, pmi) // It ends with the task.
	}
	c.Send(console.Frame{Kind: console.KindExit})
	c.AwaitTaken()
}
