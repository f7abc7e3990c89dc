package supervisor

import (
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/terminal"
)

// Helper is the launch helper's program. It is held open, so an upgrade cannot change it under a supervisor.
type Helper struct{ file *os.File }

// OpenHelper opens tessel-launch, if it lies beside this program. Otherwise it opens this program, and slower says why.
func OpenHelper() (helper Helper, slower, err error) {
	if helper.file, err = os.Open("/proc/self/exe"); err != nil {
		return helper, nil, err
	}
	small, slower := openBeside(helper.file)
	if slower == nil {
		helper.Close()
		helper.file = small
	}
	return helper, slower, nil
}

// Close lets go of the program.
func (h Helper) Close() { _ = h.file.Close() }

func openBeside(self *os.File) (*os.File, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	small, err := os.OpenFile(filepath.Join(filepath.Dir(path), "tessel-launch"), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := checkAlike(self, small); err != nil {
		return nil, errors.Join(fmt.Errorf("%s %w", small.Name(), err), small.Close())
	}
	return small, nil
}

// checkAlike fails unless the small program has the same owner, mode and build as this program.
func checkAlike(self, small *os.File) error {
	var ours, theirs syscall.Stat_t
	if err := errors.Join(syscall.Fstat(int(self.Fd()), &ours), syscall.Fstat(int(small.Fd()), &theirs)); err != nil {
		return err
	}
	if theirs.Mode != ours.Mode || theirs.Uid != ours.Uid || theirs.Gid != ours.Gid {
		return errors.New("has another owner or mode than tessel")
	}
	own, _ := debug.ReadBuildInfo()
	if built, err := buildinfo.Read(small); err != nil || own == nil || built.Path != own.Path+"-launch" || built.Main.Version != own.Main.Version {
		return errors.New("is not from the same build as tessel")
	}
	return nil
}

// start gives a helper's pid, and the pipe with its report. The order is made while the helper starts. The session and the PMI socket may be nil.
func (h Helper) start(group cgroup.Group, session *terminal.Session, pmi *os.File, order func() *launch.Order) (pid int, report *os.File, err error) {
	orders, feed, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer orders.Close()
	go func() { _, _ = json.NewEncoder(feed).Encode(order()), feed.Close() }() // A helper that does not get it says so.
	report, reporting, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer reporting.Close()
	files := []uintptr{0, 1, 2, launch.OrderFD: orders.Fd(), launch.ReportFD: reporting.Fd(), launch.ProgramFD: h.file.Fd()}
	if pmi != nil {
		files = append(files, pmi.Fd())
	}
	if session != nil {
		for i, file := range session.Stdio {
			files[i] = file.Fd()
		}
	}
	if err := group.Spawn(func(attributes *syscall.SysProcAttr) (err error) {
		attributes.Setsid, attributes.Pdeathsig = true, syscall.SIGKILL
		if session != nil {
			session.Lead(attributes)
		}
		pid, err = syscall.ForkExec(fmt.Sprint("/proc/self/fd/", launch.ProgramFD), []string{"tessel", launch.Argument}, &syscall.ProcAttr{Dir: "/", Files: files, Sys: attributes})
		return err
	}); err != nil {
		return 0, nil, errors.Join(err, report.Close())
	}
	return pid, report, nil
}

// readReport returns once the helper has exec'd the program, has failed, or has exited.
func readReport(pipe *os.File) (report launch.Report) {
	defer pipe.Close()
	for parts := json.NewDecoder(pipe); report.Failure == nil; {
		if parts.Decode(&report) != nil {
			break
		}
	}
	return report
}

// Prove has a helper enter an enclosure as a job would, and do nothing more.
func (h Helper) Prove(enclosure *Enclosure) error { return h.runOnce(enclosure.Group, enclosure.proof) }

// runOnce is for an order that has no program.
func (h Helper) runOnce(group cgroup.Group, order func() *launch.Order) error {
	// The helper is told to die with the thread that forked it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, report, err := h.start(group, nil, nil, order)
	if err != nil {
		return err
	}
	failure := readReport(report).Failure
	if reaped := reap(pid, 0); failure != nil {
		return errors.New(string(failure.Text))
	} else if reaped.pid != pid || codeOf(reaped.status) != 0 {
		return fmt.Errorf("the launch helper ended with status %d", codeOf(reaped.status))
	}
	return nil
}
