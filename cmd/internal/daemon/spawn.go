package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/systemd"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
)

// ReadyFlag is given to a daemon that up starts. It says how its start went on descriptor 3.
const ReadyFlag = "by-up"

type startResult struct {
	Error       string
	CannotFence bool
}

// Verdict tells up, once, that the daemon is ready or why it is not.
func Verdict() func(error) {
	pipe := os.NewFile(3, "ready")
	syscall.CloseOnExec(3)
	return func(err error) {
		var v startResult
		if err != nil {
			v = startResult{err.Error(), errors.Is(err, fence.ErrCannotFence)}
		}
		_, _ = json.NewEncoder(pipe).Encode(v), pipe.Close() // Up may have gone, or been told already.
	}
}

// FenceError means that a shim could not start because it cannot fence jobs.
type FenceError struct{ Text string }

func (e FenceError) Error() string { return e.Text }

const maxLogBytes = 16 << 20

// spawn starts a daemon in the background, and returns when it is ready.
func (u *Up) spawn(daemon instance.Daemon, args ...string) error {
	logPath := u.Instance.Path("logs", string(daemon)+".log")
	if info, err := os.Stat(logPath); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(logPath, logPath+".1") // At worst the log goes on growing.
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	line := append(append([]string{program}, args...), "--dir", u.Instance.Folder, "--"+ReadyFlag)
	line = systemd.InScope("Tessel "+string(daemon), line)
	command := exec.Command(line[0], line[1:]...)
	command.Dir, command.Stdout, command.Stderr, command.ExtraFiles = "/", log, log, []*os.File{readyWriter}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if u.Tethered {
		command.SysProcAttr.Pdeathsig = syscall.SIGTERM
	}
	if err := errors.Join(launch.SealDescriptors(), command.Start(), readyWriter.Close()); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // Only to reap it, should this process outlive it.
	var v startResult
	switch err := json.NewDecoder(ready).Decode(&v); {
	case err != nil:
		return fmt.Errorf("the %s died as it started; see %s", daemon, logPath)
	case v.CannotFence:
		return FenceError{v.Error}
	case v.Error != "":
		return errors.New(v.Error)
	}
	return nil
}

const stopTimeout = 15 * time.Second

func stop(in instance.Instance, daemon instance.Daemon) error {
	if Packaged(in) {
		if err := stopUnit(daemon); err != nil {
			return err
		}
	}
	return stopProcess(in, daemon)
}

func stopProcess(in instance.Instance, daemon instance.Daemon) error {
	pid, running := in.Holder(daemon)
	if !running {
		return nil
	}
	if pid <= 0 {
		return fmt.Errorf("the %s runs in another pid namespace; stop it from there", daemon)
	}
	// The lock is checked again after the handle is taken, so the handle cannot refer to a reused pid.
	handle, err := os.FindProcess(int(pid))
	if again, _ := in.Holder(daemon); err != nil || again != pid {
		return err
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		_, _ = handle.Signal(signal), handle.Signal(syscall.SIGCONT) // Whether they worked shows below.
		for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			if !process.Alive(pid) {
				return nil
			}
		}
	}
	return fmt.Errorf("the %s, pid %d, does not stop", daemon, pid)
}
