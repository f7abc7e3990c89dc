package report

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Millis counts milliseconds since 1970.
type Millis int64

func (m Millis) in(zone *time.Location) time.Time { return time.UnixMilli(int64(m)).In(zone) }

// Period runs from one moment up to another.
type Period struct{ From, To Millis }

// Overlaps reports whether two periods share a moment.
func (p Period) Overlaps(other Period) bool { return p.From < other.To && other.From < p.To }

// Card is a GPU as reports name it.
type Card struct {
	Node  inventory.NodeName
	Index int
	Model inventory.Model
	Arch  inventory.Arch
}

// hostOf gives what stands for a node's CPUs among the cards.
func hostOf(node inventory.NodeName) Card { return Card{Node: node, Index: -1} }

func (c Card) isHost() bool { return c.Index < 0 }

// Owner is who held something, or zero for nobody.
type Owner struct{ User, Account, Queue string }

// Hold is one attempt's time on one GPU.
type Hold struct {
	GPU inventory.UUID
	Period
	Share float64
	Kind  job.DeviceKind
	Owner
	Job job.ID
}

// HostHold is one attempt's time on one node.
type HostHold struct {
	Node inventory.NodeName
	Period
	CPUs float64
	Owner
	Job job.ID
}

// GPUStateSpan is a GPU's state during a period. The state counts only for the time in which no job held the GPU.
type GPUStateSpan struct {
	GPU inventory.UUID
	Period
	Card
	State controller.GPUState
}

// Measure is the usage that was measured within a period: of an attempt, or of the whole card if Job is zero.
// One of CPU time has a Node in place of a GPU.
type Measure struct {
	GPU  inventory.UUID
	Node inventory.NodeName
	Period
	Job job.ID
	Owner
	usage.Amounts
}

// Spans has the holds and GPU states that overlap a period.
type Spans struct {
	Holds     []Hold
	Hosts     []HostHold
	GPUStates []GPUStateSpan
}
