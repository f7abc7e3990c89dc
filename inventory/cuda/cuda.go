// Package cuda is the little of NVIDIA's CUDA driver API that Tessel needs to tell whether a job could use a GPU.
//
// Like NVML, the library can hang or crash, so only a short-lived child process loads it.
package cuda

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Driver is libcuda, or the simulator's stand-in for it. All calls must come from one OS thread.
type Driver interface {
	// Init starts CUDA. It makes no context, so it takes no memory or time on any GPU.
	Init() error
	Version() (Version, error)
	// Devices lists those that this process may use, by their ordinals.
	Devices() ([]DeviceID, error)
	// Open makes a context on a device. It lasts as long as the process.
	Open(ordinal int) (Context, error)
}

// Context is this process's hold on one device.
type Context interface {
	// Allocate takes memory until the process ends, and writes to all of it.
	Allocate(size inventory.Bytes) error
	// Compute keeps the device busy for some milliseconds, and fails if the result is wrong.
	Compute() error
}

// DeviceID is the UUID of a GPU or of a MIG instance as CUDA gives it, which is without "GPU-" or "MIG-".
type DeviceID string

// IDOf gives CUDA's form of a UUID from NVML.
func IDOf(uuid inventory.UUID) DeviceID {
	return DeviceID(strings.TrimPrefix(strings.TrimPrefix(string(uuid), "GPU-"), "MIG-"))
}

// Version is the newest CUDA that the driver supports, as 1000 times the major plus 10 times the minor.
type Version int

func (v Version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// Code is a CUresult.
type Code int

// The codes that Tessel tells apart, with their numbers from cuda.h.
const (
	OutOfMemory       Code = 2
	StubLibrary       Code = 34
	DeviceUnavailable Code = 46
	NoDevice          Code = 100
	InvalidDevice     Code = 101
	SystemNotReady    Code = 802
	DriverMismatch    Code = 803
	CompatUnsupported Code = 804
)

// Error is a call that failed.
type Error struct {
	Call string
	Code Code
}

// Error gives the cause, and the remedy where one is known.
func (e Error) Error() string {
	meaning, known := map[Code]string{
		OutOfMemory:       "out of memory",
		StubLibrary:       "libcuda.so.1 is the toolkit's stub; take its folder off the library path",
		DeviceUnavailable: "the GPU is busy or unavailable; see its compute mode in `nvidia-smi`",
		NoDevice:          "CUDA finds no GPU; see `tessel doctor` and `dmesg`",
		SystemNotReady:    "the NVLink fabric is not ready; start Fabric Manager with `systemctl start nvidia-fabricmanager`",
		DriverMismatch:    "libcuda and the kernel module differ in version, as after a driver upgrade; reboot the machine",
		CompatUnsupported: "libcuda is newer than the kernel module; reboot after a driver upgrade, or remove the cuda-compat package",
	}[e.Code]
	if !known {
		meaning = "see `dmesg`; reloading nvidia-uvm or rebooting mends most such errors"
	}
	return fmt.Sprintf("%s gave error %d: %s", e.Call, e.Code, meaning)
}

// Is compares codes, whatever the call.
func Is(err error, code Code) bool {
	failed, isCUDA := errors.AsType[Error](err)
	return isCUDA && failed.Code == code
}
