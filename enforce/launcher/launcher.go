// Package launcher carries out the shim's orders: it takes each attempt through the stages of its launch, follows it and
// cleans up after it. It works alike on a real machine and on a simulated one.
package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Options describe a node.
type Options struct {
	Name     inventory.NodeName
	Instance string
	// InstanceFolder is where a job's own commands find the instance on this machine.
	InstanceFolder string
	// Address gives where the other nodes reach this one.
	Address func() string
	// Folder is the node's own, and the caller holds its lock.
	Folder Folder
	Root   devfs.Root
	Driver cards.Driver
	// MIG gives the node's own settings for a card.
	MIG  func(*inventory.GPU) (dynamic, reset bool)
	CPUs inventory.MilliCPU
	// Exporter gives the URL of dcgm-exporter's metrics, or empty.
	Exporter func() string
	Hooks    func() Hooks
	// Anchor is in the unit that is to hold jobs and their supervisors. With 0, the shim's own does.
	Anchor inventory.PID
	// FenceLogins says which GPUs are to be closed to logins.
	FenceLogins func() fence.LoginPolicy
	// SystemMemory is kept from jobs, for the kernel, the daemons and logins.
	SystemMemory func(total inventory.Bytes) inventory.Bytes
	// SMI prepares a run of the machine's nvidia-smi.
	SMI func(args ...string) *exec.Cmd
	// Cores are those that jobs may be pinned to.
	Cores inventory.Cores
	// Env is added to every job's environment.
	Env []string
	// Advisory says why there is to be no fence. If it is empty, Open fails unless it can prove one.
	Advisory  string
	Simulated bool
	Log       *zap.Logger
}

// Launcher implements shim.Machine.
type Launcher struct {
	Options
	incarnation link.Incarnation
	// identity tells this state folder from an earlier one at the same path.
	identity   string
	gpuManager *cards.Manager
	// recovered is closed when all that an earlier shim left is known.
	recovered chan struct{}
	fence     *fence.Builder
	// supervisors is nil until the fence is open.
	supervisors *supervisor.Pool
	// loginsMutex guards logins, and is taken before mutex.
	loginsMutex sync.Mutex
	logins      fence.Logins
	// probes counts the checks of CUDA that have not been reaped.
	probes   atomic.Int32
	unpinned unpinnedCores
	consoles openConsoles
	// selfTesting admits one self-test at a time.
	selfTesting sync.Mutex
	// measuringStranded keeps a slow measurement from replacing a later one.
	measuringStranded sync.Mutex
	// observeMutex keeps observations of the node in the order in which they were made.
	observeMutex sync.Mutex
	observe      func(shim.Observation)

	mutex    sync.Mutex
	attempts map[job.AttemptID]*attempt
	// linked means that the shim has a link to the controller.
	linked bool
	// oom has the memory that jobs may book.
	oom oomScale
	nodeState
}

// New touches nothing until Open.
func New(options Options) *Launcher {
	forFence := fence.Options{
		Name: options.Name, Instance: options.Instance, Folder: string(options.Folder), Root: options.Root,
		Anchor: options.Anchor, Advisory: options.Advisory, Log: options.Log,
	}
	return &Launcher{
		fence: fence.New(forFence), logins: fence.Logins{Options: forFence},
		Options: options, recovered: make(chan struct{}), attempts: map[job.AttemptID]*attempt{},
		nodeState: nodeState{runtime: lookUpRuntime(), claims: map[inventory.UUID]*os.File{}, underTest: map[inventory.UUID]bool{}},
	}
}

// Open finds the hardware and the attempts that an earlier shim left.
func (l *Launcher) Open(ctx context.Context, observe func(shim.Observation)) (err error) {
	l.observe = observe
	if l.identity, err = l.Folder.prepare(); err != nil {
		return err
	}
	if err := l.Folder.linkCommands(); err != nil {
		l.Log.Warn("jobs may find no srun", zap.Error(err))
	}
	// A simulated machine restarts with its host, too.
	hostBoot, hostErr := devfs.Host.BootID()
	boot, bootErr := l.Root.BootID()
	if err := errors.Join(hostErr, bootErr); err != nil {
		return err
	}
	l.incarnation, l.gpuManager = link.Incarnation(hostBoot+"/"+boot+"/"+l.identity), l.newGPUManager(boot)
	// The fence comes first: the shim can leave its cgroup only while it has no NVML child there.
	if err := l.fence.Open(); err != nil {
		return err
	}
	if l.fence.Tree != nil {
		if err := l.fence.Tree.OpenJobs(l.Cores); err != nil {
			return fmt.Errorf("make the cgroup that holds all jobs: %w", err)
		}
	}
	// Supervisors inherit this, and each job gets an adjustment of its own.
	protected := process.ProtectFromOOM()
	l.supervisors = &supervisor.Pool{Records: l.Folder.path("attempts"), Helper: l.fence.Helper}
	if l.fence.Tree != nil {
		l.supervisors.Unit = l.fence.Tree.Unit()
	}
	l.supervisors.Fill()
	if l.FenceLogins() == fence.CloseAllGPUs { // Finding the GPUs can take minutes.
		l.applyLogins()
	}
	if err := l.gpuManager.Open(); err != nil {
		return err
	}
	if err := l.openMemory(protected); err != nil {
		return err
	}
	finished, err := l.recover()
	if err != nil {
		return err
	}
	close(l.recovered)
	// A card's layout is restored only once its old jobs are gone, and the verdict on a job may need a check of CUDA.
	recoverCtx, cancel := context.WithTimeout(ctx, recoverTimeout)
	defer cancel()
	for _, a := range finished {
		await(recoverCtx, a.cleaned)
	}
	l.gpuManager.Start(ctx)
	for _, a := range finished {
		await(recoverCtx, a.endReported)
	}
	l.confineUnpinned()
	l.applyLogins()
	l.reportNode()
	go l.restoreService(ctx)
	go l.maintainLoginFence(ctx)
	go l.rankForOOM(ctx)
	go l.watchStranded(ctx)
	go l.meterHost(ctx)
	go l.followSteps(ctx)
	return nil
}

// Ping returns unless the launcher is stuck.
func (l *Launcher) Ping() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
}

// Close ends the supervisors, and removes the cgroups, that no job is using.
func (l *Launcher) Close() {
	if l.supervisors != nil {
		l.supervisors.Close()
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.attempts) == 0 {
		fence.Prune(string(l.Folder))
	}
	l.fence.Close()
}

// Folder holds a node's state.
type Folder string

func (f Folder) path(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

// Spool is the file of readings that the controller has yet to store.
func (f Folder) Spool() string { return f.path("readings") }

// prepare gives the folder's identity.
func (f Folder) prepare() (string, error) {
	// Users must reach their own scripts, and see nothing else.
	for name, mode := range map[string]fs.FileMode{"": 0o755, "scripts": 0o711, "attempts": 0o700} {
		if err := errors.Join(os.MkdirAll(f.path(name), mode), os.Chmod(f.path(name), mode)); err != nil {
			return "", err
		}
	}
	// The identity is stored among the attempts, so that deleting their records also changes the node's incarnation.
	identity := f.path("attempts", identityFile)
	id, err := os.ReadFile(identity)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		err = os.WriteFile(identity, id, 0o600)
	}
	return string(id), err
}

const identityFile = ".identity"
