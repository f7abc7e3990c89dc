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

// Owner is who held something, or zero for nobody.
type Owner struct{ User, Account, Queue string }

// Hold is one attempt's time on one GPU.
type Hold struct {
	GPU inventory.UUID
	Period
	Share float64
	Kind  job.DeviceKind
	Owner
}

// GPUStateSpan is a GPU's state during a period. The state counts only for the time in which no job held the GPU.
type GPUStateSpan struct {
	GPU inventory.UUID
	Period
	Card
	State controller.GPUState
}

// Measure is the usage that was measured within a period: of an attempt, or of the whole card if Job is zero.
type Measure struct {
	GPU inventory.UUID
	Job job.ID
	Owner
	usage.Amounts
}

// Spans has the holds and GPU states that overlap a period.
type Spans struct {
	Holds     []Hold
	GPUStates []GPUStateSpan
}
