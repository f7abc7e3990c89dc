package supervisor

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// leaseEvery is how often the clock is read. A timer would not do, since Go's timers stop while the machine is suspended.
const leaseEvery = 200 * time.Millisecond

var leaseLapsed = job.Reason{Code: job.ReasonNodeLost, Text: "its lease ran out, since its node had no word from the controller"}

// Uptime counts from the machine's boot, and includes the time that it slept.
func Uptime() link.Uptime {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that Go runs on has this clock.
	return link.Uptime(now.Nano())
}

// lease ends an attempt that the controller may be about to replace. With the zero until there is none.
type lease struct {
	mutex sync.Mutex
	until link.Uptime
}

func (l *lease) renew(until link.Uptime) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.until = max(l.until, until)
}

// overdue is negative while the lease lasts, and 0 if there is none.
func (l *lease) overdue() time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.until == 0 {
		return 0
	}
	return time.Duration(Uptime() - l.until)
}

// enforce stops the job when the lease lapses, and kills it when its grace time has passed too.
func (l *lease) enforce(grace time.Duration, commands chan<- Command) {
	for l.overdue() <= 0 {
		time.Sleep(leaseEvery)
	}
	killAt := Uptime().Add(grace - l.overdue())
	commands <- Command{Stop: &leaseLapsed}
	for Uptime() < killAt {
		time.Sleep(leaseEvery)
	}
	commands <- Command{Stop: &leaseLapsed, AtOnce: true}
}
