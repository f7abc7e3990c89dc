// Package cards keeps a node's GPUs: it finds them, watches their health and their users, and cuts
// them into MIG instances. Each card has a goroutine and a turn of its own, so that one that hangs
// holds up no other.
package cards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/accounting/meter"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Driver is NVML, at a safe distance.
type Driver interface {
	Discover() (nvml.Discovery, error)
	Describe(gpu inventory.UUID) (nvml.Card, error)
	Sample(gpu inventory.UUID, scope nvml.Scope) (nvml.Sample, error)
	CapMemory(gpu inventory.UUID, cgroup string, limit inventory.Bytes) error
	SetMIGMode(gpu inventory.UUID, enabled bool) error
	CreateInstance(gpu inventory.UUID, profile inventory.ProfileName, start int) error
	DestroyInstance(gpu inventory.UUID, slot int) error
}

// Options are what a Manager needs. Its functions are called with none of its locks held, but a card's turn.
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

type card struct {
	uuid inventory.UUID
	// turn is held to ask the driver about the card, and guards all but state.
	turn                               sync.Mutex
	ledger                             quota.Ledger
	meter                              meter.Meter
	describedAt, meteredAt, handedOnAt time.Time
	// state is under the manager's mutex.
	state
}

type state struct {
	nvml.Card
	// described is false while all that is known of it is remembered.
	described, missing bool
	observed
	temperature *inventory.Celsius
	// cudaProblem is set if CUDA starts on the machine, but not on this card.
	cudaProblem string
	// unmatched is, for each XID, how many more the kernel's log has given than NVML's events.
	unmatched  map[inventory.XID]int
	outsiders  []outsider
	stuck      string
	stuckUntil time.Time
	stuckCount int
}

// observed is what the last look at a card found.
type observed struct {
	// trouble is why the driver gives no answer for it now, and taken who else has claimed it.
	trouble, taken string
	// unfit is why no job should start on it, though it answers.
	unfit                                          string
	lost, exclusiveMode, drivesDisplay, asksReboot bool
}

// New touches nothing until Open.
func New(options Options) *Manager {
	return &Manager{Options: options, cuda: cudaState{wake: make(chan struct{}, 1)}}
}

