// Package systemd starts and stops Tessel's units, and speaks for a daemon that runs in one.
package systemd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Unit is a service's name.
type Unit string

// The package's units.
const (
	Controller Unit = "tessel-controller.service"
	Jobs       Unit = "tessel-jobs.service"
)

// Shim is a node's unit.
func Shim(node inventory.NodeName) Unit { return Unit("tessel-shim@" + node + ".service") }

// Booted reports whether systemd runs this machine.
func Booted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// Installed reports whether systemd runs this machine and has the package's units.
func Installed() bool {
	return Booted() && slices.ContainsFunc([]string{"/usr/lib", "/usr/local/lib", "/lib", "/etc"}, func(prefix string) bool {
		_, err := os.Stat(filepath.Join(prefix, "systemd/system", string(Shim(""))))
		return err == nil
	})
}

func run(line ...string) error {
	var stderr strings.Builder
	command := exec.Command(line[0], line[1:]...)
	command.Stderr = &stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(line, " "), err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

// AddUser makes the controller's account, which unpacking the tarball does not.
func AddUser() error {
	return run("systemd-sysusers", "tessel.conf")
}
