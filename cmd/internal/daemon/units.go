package daemon

import (
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/systemd"
	"github.com/tessel-scheduler/tessel/enforce/fence"
)

// Packaged reports whether the instance's daemons are systemd's to run.
func Packaged(in instance.Instance) bool { return in.System() && systemd.Installed() }

// UnitOf names a daemon's unit.
func UnitOf(daemon instance.Daemon) systemd.Unit {
	if node, isShim := daemon.Node(); isShim {
		return systemd.Shim(node)
	}
	return systemd.Controller
}

// isRunning asks systemd as well as checking the lock, because the controller's unit keeps its lock in another folder.
func isRunning(in instance.Instance, daemon instance.Daemon) bool {
	_, locked := in.Holder(daemon)
	return locked || Packaged(in) && UnitOf(daemon).Status().Active
}

// startUnit starts and enables a unit. It first stops a daemon that was started before the package was installed.
func startUnit(in instance.Instance, daemon instance.Daemon) (started bool, err error) {
	unit := UnitOf(daemon)
	status := unit.Status()
	if !status.Active {
		if err := prepareUnitStart(in, daemon, status); err != nil {
			return false, err
		}
		if err := unit.Start(); err != nil {
			return false, errors.Join(startFailure(unit, err), unit.Stop()) // Or systemd would go on trying.
		}
	}
	if !status.Enabled {
		err = unit.Enable()
	}
	return !status.Active, err
}

func prepareUnitStart(in instance.Instance, daemon instance.Daemon, status systemd.Status) error {
	if pid, _ := in.Holder(daemon); pid != status.PID {
		if err := stopProcess(in, daemon); err != nil {
			return err
		}
	}
	if daemon != instance.Controller {
		return nil
	}
	if _, err := user.Lookup("tessel"); err != nil {
		if err := systemd.AddUser(); err != nil {
			return err
		}
	}
	return in.LinkConfined()
}

func startFailure(unit systemd.Unit, err error) error {
	switch text := unit.Status().Text; {
	case strings.HasPrefix(text, fence.ErrCannotFence.Error()):
		return FenceError{text}
	case text != "":
		return errors.New(text)
	default:
		return fmt.Errorf("%s did not start; see `journalctl -u %[1]s`: %w", unit, err)
	}
}

// stopUnit also disables it, so that what was stopped stays so after a reboot.
func stopUnit(daemon instance.Daemon) error {
	unit := UnitOf(daemon)
	status := unit.Status()
	if status.Enabled {
		if err := unit.Disable(); err != nil {
			return err
		}
	}
	if status.Enabled || !status.Stopped {
		return unit.Stop()
	}
	return nil
}

// releaseJobsUnit stops the jobs' unit, which must be empty. It signals the main process, because the unit refuses a plain stop.
func releaseJobsUnit() error {
	if !systemd.Jobs.Status().Active {
		return nil
	}
	if err := systemd.Jobs.TerminateMain(); err != nil {
		return err
	}
	for deadline := time.Now().Add(stopTimeout); !systemd.Jobs.Status().Stopped; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s does not stop; see `systemctl status %[1]s`", systemd.Jobs)
		}
	}
	return nil
}

// LogsOf says where the daemons' logs are.
func LogsOf(in instance.Instance) string {
	if Packaged(in) {
		return "`journalctl -u 'tessel-*'`"
	}
	return "the logs in " + in.Path("logs")
}
