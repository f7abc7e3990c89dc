package cards_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// The test binary is its own NVML child.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && process.Role(os.Args[1]) == process.NVML {
		root := devfs.Root(os.Args[2])
		check(nvml.Serve(must(sim.Open(root)).Library(), root, os.Stdin, os.Stdout))
		return
	}
	os.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// node is a manager on a simulated machine. Until start, it looks at a card only when it is asked to.
type node struct {
	*cards.Manager
	t       *testing.T
	machine *sim.Machine
	file    string
	start   func()
	stop    func()

	mutex   sync.Mutex
	tenants []quota.Tenant
	// killed has the reason for each card whose job was ended.
	killed map[int]job.Reason
	// told is what Cards gave when the manager last said that something had changed.
	told []nvml.Card
	cuda func([]cards.Access) *cards.CUDAFailure
}

func newNode(t *testing.T, spec string) *node {
	t.Helper()
	n := &node{t: t, file: filepath.Join(t.TempDir(), "gpus.json"), stop: func() {}, killed: map[int]job.Reason{}}
	n.machine = must(sim.Build(devfs.Root(t.TempDir()), must(sim.ParseSpec(spec)), 0))
	t.Cleanup(func() { n.stop() })
	check(n.reopen())
	return n
}

// reopen replaces the manager, as a restart of the shim does.
func (n *node) reopen() error {
	n.stop()
	ctx, cancel := context.WithCancel(n.t.Context())
	driver := nvml.NewChild(func() *exec.Cmd {
		return exec.CommandContext(ctx, must(os.Executable()), string(process.NVML), string(n.machine.Root))
	}, time.Minute)
	var manager *cards.Manager
	manager = cards.New(cards.Options{
		Root: n.machine.Root, Driver: driver, File: n.file, Boot: must(n.machine.Root.BootID()), Log: zap.NewNop(),
		MIG:     func(*inventory.GPU) (dynamic, reset bool) { return n.machine.Spec.MIG == sim.Dynamic, false },
		Claim:   func(inventory.UUID) error { return nil },
		Changed: func() { n.locked(func() { n.told = manager.Cards() }) },
		Tenants: n.tenantsOf, StartCUDA: n.startCUDA,
		Measured: func([]link.UsageSample) {}, TemperaturesChanged: func() {}, Exporter: func() string { return "" },
	})
	n.Manager, n.start = manager, func() { manager.Start(ctx) }
	n.stop = func() {
		cancel()
		check(driver.Close())
	}
	return manager.Open()
}

func (n *node) locked(do func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	do()
}

func (n *node) tenantsOf(gpu inventory.UUID) []quota.Tenant {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(n.tenants), func(tenant quota.Tenant) bool { return tenant.Device.GPU != gpu })
}

func (n *node) startCUDA(devices []cards.Access) *cards.CUDAFailure {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.cuda == nil {
		return nil
	}
	return n.cuda(devices)
}

func (n *node) uuid(index int) inventory.UUID { return n.machine.Cards[index].UUID }

func (n *node) whole(index int) job.Device {
	return job.Device{Kind: job.KindGPU, GPU: n.uuid(index), Index: index}
}

func (n *node) shard(index int, memory inventory.Bytes) job.Device {
	return job.Device{Kind: job.KindShard, GPU: n.uuid(index), Index: index, Memory: memory}
}

// instance is on the first card.
func (n *node) instance(profile inventory.ProfileName, start, size int) job.Device {
	return job.Device{Kind: job.KindMIG, GPU: n.uuid(0), Profile: profile, Positions: inventory.Span(start, size)}
}

func ownPID() inventory.PID { return inventory.PID(os.Getpid()) }

// admit puts a job on a device, with this process as its only one.
func (n *node) admit(device job.Device) {
	n.locked(func() {
		n.tenants = append(n.tenants, quota.Tenant{
			Attempt: job.AttemptID{Job: job.ID{Number: job.Number(len(n.tenants) + 1)}}, Device: device,
			Members: func() []inventory.PID { return []inventory.PID{ownPID()} },
			Kill:    func(reason job.Reason) { n.locked(func() { n.killed[device.Index] = reason }) },
		})
	})
}

// use has this process take memory on a card or an instance.
func (n *node) use(device inventory.UUID, memory inventory.Bytes) (release func()) {
	release = must(n.machine.Use(must(n.machine.Visible(string(device), true)), sim.Load{Memory: memory}))
	n.t.Cleanup(release)
	return release
}

// look has the manager sample every card.
func (n *node) look() {
	for _, card := range n.Cards() {
		_, _ = n.Listed(card.UUID) // An error becomes the card's Problem.
	}
}

// wantProblems takes a part of each card's problem, or "" for a card in service.
func (n *node) wantProblems(want ...string) {
	n.t.Helper()
	var got []string
	for _, card := range n.Cards() {
		got = append(got, card.Problem)
	}
	if !slices.EqualFunc(got, want, func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }) {
		n.t.Fatalf("the cards have the problems %q, want %q", got, want)
	}
}

func (n *node) wantRefused(device job.Device, why string) {
	n.t.Helper()
	if _, err := n.Prepare(device); err == nil || !strings.Contains(err.Error(), why) {
		n.t.Fatalf("Prepare gave %v, want a refusal with %q", err, why)
	}
}

func (n *node) prepare(device job.Device) cards.Access {
	n.t.Helper()
	access, err := n.Prepare(device)
	if err != nil {
		n.t.Fatal(err)
	}
	return access
}

// await tries a condition under the node's mutex.
func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var held bool
		if n.locked(func() { held = holds() }); held {
			return
		}
	}
	n.t.Fatal("gave up waiting until", what)
}
