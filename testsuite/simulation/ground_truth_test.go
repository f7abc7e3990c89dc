package simulation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// groundTruth is what really happened, which no fault can take away.
type groundTruth struct {
	acknowledged []job.ID
	jobOfKey     map[job.Key]job.ID
	cancels      map[job.Number]cancelState
	devicesGiven int
	// live are the controller's jobs after its last step.
	live []*job.Job
	// declaredDead were on a node when it was declared dead.
	ready, began, succeeded, declaredDead map[attemptOnNode]bool
	// mayBeLost is the part of measured that a power cut or a full disk took from a node.
	measured, mayBeLost map[attemptOnGPU]time.Duration
}

func newGroundTruth() groundTruth {
	return groundTruth{
		jobOfKey: map[job.Key]job.ID{}, cancels: map[job.Number]cancelState{},
		ready: map[attemptOnNode]bool{}, began: map[attemptOnNode]bool{}, succeeded: map[attemptOnNode]bool{}, declaredDead: map[attemptOnNode]bool{},
		measured: map[attemptOnGPU]time.Duration{}, mayBeLost: map[attemptOnGPU]time.Duration{},
	}
}

type cancelState int

const (
	cancelAsked cancelState = iota + 1
	cancelGranted
)

// attemptOnNode is an attempt on one of its nodes.
type attemptOnNode struct {
	attempt job.AttemptID
	node    inventory.NodeName
}

func (p attemptOnNode) String() string { return fmt.Sprintf("attempt %s on %s", p.attempt, p.node) }

// attemptOnGPU is an attempt on one of its GPUs.
type attemptOnGPU struct {
	attempt job.AttemptID
	gpu     inventory.UUID
}

func attemptOnGPUOf(r *link.UsageSample) attemptOnGPU { return attemptOnGPU{r.Attempt, r.GPU} }

func (m attemptOnGPU) compare(other attemptOnGPU) int {
	return cmp.Or(m.attempt.Compare(other.attempt), cmp.Compare(m.gpu, other.gpu))
}
