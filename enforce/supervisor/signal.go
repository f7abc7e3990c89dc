package supervisor

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

func (s *supervisor) signal(which syscall.Signal) {
	// These two mean something only to a program that handles them, and would kill the shell around it.
	// A node that runs no program cannot know whether one on another node does.
	if which == syscall.SIGUSR1 || which == syscall.SIGUSR2 {
		if handlers := s.handlersOf(which); len(handlers) > 0 || !s.spec.Runs() {
			s.deliverToHandlers(handlers, which)
			return
		}
	}
	deliver(s.members, which)
}

// deliverToHandlers looks again after a moment. A process that was just forked has its parent's handlers, and the
// signal would kill it once it runs its own program.
func (s *supervisor) deliverToHandlers(handlers []inventory.PID, which syscall.Signal) {
	time.Sleep(pollEvery)
	deliver(s.membersWhere(func(pid inventory.PID) bool { return slices.Contains(handlers, pid) && process.Handles(pid, which) }), which)
}

// passOn is for a signal from an interactive job's client. It comes to this node alone, so tasks must get it
// through whatever started them.
func (s *supervisor) passOn(which syscall.Signal) {
	if which == syscall.SIGUSR1 || which == syscall.SIGUSR2 || !slices.ContainsFunc(s.members(), process.IsRelay) {
		s.signal(which)
		return
	}
	process.Signal(func() []inventory.PID { return process.Family(ownPID(), "") }, which)
}

// deliver leaves out the clients that would pass the signal on to tasks that get it anyway.
func deliver(who func() []inventory.PID, which syscall.Signal) {
	process.Signal(func() []inventory.PID { return slices.DeleteFunc(who(), process.IsRelay) }, which)
}

func (s *supervisor) killAll() {
	s.spec.Group.Kill()
	// A job that runs as root can leave its cgroup, but is a descendant still.
	process.Signal(s.family, syscall.SIGKILL)
}

// family also has the tasks, where there is no cgroup to find them by.
func (s *supervisor) family() []inventory.PID {
	return process.Family(ownPID(), s.spec.Marker)
}

func (s *supervisor) members() []inventory.PID {
	// Until the helper has run the job, it may have yet to join the group.
	if s.spec.Group.Exists() && !s.state.StartedAt.IsZero() {
		return s.spec.Group.Members()
	}
	return s.family()
}

func (s *supervisor) handlersOf(which syscall.Signal) []inventory.PID {
	return slices.DeleteFunc(s.members(), func(pid inventory.PID) bool { return !process.Handles(pid, which) })
}

func ownPID() inventory.PID { return inventory.PID(os.Getpid()) }
