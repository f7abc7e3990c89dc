package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// GPUState is what a GPU's time counts as in reports while no job holds it.
type GPUState string

// The states.
const (
	Idle    GPUState = "idle"
	Planned GPUState = "planned"
	Down    GPUState = "down"
)

// GPUStateChange begins a GPU's new state. With no State the GPU is gone, and with no GPU all of the node's are.
type GPUStateChange struct {
	At    time.Time
	Node  inventory.NodeName
	GPU   inventory.UUID
	Index int
	Model inventory.Model
	Arch  inventory.Arch
	State GPUState
}

// gpuStates works out which changes of state the ledger has yet to be told of.
type gpuStates struct {
	state *state.State
	// stored are the states that the ledger has, and proposed those that it will have if the commit succeeds.
	stored, proposed map[inventory.NodeName][]GPUStateChange
	// touched says when each node may have changed since it was stored.
	touched map[inventory.NodeName]time.Time
}

func newGPUStates(of *state.State) *gpuStates {
	return &gpuStates{state: of, stored: map[inventory.NodeName][]GPUStateChange{}, touched: map[inventory.NodeName]time.Time{}}
}

// touch has a node's GPUs looked at in the next commit.
func (g *gpuStates) touch(now time.Time, name inventory.NodeName) { g.touched[name] = now }

func (g *gpuStates) touchReserved(now time.Time, reservations []plan.Reservation) {
	for _, reservation := range reservations {
		for _, part := range reservation.Parts {
			g.touch(now, part.Node)
		}
	}
}

func (g *gpuStates) touchSetAsides(now time.Time) {
	for _, s := range g.state.Site.SetAsides {
		for _, part := range s.Parts {
			if g.state.Node(part.Node) != nil {
				g.touch(now, part.Node)
			}
		}
	}
}

// changes gives those of the nodes that were touched. It gives them again until markStored is called.
func (g *gpuStates) changes() (changes []GPUStateChange) {
	g.proposed = nil
	if len(g.touched) == 0 {
		return nil
	}
	g.proposed = map[inventory.NodeName][]GPUStateChange{}
	reserved := map[inventory.UUID]bool{}
	for _, reservation := range g.state.Plan.Reservations {
		for _, part := range reservation.Parts {
			for _, device := range part.Devices {
				reserved[device.GPU] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.touched)) {
		before, known := g.stored[name]
		after := g.statesOf(name, reserved)
		g.proposed[name] = after
		// A change in which GPUs there are, or a controller that is new, begins them all afresh.
		if !known || !slices.EqualFunc(before, after, func(a, b GPUStateChange) bool { return a.GPU == b.GPU }) {
			before = nil
			changes = append(changes, GPUStateChange{At: g.touched[name], Node: name})
		}
		for i, change := range after {
			if before == nil || before[i] != change {
				change.At = g.touched[name]
				changes = append(changes, change)
			}
		}
	}
	return changes
}

func (g *gpuStates) markStored() {
	maps.Copy(g.stored, g.proposed)
	clear(g.touched)
}

func (g *gpuStates) statesOf(name inventory.NodeName, reserved map[inventory.UUID]bool) (states []GPUStateChange) {
	n := g.state.Node(name)
	if n == nil {
		return nil
	}
	// A busy GPU's state counts for nothing, so its reservations are not worth a write.
	busy := map[inventory.UUID]bool{}
	for _, j := range g.state.PlacedOn(name) {
		for _, device := range j.Last().Parts[j.Last().Rank(name)].Devices {
			busy[device.GPU] = true
		}
	}
	nodeIsDown := !g.state.Connected(name) || n.Unavailable() != ""
	for _, gpu := range n.UsableHardware().GPUs {
		current := g.setAsideState(gpu.UUID, g.touched[name])
		if nodeIsDown || gpu.Problem != "" {
			current = Down
		} else if current == Idle && reserved[gpu.UUID] && !busy[gpu.UUID] {
			current = Planned
		}
		states = append(states, GPUStateChange{Node: name, GPU: gpu.UUID, Index: gpu.Index, Model: gpu.Model, Arch: gpu.Arch, State: current})
	}
	return states
}

// setAsideState is what a GPU counts as at a time, going only by operators' reservations.
func (g *gpuStates) setAsideState(gpu inventory.UUID, at time.Time) GPUState {
	hasGPU := func(part job.Part) bool {
		return slices.ContainsFunc(part.Devices, func(d job.Device) bool { return d.GPU == gpu })
	}
	current := Idle
	for _, s := range g.state.Site.SetAsides {
		if at.Before(s.From) || !at.Before(s.To) || !slices.ContainsFunc(s.Parts, hasGPU) {
			continue
		}
		if s.Maintenance() {
			return Down
		}
		current = Planned
	}
	return current
}
