package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/systemd"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
)

// UnitFlag is given to a daemon by the package's units. It takes its other flags from what up or join was told.
const UnitFlag = "by-systemd"

// prepare readies the folder, and for a unit finds the configuration.
func (f *Foreground) prepare(daemon instance.Daemon) (err error) {
	if f.BySystemd && daemon == instance.Controller {
		f.Instance = f.Instance.Confined()
	} else if f.Instance, err = f.Instance.Prepare(); err != nil {
		return err
	}
	if daemon == instance.Controller {
		err = f.Instance.CheckState()
	}
	if err != nil || !f.BySystemd {
		return err
	}
	setup, err := LoadSetup(f.Instance)
	f.Config = setup.Config
	if _, statErr := os.Stat(emptyConfigPath(f.Instance)); statErr == nil {
		f.Config = emptyConfigPath(f.Instance)
	}
	return err
}

// explainConfig adds why a file that root can read may be out of the controller's reach.
func (f *Foreground) explainConfig(err error) error {
	if fault, is := errors.AsType[ConfigError](err); is && errors.As(fault.error, new(*fs.PathError)) && f.BySystemd && os.Geteuid() != 0 {
		return fmt.Errorf("%w; the controller runs as the user tessel and sees no home or /tmp, so keep its files in /etc/tessel, where that user can read them", err)
	}
	return err
}

// StoredNode gives the node of that name that up or join was told of.
func StoredNode(in instance.Instance, name inventory.NodeName) (Node, error) {
	setup, err := LoadSetup(in)
	if err != nil {
		return Node{}, err
	}
	if i := slices.IndexFunc(setup.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return setup.Nodes[i], nil
	}
	return Node{}, ConfigError{fmt.Errorf("this machine has no node named %s; `tessel up` or `tessel join` sets one up, and starts its unit", name)}
}

// anchor gives the process whose unit is to hold the jobs, or 0 for the shim's own.
func (f *Foreground) anchor() (inventory.PID, error) {
	if !f.BySystemd {
		return 0, nil
	}
	if status := systemd.Jobs.Status(); status.Active {
		return status.PID, nil
	}
	return 0, fmt.Errorf("%s is not running, so jobs would end with the shim; `tessel up` starts it", systemd.Jobs)
}

func watchdog() (w shim.Watchdog) {
	w.Every, w.Beat = systemd.Watchdog()
	return w
}

// anchorJobs is the main process of the unit that holds jobs, which systemd would remove if it were empty.
// When told to stop, as at a shutdown, it has each supervisor give its job the grace time.
func anchorJobs(folder string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	in, err := instance.Find(folder)
	if err != nil {
		return err
	}
	if err := cgroup.Anchor(); err != nil {
		return err
	}
	fenceLoginsEarly(in)
	systemd.Notify(nil)
	<-ctx.Done()
	var folders []launcher.Folder
	for _, name := range in.LocalNodes() {
		folders = append(folders, launcher.Folder(in.NodeFolder(name)))
	}
	launcher.ShutDown(folders)
	return nil
}

// fenceLoginsEarly closes the GPUs at boot before logins are allowed, because the boot cannot wait for a shim to find
// its GPUs. Errors are ignored, since the shim tries again and reports them.
func fenceLoginsEarly(in instance.Instance) {
	setup, _ := LoadSetup(in)
	config, _ := LoadConfig(in, setup.Config)
	for _, node := range setup.Nodes {
		if LoginFenceOf(&config, node, true) == fence.CloseAllGPUs {
			_ = fence.CloseLogins(in.NodeFolder(node.Name), node.Root(in))
		}
	}
}
