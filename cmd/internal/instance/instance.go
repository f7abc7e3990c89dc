// Package instance finds an instance's folder, and checks that it can be trusted.
package instance

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Variable names a self-contained instance.
const Variable = "TESSEL_DIR"

const (
	systemFolder = "/var/lib/tessel"
	systemConfig = "/etc/tessel/tessel.toml"
	configName   = "tessel.toml"
)

// Instance is one controller with its local nodes, or a machine that has joined another's.
type Instance struct {
	Folder string
	// DefaultConfig need not exist.
	DefaultConfig string
	// Named means that the user gave the folder.
	Named bool
	// confined means that this process is the controller in its unit.
	confined bool
}

// Find picks the folder that was named; else the system's, if there is one or the caller is root;
// else the user's own for this host.
func Find(named string) (Instance, error) {
	named = cmp.Or(named, os.Getenv(Variable))
	if named != "" {
		folder, err := filepath.Abs(named)
		if folder == systemFolder {
			return Instance{Folder: folder, DefaultConfig: systemConfig, Named: true}, err
		}
		return Instance{Folder: folder, DefaultConfig: filepath.Join(folder, configName), Named: true}, err
	}
	if _, err := os.Lstat(systemFolder); !errors.Is(err, fs.ErrNotExist) || os.Geteuid() == 0 {
		return Instance{Folder: systemFolder, DefaultConfig: systemConfig}, nil
	}
	home, err := os.UserHomeDir()
	state, config := os.Getenv("XDG_STATE_HOME"), os.Getenv("XDG_CONFIG_HOME")
	if err != nil && !filepath.IsAbs(state) {
		return Instance{}, fmt.Errorf("%w; set %s to a folder for Tessel's state", err, Variable)
	}
	if !filepath.IsAbs(state) {
		state = filepath.Join(home, ".local/state")
	}
	if !filepath.IsAbs(config) {
		config = filepath.Join(cmp.Or(home, state), ".config")
	}
	return Instance{Folder: filepath.Join(state, "tessel", string(HostName())), DefaultConfig: filepath.Join(config, "tessel", configName)}, nil
}

// HostName is this machine's name as a node.
func HostName() inventory.NodeName {
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	if name, err := inventory.ParseNodeName(short); err == nil {
		return name
	}
	return "local"
}

// Path names a file of the instance.
func (i Instance) Path(parts ...string) string {
	return filepath.Join(append([]string{i.Folder}, parts...)...)
}

// ID tells the instances of one host apart.
func (i Instance) ID() string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(i.Folder))) }

// Database gives the path of the controller's SQLite file.
func (i Instance) Database() string { return i.Path("state", "tessel.db") }

// Membership has the key and certificate of a machine that has joined another's controller.
func (i Instance) Membership() string { return i.Path("membership.json") }

// Joined reports whether the controller is on another machine.
func (i Instance) Joined() bool {
	_, err := os.Lstat(i.Membership())
	return err == nil
}

// NodeFolder holds a local node's state.
func (i Instance) NodeFolder(name inventory.NodeName) string { return i.Path("nodes", string(name)) }

// SimRoot holds a simulated node's hardware.
func (i Instance) SimRoot(name inventory.NodeName) devfs.Root {
	return devfs.Root(i.Path("sim", string(name)))
}

// Endpoint gives the controller's socket. It trusts the owner of the system's state folder, whom only root can have chosen.
func (i Instance) Endpoint() api.Endpoint {
	endpoint := api.Endpoint{Socket: i.runFile(Controller, ".sock")}
	if uid, given := i.ControllerUser(); given {
		endpoint.Trusted = []job.UID{uid}
	}
	return endpoint
}

func ownerOf(info fs.FileInfo) job.UID {
	return job.UID(info.Sys().(*syscall.Stat_t).Uid) //nolint:forcetypeassert // Always so on Linux.
}

// Exists reports whether the instance was ever started.
func (i Instance) Exists() bool {
	_, err := os.Stat(i.Path("run"))
	return !errors.Is(err, fs.ErrNotExist)
}

// Prepare makes the folders, unless they could not be trusted. It gives the instance by its real
// path, so that two names for one folder are one instance.
func (i Instance) Prepare() (Instance, error) {
	if err := errors.Join(CheckTrust(i.Folder), checkLocal(i.Folder)); err != nil {
		return i, err
	}
	if info, err := os.Stat(i.Path("run")); err == nil && int(ownerOf(info)) != os.Geteuid() && os.Geteuid() != 0 {
		return i, fmt.Errorf("the instance in %s is root's; use sudo, or name one of your own with --dir or %s", i.Folder, Variable)
	}
	// Every user must reach a root instance's socket and device nodes. A rootless one is private.
	open := fs.FileMode(0o700)
	if os.Geteuid() == 0 || i.Folder == systemFolder {
		open = 0o755
	}
	defer syscall.Umask(syscall.Umask(0o022))
	if err := os.MkdirAll(i.Folder, open); err != nil {
		return i, fmt.Errorf("%w; name a folder that you can write with --dir or %s", err, Variable)
	}
	// Checked again, since in a folder such as /tmp another user may have made it just now.
	err := CheckTrust(i.Folder)
	if err == nil {
		i.Folder, err = filepath.EvalSymlinks(i.Folder)
	}
	if err == nil {
		err = i.open(open)
	}
	if err != nil {
		return i, err
	}
	for name, mode := range i.subfolders(open) {
		if err := errors.Join(CheckTrust(i.Path(name)), os.MkdirAll(i.Path(name), mode)); err != nil {
			return i, err
		}
	}
	return i, nil
}

// open lets users into a new instance's folder, such as one from mktemp -d. It does not change a folder that holds
// other files, which may be private for a reason.
func (i Instance) open(mode fs.FileMode) error {
	info, err := os.Stat(i.Folder)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o002 != 0 {
		return fmt.Errorf("every user can write to %s; use a folder of its own, such as %s", i.Folder, i.Path("tessel"))
	}
	entries, err := os.ReadDir(i.Folder)
	if err == nil && (len(entries) == 0 || len(entries) == 1 && entries[0].Name() == configName) {
		err = os.Chmod(i.Folder, info.Mode().Perm()|mode)
	}
	return err
}

// PrivateParent gives the first folder on the way that other users cannot pass, or "".
func (i Instance) PrivateParent() string {
	private := ""
	for path := i.Folder; path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o001 == 0 {
			private = path
		}
	}
	return private
}
