// Package daemon wires up the controller and the shim, and starts and stops them in the background.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/spool"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

// Foreground is how a daemon is run.
type Foreground struct {
	Instance instance.Instance
	Config   string
	// ByUp means that `tessel up` started the daemon, so the user who ran that command is trusted.
	ByUp bool
	// BySystemd means that it runs in one of the package's units.
	BySystemd bool
	Ready     func()
}

// run does what both daemons need before and after their work.
func (f *Foreground) run(ctx context.Context, daemon instance.Daemon, work func(context.Context, *liveConfig, *zap.Logger) error) (err error) {
	syscall.Umask(0o022)
	if err := f.prepare(daemon); err != nil {
		return err
	}
	config := &liveConfig{read: func() (configs.Config, error) { return loadLive(f.Instance, f.Config) }}
	if err := config.reload(); err != nil {
		return f.explainConfig(err)
	}
	ctx, release, err := f.Instance.Lock(ctx, daemon)
	if err != nil {
		return err
	}
	defer release()
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(os.Stderr), zap.InfoLevel)).Named(string(daemon))
	if err := work(ctx, config, log); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

// Node is a local node: this machine, or a simulated one.
type Node struct {
	Name      inventory.NodeName `json:"name"`
	Simulated *sim.Spec          `json:"simulated,omitempty"`
	// Advisory is the reason to go without a fence, or empty.
	Advisory string `json:"advisory,omitempty"`
	// Login means that it runs no jobs, and only lets its users reach the controller.
	Login bool `json:"login,omitempty"`
}

// Root gives the folder that has the node's /proc, /sys and /dev.
func (n Node) Root(in instance.Instance) devfs.Root {
	if n.Simulated != nil {
		return in.SimRoot(n.Name)
	}
	return devfs.Host
}

// nvmlTimeout is how long a card may take to answer. A card that is merely slow returns to service when it answers.
const nvmlTimeout = 3 * time.Second

// NewDriver reaches a machine's NVML through a child process.
func NewDriver(root devfs.Root) *nvml.Child {
	return nvml.NewChild(func() *exec.Cmd {
		child := process.Self(process.NVML, string(root))
		child.Env = os.Environ() // The library may be found through it.
		return child
	}, nvmlTimeout)
}

// RunShim serves until ctx ends.
func (f *Foreground) RunShim(ctx context.Context, node Node) error {
	return f.run(ctx, instance.Shim(node.Name), func(ctx context.Context, config *liveConfig, log *zap.Logger) error {
		controller, err := f.reachController(ctx, node, log)
		if err != nil {
			return err
		}
		if node.Login {
			f.Ready()
			watchdog().Run(ctx, func() {}) // A login host has no loop to check: it exits if it cannot serve.
			return nil
		}
		options := launcher.Options{
			Name: node.Name, Instance: f.Instance.ID(), InstanceFolder: f.Instance.Folder, Folder: launcher.Folder(f.Instance.NodeFolder(node.Name)),
			Advisory: node.Advisory, Exporter: func() string { return string(config.Load().ExporterFor(node.Name)) }, Log: log,
			Hooks: func() launcher.Hooks {
				hooks := &config.Load().Hooks
				return launcher.Hooks{Prolog: hooks.Hook(hooks.Prolog), Epilog: hooks.Hook(hooks.Epilog)}
			},
		}
		options.Address = nodeAddress(ctx, controller.Uplink, config)
		options.FenceLogins = func() fence.LoginPolicy { return LoginFenceOf(config.Load(), node, f.BySystemd) }
		if options.Anchor, err = f.anchor(); err != nil {
			return err
		}
		if os.Geteuid() != 0 {
			options.Advisory = "Tessel runs without root"
		}
		if f.ByUp && os.Geteuid() == 0 {
			resetInheritedLimits()
		}
		describe, defaultMode := describeHost, configs.Static
		if node.Simulated != nil && node.Simulated.MIG == sim.Dynamic {
			defaultMode = configs.Dynamic
		}
		options.MIG = func(gpu *inventory.GPU) (bool, bool) { return config.Load().MIGFor(node.Name, gpu, defaultMode) }
		if node.Simulated != nil {
			describe = func(options *launcher.Options) error { return f.describeSimulated(options, *node.Simulated) }
		}
		if err := describe(&options); err != nil {
			return err
		}
		if options.Root.IsWSL() {
			options.Advisory = cmp.Or(options.Advisory, "WSL2 reaches all its GPUs through one device node")
		}
		driver := NewDriver(options.Root)
		defer driver.Close()
		options.Driver = driver
		machine := launcher.New(options)
		defer machine.Close()
		if err := os.MkdirAll(string(options.Folder), 0o755); err != nil {
			return err
		}
		readings, err := spool.Open(options.Folder.Spool())
		if err != nil {
			return err
		}
		return shim.Run(ctx, shim.Options{
			Machine: machine, Spool: readings, Controller: controller, Log: log, Ready: f.Ready, Watchdog: watchdog(),
			AllowRoot: func() bool { return *cmp.Or(config.Load().AllowRoot, new(f.ByUp && controller.Uplink == nil)) },
			Reload: func() error {
				defer machine.Reconfigure()
				return config.reload()
			},
		})
	})
}