// Open finds the cards. Nothing is watched until Start.
func (k *Manager) Open() (err error) {
	if k.memory, err = recall(k.File); err == nil {
		k.discover()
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

// Start has looked at each card once, and checked CUDA, when it returns, and goes on until ctx ends. The node's tenants
// must be known by then, or they would be taken for outsiders.
func (k *Manager) Start(ctx context.Context) {
	watched := map[*card]bool{}
	watchNew := func() {
		var looked sync.WaitGroup
		for _, c := range k.list() {
			if !watched[c] {
				watched[c] = true
				looked.Add(1)
				go k.watch(ctx, c, sync.OnceFunc(looked.Done))
			}
		}
		looked.Wait()
	}
	watchNew()
	k.startCUDAChecks(ctx)
	go k.scrapeExporter(ctx)
	go func() {
		discoveredAt := time.Now()
		for ticks := time.Tick(retryDiscoveryEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if k.wantsDiscovery(time.Since(discoveredAt)) {
				k.discover()
				discoveredAt = time.Now()
				watchNew()
				k.RecheckCUDA()
			}
		}
	}()
}

func (k *Manager) wantsDiscovery(sinceLast time.Duration) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	absent := len(k.cards) == 0 || slices.ContainsFunc(k.cards, func(c *card) bool { return c.missing })
	return len(k.unlisted) > 0 || absent && sinceLast > rediscoverEvery
}

func (k *Manager) list() []*card {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return slices.Clone(k.cards)
}

// find gives nil for a card that the node does not have.
func (k *Manager) find(gpu inventory.UUID) *card {
	for _, c := range k.list() {
		if c.uuid == gpu {
			return c
		}
	}
	return nil
}

func (k *Manager) stateOf(c *card) state {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return c.state
}

// update changes state and memory, saves the memory if that changed, and tells the owner if the GPUs did.
func (k *Manager) update(change func()) {
	k.mutex.Lock()
	remembered, machine, before := k.memory.clone(), k.machine(), k.views()
	change()
	if !reflect.DeepEqual(remembered, k.memory.clone()) || k.memory.unsaved {
		if err := k.memory.save(k.File); err != nil && !remembered.unsaved {
			k.Log.Warn("cannot save the state of the GPUs", zap.Error(err))
		}
	}
	changed := !reflect.DeepEqual(machine, k.machine()) || !reflect.DeepEqual(before, k.views())
	k.mutex.Unlock()
	if changed {
		k.Changed()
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
func (k *Manager) Machine() Machine {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.machine()
}

func (k *Manager) machine() Machine {
	machine := Machine{Driver: k.version, Notes: slices.Clone(k.unlisted)}
	switch {
	case k.driverError == nil || len(k.cards) > 0: // Each card shows the error.
	case errors.Is(k.driverError, nvml.ErrNoDriver):
		machine.Notes = append(machine.Notes, fmt.Sprintf("%v, so it serves only CPU jobs; to try GPU jobs, run `tessel up --simulate n=4xT4`", k.driverError))
	default:
		machine.Notes = append(machine.Notes, fmt.Sprintf("its GPUs cannot be used: %v", k.driverError))
	}
	if slices.ContainsFunc(k.cards, func(c *card) bool { return c.asksReboot }) {
		machine.Problem = rebootAsked
	}
	return machine
}

// Temperatures leaves out the cards that do not answer.
func (k *Manager) Temperatures() inventory.Temperatures {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	temperatures := inventory.Temperatures{}
	for _, c := range k.cards {
		if c.temperature != nil && !c.missing {
			temperatures[c.uuid] = *c.temperature
		}
	}
	return temperatures
}

// DrivesDisplay reports whether a screen depends on the card.
func (k *Manager) DrivesDisplay(gpu inventory.UUID) bool {
	c := k.find(gpu)
	return c != nil && k.stateOf(c).drivesDisplay
}

// Cards gives the GPUs as the controller should know them, in PCI order.
func (k *Manager) Cards() []nvml.Card {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.views()
}

func (k *Manager) views() []nvml.Card {
	views := make([]nvml.Card, len(k.cards))
	for i, c := range k.cards {
		views[i] = k.view(c)
	}
	return views
}

func (k *Manager) view(c *card) nvml.Card {
	view := c.Card
	view.MIG, view.Problem = c.MIG.Clone(), cmp.Or(k.ownProblem(c), k.cuda.failure.text(), c.cudaProblem)
	view.ExclusiveMode, view.Unreachable, view.Errors = c.exclusiveMode, c.missing || c.trouble != "", k.memory.Errors[c.uuid]
	if view.MIG != nil {
		view.MIG.Stuck = c.stuck
	}
	for _, o := range c.outsiders {
		view.Outsiders = append(view.Outsiders, o.Outsider)
		if o.Desktop {
			continue
		}
		problem := fmt.Sprintf("process %d (%s, %s) uses it outside any job", o.PID, o.User, o.Command)
		if i := instanceIndex(view.MIG, o.instance); i >= 0 {
			view.MIG.Instances[i].Problem = cmp.Or(view.MIG.Instances[i].Problem, problem)
		} else if view.Problem == "" {
			view.Problem, view.Outage = problem, inventory.Foreign
		}
	}
	return view
}

// ownProblem is what is wrong with a card, leaving aside CUDA and outsiders. It is called under the mutex.
func (k *Manager) ownProblem(c *card) string {
	switch {
	case c.missing && k.driverError != nil:
		return fmt.Sprintf("it is missing: %v; `tessel doctor` has the remedy, and `tessel resume` forgets the card", k.driverError)
	case c.missing:
		return "it is missing: the driver no longer lists it; `tessel resume` forgets it"
	}
	return cmp.Or(k.memory.Faults[c.uuid].Text, c.trouble, c.taken, c.unfit)
}

func instanceIndex(mig *inventory.MIG, uuid inventory.UUID) int {
	if mig == nil {
		return -1
	}
	return slices.IndexFunc(mig.Instances, func(instance inventory.Instance) bool { return instance.UUID == uuid })
}
