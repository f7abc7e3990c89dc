// Package gpuprobe is the CUDA program that Tessel runs itself: to see whether CUDA starts, and as the self-test's jobs.
// It runs only in a child process.
package gpuprobe

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// Order says what a probe is to do, in the order of its fields.
type Order struct {
	// Root holds the machine's hardware.
	Root devfs.Root
	// Fence is set for a probe that is no job, and so must enter its cgroups itself.
	Fence *launch.Fence `json:",omitempty"`
	// TryNodes are device nodes that the fence should deny.
	TryNodes []string `json:",omitempty"`
	// AskForAll drops CUDA_VISIBLE_DEVICES, so that only the fence limits what CUDA sees.
	AskForAll bool `json:",omitempty"`
	// Load is nil for a probe that only starts CUDA, which makes no context.
	Load *Load `json:",omitempty"`
}

// Load is work for the first device.
type Load struct {
	Memory inventory.Bytes
	Length time.Duration
}

// Args follow the program's name.
func (o *Order) Args() []string {
	text, _ := json.Marshal(o) // Its fields are all plain.
	return []string{string(process.CUDA), string(text)}
}

// Report is how far a probe has come. The probe prints a report when its load begins and at its end, since it may be killed between.
type Report struct {
	// NotDenied are those of TryNodes that the fence did not refuse.
	NotDenied []string
	Started   bool
	Version   cuda.Version
	Devices   []cuda.DeviceID
	// Loaded means that the memory is allocated, and Rounds counts the kernels that gave the right result.
	Loaded bool
	Rounds int
	// Error is empty if all went well. Code is set if it came from CUDA.
	Error string
	Code  cuda.Code
	// LibraryFailed means that NVIDIA's libraries would fail on any GPU.
	LibraryFailed bool
}

// LastReport reads a probe's output, in which NVIDIA's libraries may have left lines of their own.
func LastReport(output []byte) (report Report, found bool) {
	for line := range bytes.Lines(output) {
		var next Report
		if bytes.HasPrefix(line, []byte("{")) && json.Unmarshal(line, &next) == nil {
			report, found = next, true
		}
	}
	return report, found
}

// Run is the whole life of a probe.
func Run(order *Order, management gonvml.Interface, driver cuda.Driver, out io.Writer) error {
	// Only this thread joins v1's cgroups, and a CUDA context is current on one thread.
	runtime.LockOSThread()
	if order.Fence != nil {
		if err := order.Fence.Enter(); err != nil {
			return err
		}
	}
	p := &probe{Order: order, driver: driver, out: json.NewEncoder(out)}
	for _, path := range order.TryNodes {
		if !errors.Is(devfs.Node{Path: path}.Open(), unix.EPERM) {
			p.report.NotDenied = append(p.report.NotDenied, path)
		}
	}
	err := p.start(management)
	if err == nil && order.Load != nil {
		err = p.work()
	}
	if err != nil {
		failed, _ := errors.AsType[cuda.Error](err)
		p.report.Error, p.report.Code = err.Error(), failed.Code
	}
	return p.out.Encode(p.report)
}

type probe struct {
	*Order
	driver cuda.Driver
	report Report
	out    *json.Encoder
}

func (p *probe) start(management gonvml.Interface) error {
	// NCCL and nvidia-smi need NVML too, and it gives the clearest sign of a driver upgrade.
	if p.Load == nil {
		if _, err := nvml.Open(management, p.Root); errors.Is(err, nvml.ErrMismatch) {
			p.report.LibraryFailed = true
			return err
		}
	}
	if p.AskForAll {
		if err := os.Unsetenv("CUDA_VISIBLE_DEVICES"); err != nil {
			return err
		}
	}
	err := p.driver.Init()
	failed, fromCUDA := errors.AsType[cuda.Error](err)
	p.report.Started = err == nil
	p.report.LibraryFailed = err != nil && (!fromCUDA || slices.Contains([]cuda.Code{cuda.StubLibrary, cuda.DriverMismatch, cuda.CompatUnsupported}, failed.Code))
	return err
}

func (p *probe) work() (err error) {
	if p.report.Version, err = p.driver.Version(); err != nil {
		return err
	}
	if p.report.Devices, err = p.driver.Devices(); err != nil {
		return err
	}
	context, err := p.driver.Open(0)
	if err != nil {
		return err
	}
	if err := context.Allocate(p.Load.Memory); err != nil {
		return err
	}
	p.report.Loaded = true
	if err := p.out.Encode(p.report); err != nil {
		return err
	}
	for began := time.Now(); p.report.Rounds == 0 || time.Since(began) < p.Load.Length; p.report.Rounds++ {
		if err := context.Compute(); err != nil {
			return err
		}
	}
	return nil
}
