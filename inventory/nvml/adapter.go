// Package nvml is the one place that talks to NVIDIA's management library.
//
// A call into the library can hang for good, and a call to a symbol that the driver lacks kills the
// process. So an Adapter runs only in a child process, behind Serve, and the shim holds a Child.
package nvml

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// ErrNoDriver means that the machine has no NVIDIA driver, which is no fault.
var ErrNoDriver = errors.New("no NVIDIA driver")

// ErrLost means that the driver can no longer reach a card.
var ErrLost = errors.New("the GPU is lost")

// ErrMismatch means that a package upgrade replaced the driver's libraries under the loaded kernel module.
var ErrMismatch = errors.New("the NVIDIA libraries and kernel module differ in version, as after a driver upgrade; reboot the machine")

// ErrNoMemoryCaps means that the driver is older than R615.
var ErrNoMemoryCaps = errors.New("the driver has no memory limits for cgroups")

// Library is the installed driver's NVML.
func Library() gonvml.Interface { return gonvml.New() }

// Adapter turns the library's answers into the inventory's types. It is safe for concurrent use.
type Adapter struct {
	library gonvml.Interface
	root    devfs.Root
	version DriverVersion
	// foreignPIDs means that samples of utilisation name processes by pids that mean nothing here.
	foreignPIDs bool

	mutex sync.Mutex
	// handles are kept because a lookup by UUID can fail on account of another card.
	handles map[inventory.UUID]gonvml.Device
	// events has a set for each card, since waiting on a shared one can fail on account of another.
	events map[inventory.UUID]gonvml.EventSet
	// pendingErrors has the events that have been read from a set, by the card that they name.
	pendingErrors map[inventory.UUID][]CardError
	// describing has the descriptions that no discovery has collected yet, by the card's index.
	describing map[int]*description
	meters     map[inventory.UUID]*meters
	// symbols spares looking each one up at every sample.
	symbols sync.Map
}

// Open initialises the library.
func Open(library gonvml.Interface, root devfs.Root) (*Adapter, error) {
	switch code := library.Init(); code {
	case gonvml.SUCCESS:
		adapter := &Adapter{
			library: library, root: root, handles: map[inventory.UUID]gonvml.Device{},
			events: map[inventory.UUID]gonvml.EventSet{}, pendingErrors: map[inventory.UUID][]CardError{},
			describing: map[int]*description{}, meters: map[inventory.UUID]*meters{},
		}
		adapter.version = adapter.driverVersion()
		adapter.foreignPIDs = adapter.version.Before(translatesPIDsSince) && devfs.InPIDNamespace()
		return adapter, nil
	case gonvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, fmt.Errorf("%w: libnvidia-ml.so.1 was not found", ErrNoDriver)
	case gonvml.ERROR_DRIVER_NOT_LOADED:
		return nil, fmt.Errorf("%w: its kernel module is not loaded", ErrNoDriver)
	case gonvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return nil, ErrMismatch
	default:
		return nil, failure("Init", code)
	}
}

// has guards each call that some supported driver lacks.
func (a *Adapter) has(symbol string) bool {
	found, known := a.symbols.Load(symbol)
	if !known {
		found = a.library.Extensions().LookupSymbol(symbol) == nil
		a.symbols.Store(symbol, found)
	}
	return found == true
}

// DriverVersion is the driver's full version, such as 580.65.06, or empty if it does not say.
type DriverVersion string

// Before reports whether the driver is known to be from an earlier release branch.
func (v DriverVersion) Before(branch int) bool {
	digits, _, _ := strings.Cut(string(v), ".")
	own, err := strconv.Atoi(digits)
	return err == nil && own < branch
}

func (a *Adapter) driverVersion() DriverVersion {
	if !a.has("nvmlSystemGetDriverVersion") {
		return ""
	}
	version, code := a.library.SystemGetDriverVersion()
	if code != gonvml.SUCCESS {
		return ""
	}
	return DriverVersion(version)
}

// failure avoids the library's own error texts, which can run to many lines.
func failure(call string, code gonvml.Return) error {
	if code == gonvml.ERROR_GPU_IS_LOST {
		return ErrLost
	}
	meaning, known := map[gonvml.Return]string{
		gonvml.ERROR_NOT_SUPPORTED:          "not supported",
		gonvml.ERROR_NO_PERMISSION:          "no permission",
		gonvml.ERROR_TIMEOUT:                "timed out",
		gonvml.ERROR_IN_USE:                 "in use by another process",
		gonvml.ERROR_INSUFFICIENT_RESOURCES: "there is no room for it",
		gonvml.ERROR_NOT_FOUND:              "not found",
		gonvml.ERROR_RESET_REQUIRED:         "the GPU needs a reset",
		gonvml.ERROR_OPERATING_SYSTEM:       "the operating system blocks the GPU",
	}[code]
	if !known {
		meaning = "failed"
	}
	return fmt.Errorf("NVML %s: %s (code %d)", call, meaning, int32(code))
}

func (a *Adapter) handle(uuid inventory.UUID) (gonvml.Device, error) {
	a.mutex.Lock()
	device, ok := a.handles[uuid]
	a.mutex.Unlock()
	if ok {
		return device, nil
	}
	device, code := a.library.DeviceGetHandleByUUID(string(uuid))
	if code != gonvml.SUCCESS {
		return nil, failure("GetHandleByUUID", code)
	}
	a.remember(uuid, device)
	return device, nil
}

func (a *Adapter) remember(uuid inventory.UUID, device gonvml.Device) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.handles[uuid] = device
}

// CapMemory has the driver refuse a cgroup more than a limit, and reads the limit back. 0 lifts it.
func (a *Adapter) CapMemory(uuid inventory.UUID, cgroup string, limit inventory.Bytes) error {
	if !a.has("nvmlDeviceSetMemoryLimits_v1") || !a.has("nvmlDeviceGetMemoryLimits_v1") {
		return ErrNoMemoryCaps
	}
	device, err := a.handle(uuid)
	if err != nil {
		return err
	}
	hard := uint64(limit)
	if limit == 0 {
		hard = gonvml.DEVICE_MEMORY_LIMIT_MAX
	}
	// A soft limit would be a reservation, which outlives the cgroup in its ancestors.
	if code := device.SetMemoryLimits_v1(cgroup, 0, hard); code != gonvml.SUCCESS || limit == 0 {
		return failureUnless(code, "SetMemoryLimits")
	}
	// The driver may round to its own pages.
	set, code := device.GetMemoryLimits_v1(cgroup)
	if code == gonvml.SUCCESS && (set.HardLimit > hard+uint64(2*inventory.MiB) || set.HardLimit+uint64(2*inventory.MiB) < hard) {
		return fmt.Errorf("the driver took a limit of %d bytes, but reports %d", hard, set.HardLimit)
	}
	return failureUnless(code, "GetMemoryLimits")
}

func failureUnless(code gonvml.Return, call string) error {
	if code == gonvml.SUCCESS {
		return nil
	}
	return failure(call, code)
}
