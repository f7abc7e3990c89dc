package supervisor

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/inventory"
)

// child is the launch helper, which becomes the job. Its channels have no buffers and are written
// by one goroutine, so they are read in the order in which they are declared.
type child struct {
	// launched gives the helper's report once the job runs, or will not.
	launched chan launch.Report
	exited   chan syscall.WaitStatus
	// leftovers fires if other processes outlive the job's own.
	leftovers chan struct{}
	allGone   chan struct{}
	pid       int

	// These are of all the processes that have been reaped.
	mutex sync.Mutex
	cpu   time.Duration
	peak  inventory.Bytes
}

func newChild(pid int) *child {
	return &child{launched: make(chan launch.Report), exited: make(chan syscall.WaitStatus), leftovers: make(chan struct{}), allGone: make(chan struct{}), pid: pid}
}

func (c *child) watch(pipe *os.File) {
	report := readReport(pipe)
	if report.Failure != nil {
		c.reapAny(0)
	}
	c.launched <- report
	for {
		last := c.reapAny(0)
		if last.pid == c.pid {
			c.exited <- last.status
			for last.pid > 0 {
				last = c.reapAny(syscall.WNOHANG)
			}
			if last.pid == 0 {
				c.leftovers <- struct{}{}
			}
		}
		if last.pid < 0 {
			close(c.allGone)
			return
		}
	}
}

func (c *child) reapAny(options int) reaped {
	last := reap(-1, options)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cpu, c.peak = c.cpu+last.cpu, max(c.peak, last.peak)
	return last
}

func (c *child) used() (cpu time.Duration, peak inventory.Bytes) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.cpu, c.peak
}

// reaped is a process that has ended, with the use of those that it had reaped itself.
type reaped struct {
	// pid is -1 when there are no children.
	pid    int
	status syscall.WaitStatus
	cpu    time.Duration
	peak   inventory.Bytes
}

func reap(which, options int) reaped {
	for {
		var status syscall.WaitStatus
		var used syscall.Rusage
		if pid, err := syscall.Wait4(which, &status, options|unix.WALL, &used); !errors.Is(err, syscall.EINTR) {
			return reaped{pid, status, time.Duration(used.Utime.Nano() + used.Stime.Nano()), inventory.Bytes(used.Maxrss) * inventory.KiB}
		}
	}
}