// LoginFenceOf gives a node's fence_logins. Unset, it closes the GPUs that jobs hold, but only under the
// package: no other way of running Tessel makes sure that its jobs are outside every login.
func LoginFenceOf(config *configs.Config, node Node, packaged bool) fence.LoginPolicy {
	switch chosen := config.FenceLoginsFor(node.Name); {
	case node.Login:
		return fence.CloseNoGPUs
	case chosen != nil && *chosen:
		return fence.CloseAllGPUs
	case chosen == nil && packaged && node.Advisory == "":
		return fence.CloseHeldGPUs
	default:
		return fence.CloseNoGPUs
	}
}

// resetInheritedLimits lifts the niceness and the resource limits of the operator's shell, which every job would otherwise inherit.
func resetInheritedLimits() {
	// If even root may not raise a limit, as in a container, the hard limit is used.
	_ = unix.Setpriority(unix.PRIO_PGRP, 0, 0)
	for _, resource := range []int{unix.RLIMIT_CPU, unix.RLIMIT_AS, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE, unix.RLIMIT_MEMLOCK} {
		var limit unix.Rlimit
		if unix.Setrlimit(resource, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}) != nil && unix.Getrlimit(resource, &limit) == nil {
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
		}
	}
}

func describeHost(options *launcher.Options) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core := 0; len(options.Cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			options.Cores = append(options.Cores, inventory.Core(core))
		}
	}
	options.Root, options.CPUs = devfs.Host, inventory.OneCPU*inventory.MilliCPU(len(options.Cores))
	options.SystemMemory = systemMemory
	options.SMI = func(args ...string) *exec.Cmd { return exec.Command("nvidia-smi", args...) }
	return nil
}

// systemMemory is kept from jobs. Without it, jobs that all kept to their bookings could still exhaust the machine.
func systemMemory(total inventory.Bytes) inventory.Bytes {
	return min(max(total/32, 512*inventory.MiB), 8*inventory.GiB, total/4)
}

func (f *Foreground) describeSimulated(options *launcher.Options, spec sim.Spec) error {
	slot, err := f.slotOf(spec.Name)
	if err != nil {
		return err
	}
	if !sim.Built(f.Instance.SimRoot(spec.Name), spec, slot) {
		if err := options.Folder.ForgetCards(); err != nil {
			return err
		}
	}
	machine, err := sim.Build(f.Instance.SimRoot(spec.Name), spec, slot)
	if err != nil {
		return err
	}
	if options.Advisory == "" {
		if err := machine.MakeDeviceNodes(); err != nil {
			return fmt.Errorf("%w: device nodes cannot be made: %w", fence.ErrCannotFence, err)
		}
	}
	options.Root, options.CPUs, options.Simulated = machine.Root, spec.CPUs, true
	options.Env = []string{sim.RootVariable + "=" + string(machine.Root)}
	// The daemons of a simulated node run in the host's memory, and not in its own.
	options.SystemMemory = func(inventory.Bytes) inventory.Bytes { return 0 }
	options.SMI = func(args ...string) *exec.Cmd {
		return process.Self(process.SimulatedSMI, append([]string{string(machine.Root)}, args...)...)
	}
	return nil
}

// slotOf claims a slot by making a symlink. That is atomic, so two shims cannot claim the same slot.
func (f *Foreground) slotOf(name inventory.NodeName) (sim.Slot, error) {
	for slot := 0; ; slot++ {
		claim := f.Instance.Path("sim", ".slot-"+strconv.Itoa(slot))
		if err := os.Symlink(string(name), claim); err != nil && !errors.Is(err, fs.ErrExist) {
			return 0, err
		}
		if owner, err := os.Readlink(claim); err != nil || owner == string(name) {
			return sim.Slot(slot), err
		}
	}
}
