package launcher

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// nodeState is the part of the Launcher that describes the node's health. The Launcher's mutex guards it.
type nodeState struct {
	loginNote, capNote string
	// runtime is the path of the program that runs containers, or "".
	runtime string
	// underTest are the cards that the self-test has taken.
	underTest map[inventory.UUID]bool
	// problem keeps new jobs off the node until it passes a recheck. The recheck also needs neededRoom bytes of free disk.
	problem    string
	neededRoom inventory.Bytes
	// consecutiveProblems counts the problems since a job last started. The recheck waits longer after each.
	consecutiveProblems int
	recheckAt           time.Time
	// failedEpilogs has the environment of each epilog that failed and must be run again.
	failedEpilogs [][]string
	// claims are the host-wide locks on the cards.
	claims map[inventory.UUID]*os.File
	// stranded is the memory that ended jobs have left in use.
	stranded     inventory.Bytes
	lastReported link.Node
}

func (l *Launcher) newGPUManager(boot string) *cards.Manager {
	return cards.New(cards.Options{
		Root: l.Root, Driver: l.Driver, File: l.Folder.path(cardsFile), Boot: boot, MIG: l.MIG, MakeNodes: os.Geteuid() == 0 && l.Advisory == "",
		Claim: l.claimCard, Tenants: l.tenantsOf, Changed: l.reportNode, Measured: l.reportReadings, Exporter: l.Exporter, Log: l.Log,
		StartCUDA: l.startCUDA, TemperaturesChanged: l.reportTemperatures,
	})
}

const cardsFile = "gpus.json"

// ForgetCards is for a node whose hardware is replaced on purpose, while its shim is stopped.
func (f Folder) ForgetCards() error { return os.RemoveAll(f.path(cardsFile)) }

// ClearFault is called when an operator says that a GPU is healthy, or gone for good.
func (l *Launcher) ClearFault(gpu inventory.UUID) { go l.gpuManager.Clear(gpu) }

func (l *Launcher) tenantsOf(gpu inventory.UUID) (tenants []quota.Tenant) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, a := range l.attempts {
		if i := slices.IndexFunc(a.devices, func(d job.Device) bool { return d.GPU == gpu }); i >= 0 && !a.gone {
			tenants = append(tenants, quota.Tenant{
				Attempt: a.id, Device: a.devices[i], Since: a.addedAt, Members: a.members,
				Kill: func(reason job.Reason) {
					// A job over its quota takes other jobs' memory, so it gets no grace time. A job on a broken card
					// may save its work first.
					a.commands.Put(supervisor.Command{Stop: &reason, AtOnce: reason.Code != job.ReasonGPUFault})
				},
			})
		}
	}
	return tenants
}

// record is the node as the controller should know it.
func (l *Launcher) record() link.Node {
	machine := l.gpuManager.Machine()
	memoryNote, memoryProblem := l.describeStranded()
	node := link.Node{
		Name: l.Name, Incarnation: l.incarnation, Fence: link.FenceHard, Simulated: l.Simulated, Problem: cmp.Or(machine.Problem, l.problem, memoryProblem),
		Driver:   string(machine.Driver),
		Hardware: inventory.Hardware{CPUs: l.CPUs, Memory: l.oom.memory}, Notes: slices.Clone(l.fence.Notes),
	}
	if memoryProblem == "" { // A node with this problem takes no jobs, and keeps its full size so that large jobs may still queue.
		node.Hardware.Memory -= l.stranded
	}
	node.Address = l.Address()
	if l.runtime != "" {
		node.Hardware.Runtime = filepath.Base(l.runtime)
	}
	if l.fence.Canary == "" {
		node.Fence = link.FenceAdvisory
	}
	for _, note := range append(machine.Notes, l.loginNote, l.capNote, memoryNote) {
		if note != "" {
			node.Notes = append(node.Notes, note)
		}
	}
	for _, card := range l.gpuManager.Cards() {
		for _, a := range l.attempts {
			if a.cleanupProblem != "" && card.Problem == "" && slices.ContainsFunc(a.devices, func(d job.Device) bool { return d.GPU == card.UUID }) {
				card.Problem = a.cleanupProblem
			}
		}
		if l.underTest[card.UUID] && card.Problem == "" {
			card.Problem, card.Outage = selfTestProblem, inventory.Testing
		}
		node.Hardware.GPUs = append(node.Hardware.GPUs, card.GPU)
	}
	return node
}

// updateNode alters the launcher's state, and tells the shim if that changed the node.
func (l *Launcher) updateNode(alter func()) {
	l.observeMutex.Lock()
	defer l.observeMutex.Unlock()
	l.mutex.Lock()
	alter()
	node := l.record()
	changed := !reflect.DeepEqual(node, l.lastReported)
	l.lastReported = node
	l.mutex.Unlock()
	if changed {
		l.observe(shim.Observation{Node: &node})
	}
}

func (l *Launcher) reportNode() { l.updateNode(func() {}) }

func (l *Launcher) reportTemperatures() {
	l.observeMutex.Lock()
	defer l.observeMutex.Unlock()
	l.observe(shim.Observation{Temperatures: l.gpuManager.Temperatures()})
}

const (
	recheckEvery = time.Second
	// maxBackoffSteps makes the longest wait for a recheck about a minute.
	maxBackoffSteps = 6
)

// takeOutOfService keeps a node that cannot start jobs from failing one after another.
func (l *Launcher) takeOutOfService(problem string, neededRoom inventory.Bytes) {
	l.Log.Error("the node takes no jobs until it passes a recheck", zap.String("problem", problem))
	l.updateNode(func() {
		if l.problem == "" {
			l.recheckAt, l.consecutiveProblems, l.neededRoom = time.Now().Add(recheckEvery<<l.consecutiveProblems/2), min(l.consecutiveProblems+1, maxBackoffSteps+1), 0
		}
		l.problem, l.neededRoom = problem, max(l.neededRoom, neededRoom)
	})
}

// restoreService rechecks a node that is out of service, and returns it to service once it passes.
func (l *Launcher) restoreService(ctx context.Context) {
	for ticks := time.Tick(recheckEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		l.mutex.Lock()
		due, room := l.problem != "" && time.Now().After(l.recheckAt), l.neededRoom
		l.mutex.Unlock()
		if due && l.recheck(room) == nil {
			l.Log.Info("the node passed its recheck")
			l.updateNode(func() {
				if len(l.failedEpilogs) == 0 {
					l.problem = ""
				}
			})
		}
	}
}

func (l *Launcher) recheck(room inventory.Bytes) error {
	const roomForARecord = 256 * inventory.KiB
	probe := l.Folder.path("probe")
	if err := errors.Join(os.WriteFile(probe, make([]byte, roomForARecord+room), 0o600), os.Remove(probe)); err != nil {
		return err
	}
	if err := l.fence.Prove(); err != nil {
		return err
	}
	return l.retryEpilogs()
}
