package launch

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Identity is a user with their groups, as the kernel takes them.
type Identity struct {
	UID, GID int
	Groups   []int
}

// Assume drops this process's privilege for good. With nil it does nothing.
func (i *Identity) Assume() error {
	if i == nil {
		return nil
	}
	if err := errors.Join(syscall.Setgroups(i.Groups), syscall.Setresgid(i.GID, i.GID, i.GID), syscall.Setresuid(i.UID, i.UID, i.UID)); err != nil {
		return fmt.Errorf("become uid %d: %w", i.UID, err)
	}
	// The kernel reads an id of all ones as "leave it", which would leave root.
	if os.Getuid() != i.UID || os.Geteuid() != i.UID || os.Getegid() != i.GID {
		return fmt.Errorf("become uid %d: the kernel did not change the ids", i.UID)
	}
	return nil
}

func (p *Process) become() error {
	parent := os.Getppid()
	if p.Identity == nil && os.Geteuid() == 0 {
		return errors.New("the launch helper was not told whom to become")
	}
	if err := errors.Join(clampLimits(p.Limits), pin(p.Cores)); err != nil {
		return err
	}
	// Only lowering the score can fail, which leaves the process less protected than intended and never more.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte(strconv.Itoa(p.OOMAdjustment)), 0)
	if err := p.Identity.Assume(); err != nil {
		return err
	}
	// A change of user clears the signal that ends the job with its supervisor.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil || os.Getppid() != parent {
		return errors.Join(err, errors.New("the supervisor has gone"))
	}
	resetIgnoredSignals()
	unix.Umask(int(p.Umask))
	return errors.Join(unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil), SealDescriptors())
}

// resetIgnoredSignals restores the default action of signals that the daemons ignore, as under nohup, because exec
// would pass that on. It uses raw system calls, since neither Go nor libc can reset every signal.
func resetIgnoredSignals() {
	const ignored, maskBytes = 1, 8
	for sig := uintptr(1); sig <= 8*maskBytes; sig++ {
		var now, defaultAction [8]uintptr // Room for the kernel's sigaction, which begins with the handler.
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, 0, uintptr(unsafe.Pointer(&now)), maskBytes, 0, 0)
		if now[0] == ignored {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&defaultAction)), 0, maskBytes, 0, 0)
		}
	}
}

// clampLimits takes the submitter's soft limits, but never above the node's hard ones. Locked memory
// is as much as the node allows, since GPU and RDMA libraries need it and a login host seldom has it.
func clampLimits(limits []Limit) error {
	for _, limit := range append(limits, Limit{Resource: unix.RLIMIT_MEMLOCK, Soft: unix.RLIM_INFINITY}) {
		var node syscall.Rlimit
		err := syscall.Getrlimit(limit.Resource, &node)
		node.Cur = min(limit.Soft, node.Max)
		if err == nil {
			err = syscall.Setrlimit(limit.Resource, &node)
		}
		if err != nil {
			return fmt.Errorf("cannot set resource limit %d: %w", limit.Resource, err)
		}
	}
	return nil
}

// pin also serves hosts with no cpuset controller, where a job could undo it.
func pin(cores []int) error {
	if len(cores) == 0 {
		return nil
	}
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(core)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}

// SealDescriptors keeps every descriptor but the standard three from reaching a program that this
// process starts. One inherited from whoever started Tessel could be an open GPU, or root's file.
func SealDescriptors() error {
	if unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}
