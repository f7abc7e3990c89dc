package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/tessel-scheduler/tessel/inventory"
)

const (
	// callTimeout bounds a request that systemd answers at once.
	callTimeout = 90 * time.Second
	// jobTimeout is longer than the units' own timeouts, so that systemd is the one to end a slow start or stop.
	jobTimeout = time.Hour
)

// connect takes root to systemd's private socket, which needs no D-Bus daemon. Other users have only the system bus.
func connect(ctx context.Context) (*dbus.Conn, error) {
	if os.Geteuid() != 0 {
		return dbus.NewSystemConnectionContext(ctx)
	}
	conn, privateErr := dbus.NewSystemdConnectionContext(ctx)
	if privateErr == nil {
		return conn, nil
	}
	conn, busErr := dbus.NewSystemConnectionContext(ctx)
	if busErr != nil {
		return nil, errors.Join(privateErr, busErr)
	}
	return conn, nil
}

// request gives call a connection of its own, and names the verb and the unit in an error.
func (u Unit) request(verb string, timeout time.Duration, call func(context.Context, *dbus.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := connect(ctx)
	if err != nil {
		return fmt.Errorf("cannot reach systemd to %s %s: %w", verb, u, err)
	}
	defer conn.Close()
	if err := call(ctx, conn); err != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, u, err)
	}
	return nil
}

// Start returns once the unit is ready, or has failed.
func (u Unit) Start() error { return u.runJob("start", (*dbus.Conn).StartUnitContext) }

// Stop returns once the unit has stopped.
func (u Unit) Stop() error { return u.runJob("stop", (*dbus.Conn).StopUnitContext) }

type enqueueFunc func(conn *dbus.Conn, ctx context.Context, unit, mode string, result chan<- string) (jobID int, err error)

func (u Unit) runJob(verb string, enqueue enqueueFunc) error {
	return u.request(verb, jobTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		results := make(chan string, 1)
		if _, err := enqueue(conn, ctx, string(u), "replace", results); err != nil {
			return err
		}
		// The client sends no result once its connection is closed, as it is when systemd restarts or ctx ends.
		for conn.Connected() {
			select {
			case result := <-results:
				if result != "done" && result != "skipped" {
					return fmt.Errorf("systemd's job ended with the result %q", result)
				}
				return nil
			case <-time.After(time.Second):
			}
		}
		return errors.New("the connection to systemd was lost; try again")
	})
}

// Enable makes the unit start at boot.
func (u Unit) Enable() error {
	return u.request("enable", callTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		const untilReboot, force = false, false
		if _, _, err := conn.EnableUnitFilesContext(ctx, []string{string(u)}, untilReboot, force); err != nil {
			return err
		}
		return conn.ReloadContext(ctx) // systemd reads the new links only at a reload.
	})
}

// Disable undoes Enable, and leaves the unit running.
func (u Unit) Disable() error {
	return u.request("disable", callTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		const untilReboot = false
		if _, err := conn.DisableUnitFilesContext(ctx, []string{string(u)}, untilReboot); err != nil {
			return err
		}
		return conn.ReloadContext(ctx)
	})
}

// TerminateMain sends SIGTERM to the unit's main process alone, and does not wait.
func (u Unit) TerminateMain() error {
	return u.request("signal", callTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		return conn.KillUnitWithTarget(ctx, string(u), dbus.Main, int32(syscall.SIGTERM))
	})
}

// Status is what systemd says of a unit. It is zero if systemd does not answer.
type Status struct {
	// Active and Stopped are both false while the unit starts, stops or waits to be restarted.
	Active, Stopped bool
	Enabled         bool
	PID             inventory.PID
	// Text is the last status that the daemon sent with Notify.
	Text string
}

// Status needs no privilege.
func (u Unit) Status() (status Status) {
	_ = u.request("query", callTimeout, func(ctx context.Context, conn *dbus.Conn) error {
		// One call gives the state and the PID of the same moment.
		properties, err := conn.GetAllPropertiesContext(ctx, string(u))
		if err != nil {
			return err
		}
		state, _ := properties["ActiveState"].(string)
		fileState, _ := properties["UnitFileState"].(string)
		pid, _ := properties["MainPID"].(uint32)
		text, _ := properties["StatusText"].(string)
		status = Status{
			Active: state == "active", Stopped: state == "inactive" || state == "failed",
			Enabled: fileState == "enabled", PID: inventory.PID(pid), Text: text,
		}
		return nil
	})
	return status
}
