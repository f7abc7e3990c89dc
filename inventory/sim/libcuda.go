package sim

import (
	"os"
	"slices"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
)

// StartCUDA fails as cuInit would, and otherwise gives the devices that this process may use.
func (m *Machine) StartCUDA() ([]Target, error) {
	if m.driverMismatch() {
		return nil, cuda.Error{Call: "cuInit", Code: cuda.DriverMismatch}
	}
	targets, err := m.Visible(os.LookupEnv("CUDA_VISIBLE_DEVICES"))
	switch {
	case err != nil:
		return nil, err
	case len(targets) == 0:
		return nil, cuda.Error{Call: "cuInit", Code: cuda.NoDevice}
	case m.anyCard(func(card cardState) bool { return card.FabricDown }):
		return nil, cuda.Error{Call: "cuInit", Code: cuda.SystemNotReady}
	}
	for _, target := range targets {
		_, _ = device{machine: m, index: target.card}.look() // A hung card hangs CUDA too.
	}
	return targets, nil
}

// admits reports whether a card's compute mode lets this process make a context.
func (m *Machine) admits(target Target) bool {
	switch m.state()[target.card].ComputeMode {
	case gonvml.COMPUTEMODE_PROHIBITED:
		return false
	case gonvml.COMPUTEMODE_EXCLUSIVE_PROCESS:
		return !slices.ContainsFunc(m.clientsOf(target.Card), func(user attached) bool { return !user.Graphics && user.GPUInstance == target.GPUInstance })
	default:
		return true
	}
}

// CUDA is the machine's libcuda.
func (m *Machine) CUDA() cuda.Driver { return &cudaDriver{machine: m} }

type cudaDriver struct {
	machine *Machine
	targets []Target
}

func (d *cudaDriver) Init() (err error) {
	d.targets, err = d.machine.StartCUDA()
	return err
}

func (*cudaDriver) Version() (cuda.Version, error) { return 13000, nil }

func (d *cudaDriver) Devices() (ids []cuda.DeviceID, err error) {
	for _, target := range d.targets {
		ids = append(ids, cuda.IDOf(target.UUID))
	}
	return ids, nil
}

// contextMemory is about what a real context takes before its first allocation.
const contextMemory = 300 * inventory.MiB

func (d *cudaDriver) Open(ordinal int) (cuda.Context, error) {
	if ordinal >= len(d.targets) {
		return nil, cuda.Error{Call: "cuDeviceGet", Code: cuda.InvalidDevice}
	}
	c := &cudaContext{machine: d.machine, targets: d.targets[ordinal : ordinal+1], release: func() {}}
	return c, c.carry(Load{Memory: contextMemory})
}

type cudaContext struct {
	machine *Machine
	targets []Target
	load    Load
	release func()
}

// carry replaces the process's load on the device.
func (c *cudaContext) carry(load Load) error {
	c.release()
	c.release = func() {}
	release, err := c.machine.Use(c.targets, load)
	if err == nil {
		c.load, c.release = load, release
	}
	return err
}

func (c *cudaContext) Allocate(size inventory.Bytes) error {
	return c.carry(Load{Memory: c.load.Memory + size, Utilization: c.load.Utilization})
}

func (c *cudaContext) Compute() error {
	if c.load.Utilization == 0 {
		return c.carry(Load{Memory: c.load.Memory, Utilization: 100})
	}
	time.Sleep(10 * time.Millisecond)
	return nil
}
