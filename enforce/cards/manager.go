// Package cards keeps a node's GPUs: it finds them, watches their health and their users, and cuts
// them into MIG instances. Each card has a goroutine and a lock of its own, so that one that hangs
// holds up no other.
package cards

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Driver is NVML, run in a child process so that a hang or a crash cannot take the shim with it.
type Driver interface {
	Discover() (nvml.Discovery, error)
	Describe(gpu inventory.UUID) (nvml.Card, error)
	Sample(gpu inventory.UUID, scope nvml.Scope) (nvml.Sample, error)
	CapMemory(gpu inventory.UUID, cgroup string, limit inventory.Bytes) error
	SetMIGMode(gpu inventory.UUID, enabled bool) error
	CreateInstance(gpu inventory.UUID, profile inventory.ProfileName, start int) error
	DestroyInstance(gpu inventory.UUID, slot int) error
}

// Options are what a Manager needs. Its functions are called with none of its locks held, but for a card's driverMutex.
type Options struct {
	Root   devfs.Root
	Driver Driver
	// File holds what must outlast the shim, and Boot changes when the machine is restarted.
	File, Boot string
	// MIG gives the node's own settings for a card.
	MIG func(*inventory.GPU) (dynamic, reset bool)
	// MakeNodes creates the device nodes of cards and instances, which needs root. It is set where jobs are fenced.
	MakeNodes bool
	// Claim fails while another instance of Tessel has the card.
	Claim   func(inventory.UUID) error
	Tenants func(inventory.UUID) []quota.Tenant
	// StartCUDA has a fresh process start CUDA on some devices, which may be none.
	StartCUDA func([]Access) *CUDAFailure
	// Changed says that Cards or Machine may give something new.
	Changed  func()
	Measured func([]link.UsageSample)
	// TemperaturesChanged says that Temperatures gives something new.
	TemperaturesChanged func()
	// Exporter gives the URL of dcgm-exporter's metrics, or empty.
	Exporter func() string
	Log      *zap.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	Options
	// discovering admits one discovery at a time.
	discovering sync.Mutex
	mutex       sync.Mutex
	cards       []*card
	// driverError is why the last discovery failed, and unlisted has the cards that it could not name.
	driverError error
	unlisted    []string
	version     nvml.DriverVersion
	cuda        cudaState
	memory      memory
	scraped     atomic.Pointer[scrape]
}

// New touches nothing until Open.
func New(options Options) *Manager {
	return &Manager{Options: options, cuda: cudaState{wake: make(chan struct{}, 1)}}
}

// Open finds the cards. Nothing is watched until Start.
func (m *Manager) Open() (err error) {
	if m.memory, err = recall(m.File); err == nil {
		m.discover()
	}
	return err
}

const (
	// quotaEvery stops a shard that is over its quota well within a second.
	quotaEvery  = 200 * time.Millisecond
	healthEvery = time.Second
	// layoutEvery is how soon a change of MIG layout by someone else is seen.
	layoutEvery = 5 * time.Second
	// Discovery is repeated this often while a card is unaccounted for, and on a machine that has none.
	retryDiscoveryEvery, rediscoverEvery = 5 * time.Second, 30 * time.Second
)

// Start samples each card once and checks CUDA before it returns, then keeps watching until ctx ends. The node's
// tenants must already be known, or their processes would be taken for outsiders.
func (m *Manager) Start(ctx context.Context) {
	watched := map[*card]bool{}
	watchNew := func() {
		var looked sync.WaitGroup
		for _, c := range m.list() {
			if !watched[c] {
				watched[c] = true
				looked.Add(1)
				go c.watch(ctx, sync.OnceFunc(looked.Done))
			}
		}
		looked.Wait()
	}
	watchNew()
	m.startCUDAChecks(ctx)
	go m.scrapeExporter(ctx)
	go func() {
		discoveredAt := time.Now()
		for ticks := time.Tick(retryDiscoveryEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if m.wantsDiscovery(time.Since(discoveredAt)) {
				m.discover()
				discoveredAt = time.Now()
				watchNew()
				m.RecheckCUDA()
			}
		}
	}()
}

func (m *Manager) wantsDiscovery(sinceLast time.Duration) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	absent := len(m.cards) == 0 || slices.ContainsFunc(m.cards, func(c *card) bool { return c.missing })
	return len(m.unlisted) > 0 || absent && sinceLast > rediscoverEvery
}

func (m *Manager) list() []*card {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Clone(m.cards)
}

// find gives nil for a card that the node does not have.
func (m *Manager) find(gpu inventory.UUID) *card {
	for _, c := range m.list() {
		if c.uuid == gpu {
			return c
		}
	}
	return nil
}

// update runs change under the mutex. It then saves the memory if that changed, and calls Changed if any GPU did.
func (m *Manager) update(change func()) {
	m.mutex.Lock()
	remembered, machine, before := m.memory.clone(), m.machine(), m.views()
	change()
	if !reflect.DeepEqual(remembered, m.memory.clone()) || m.memory.unsaved {
		if err := m.memory.save(m.File); err != nil && !remembered.unsaved {
			m.Log.Warn("cannot save the state of the GPUs", zap.Error(err))
		}
	}
	changed := !reflect.DeepEqual(machine, m.machine()) || !reflect.DeepEqual(before, m.views())
	m.mutex.Unlock()
	if changed {
		m.Changed()
	}
}

// Machine is what the driver says of the node as a whole.
type Machine struct {
	Driver nvml.DriverVersion
	// Problem says why the node should take no new jobs, and is empty if it may.
	Problem string
	Notes   []string
}

// Machine gives the latest.
func (m *Manager) Machine() Machine {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.machine()
}

func (m *Manager) machine() Machine {
	machine := Machine{Driver: m.version, Notes: slices.Clone(m.unlisted)}
	switch {
	case m.driverError == nil || len(m.cards) > 0: // Each card shows the error.
	case errors.Is(m.driverError, nvml.ErrNoDriver):
		machine.Notes = append(machine.Notes, fmt.Sprintf("%v, so it serves only CPU jobs; to try GPU jobs, run `tessel up --simulate n=4xT4`", m.driverError))
	default:
		machine.Notes = append(machine.Notes, fmt.Sprintf("its GPUs cannot be used: %v", m.driverError))
	}
	if slices.ContainsFunc(m.cards, func(c *card) bool { return c.asksReboot }) {
		machine.Problem = rebootAsked
	}
	return machine
}

// Temperatures leaves out the cards that do not answer.
func (m *Manager) Temperatures() inventory.Temperatures {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	temperatures := inventory.Temperatures{}
	for _, c := range m.cards {
		if c.temperature != nil && !c.missing {
			temperatures[c.uuid] = *c.temperature
		}
	}
	return temperatures
}

// DrivesDisplay reports whether a screen depends on the card.
func (m *Manager) DrivesDisplay(gpu inventory.UUID) bool {
	c := m.find(gpu)
	return c != nil && c.currentState().drivesDisplay
}

// Cards gives the GPUs as the controller should know them, in PCI order.
func (m *Manager) Cards() []nvml.Card {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.views()
}

func (m *Manager) views() []nvml.Card {
	views := make([]nvml.Card, len(m.cards))
	for i, c := range m.cards {
		views[i] = c.view()
	}
	return views
}
