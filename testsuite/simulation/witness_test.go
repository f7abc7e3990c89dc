package simulation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// witness is what really happened, which no fault can take away.
type witness struct {
	acknowledged []job.ID
	jobOfKey     map[job.Key]job.ID
	cancels      map[job.Number]cancelState
	devicesGiven int
	// live are the controller's jobs after its last step.
	live []*job.Job
	// condemned were on a node when it was declared dead.
	ready, began, succeeded, condemned map[place]bool
	// mayBeLost is the part of measured that a power cut or a full disk took from a node.
	measured, mayBeLost map[metered]time.Duration
}

func newWitness() witness {
	return witness{
		jobOfKey: map[job.Key]job.ID{}, cancels: map[job.Number]cancelState{},
		ready: map[place]bool{}, began: map[place]bool{}, succeeded: map[place]bool{}, condemned: map[place]bool{},
		measured: map[metered]time.Duration{}, mayBeLost: map[metered]time.Duration{},
	}
}

type cancelState int

const (
	cancelAsked cancelState = iota + 1
	cancelGranted
)

// place is an attempt on one of its nodes.
type place struct {
	attempt job.AttemptID
	node    inventory.NodeName
}

func (p place) String() string { return fmt.Sprintf("attempt %s on %s", p.attempt, p.node) }

// metered is an attempt on one of its GPUs.
type metered struct {
	attempt job.AttemptID
	gpu     inventory.UUID
}

func meteredOf(r *link.UsageSample) metered { return metered{r.Attempt, r.GPU} }

func (m metered) compare(other metered) int {
	return cmp.Or(m.attempt.Compare(other.attempt), cmp.Compare(m.gpu, other.gpu))
}
