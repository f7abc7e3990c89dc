package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"sync/atomic"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/server"
)

// LoadConfig reads the named file, or else the instance's own if there is one.
func LoadConfig(in instance.Instance, path string) (configs.Config, error) {
	if path == "" {
		if _, err := os.Lstat(in.DefaultConfig); errors.Is(err, fs.ErrNotExist) {
			return configs.Default(), nil
		}
		path = in.DefaultConfig
	}
	config, err := configs.Config{}, instance.CheckTrust(path)
	if err == nil {
		config, err = configs.Load(path)
	}
	// Whoever could replace a hook could run anything as the daemon.
	for _, command := range config.Hooks.Commands() {
		if err == nil {
			if err = instance.CheckTrust(command[0]); err != nil {
				err = fmt.Errorf("%s: hooks: %w", path, err)
			}
		}
	}
	if err != nil {
		return config, ConfigError{err}
	}
	return config, nil
}

// loadLive loads the configuration file, and fills in the address from `tessel up --listen` if the file has none.
func loadLive(in instance.Instance, path string) (configs.Config, error) {
	setup, setupErr := LoadSetup(in)
	config, err := LoadConfig(in, path)
	config.Cluster.Listen = cmp.Or(config.Cluster.Listen, setup.Listen)
	return config, cmp.Or(err, setupErr)
}

// ConfigError is a fault of the configuration file.
type ConfigError struct{ error }

// liveConfig is the configuration that a daemon has in use.
type liveConfig struct {
	atomic.Pointer[configs.Config]
	read func() (configs.Config, error)
}

// reload reads the configuration again and uses it at once, as a shim does. On an error the old configuration stays.
func (l *liveConfig) reload() error {
	config, err := l.read()
	if err == nil {
		l.Store(&config)
	}
	return err
}

// prepare reads the configuration but applies it only when Use is called, because the controller may still refuse it.
func (l *liveConfig) prepare(atStart *configs.Config) (controller.Reloaded, error) {
	config, err := l.read()
	return controller.Reloaded{Policy: config.Scheduler, Use: func() []string {
		l.Store(&config)
		notes := Warnings(&config)
		if config.Metrics != atStart.Metrics || config.Store != atStart.Store {
			notes = append(notes, "The change under [metrics] or [store] waits for the controller's next start; `tessel down` and `tessel up` leave jobs running.")
		}
		return notes
	}}, err
}

func (l *liveConfig) network() server.Network {
	cluster := &l.Load().Cluster
	return server.Network{
		Listen: string(cluster.Listen), Advertise: job.Texts[string](cluster.Advertise), OperatorsFrom: cluster.OperatorsFrom,
		MinUID: job.UID(cluster.MinUID), CertificateLife: time.Duration(cluster.CertificateLife),
	}
}

// Warnings name what a configuration needs and this machine lacks. They are not errors: the file may be for another machine.
func Warnings(config *configs.Config) (warnings []string) {
	if _, err := user.LookupGroup(config.Operators); config.Operators != "" && err != nil {
		warnings = append(warnings, fmt.Sprintf("The operators' group %q is not known here.", config.Operators))
	}
	for _, command := range config.Hooks.Commands() {
		if _, err := exec.LookPath(command[0]); err != nil {
			warnings = append(warnings, fmt.Sprintf("The hook %s is missing here or not executable, so it will fail.", command[0]))
		}
	}
	return warnings
}
