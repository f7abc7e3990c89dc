package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// Enclosing gives the job that this process is in. Its attempt is zero if there is none.
func (a *App) Enclosing() attach.Target {
	attempt := EnclosingAttempt()
	return attach.Target{Client: sync.OnceValue(a.Client), Attempt: attempt, Inside: attempt != job.AttemptID{}}
}

// AwaitStep asks for a step, which is the child of the one that this process is in.
func AwaitStep(ctx context.Context, target attach.Target, order *attach.StepOrder) (*attach.Step, error) {
	if parent, err := strconv.ParseUint(os.Getenv("TESSEL_STEP_ID"), 10, 31); err == nil && target.Inside {
		order.Parent = new(job.StepID(parent))
	}
	// In a job that runs on each of its nodes, the first may be done before the others. So each keeps the steps that stay on it.
	if own := inventory.NodeName(os.Getenv("TESSEL_NODE")); target.Inside && os.Getenv("TESSEL_EACH_NODE") != "" && len(order.Needs) == 1 {
		if len(order.On) == 0 {
			order.On = []inventory.NodeName{own}
		}
		order.Keeper = order.On[0]
	}
	return target.AwaitStep(ctx, order)
}

// ControlStep cancels a step, or sends it a signal. The step may be step.All.
func (a *App) ControlStep(ctx context.Context, ref job.StepRef, signal job.Signal) error {
	target := attach.Target{Client: sync.OnceValue(a.Client)}
	j, err := target.Client().Job(ctx, ref.Job)
	if err != nil {
		return err
	}
	if j.Members != nil || !j.State.Placed() {
		return fmt.Errorf("%w, since job %s is %s", attach.ErrNoStep, j.ID, j.State)
	}
	target.Attempt = j.AttemptID()
	keepers := j.Last().Parts[:1]
	if j.Request.EachNode && ref.Step == step.All {
		keepers = j.Last().Holding()
	} else if j.Request.EachNode {
		keepers = j.Last().Parts[int(ref.Step)%len(j.Last().Parts):][:1]
	}
	for _, keeper := range keepers {
		if err := target.ControlStep(ctx, keeper.Node, step.Control{Step: ref.Step, Signal: signal}); err != nil {
			return err
		}
	}
	return nil
}

// SplitSteps parts the words that name steps from the rest.
func SplitSteps(words []string) (steps []job.StepRef, rest []string) {
	for _, word := range words {
		if ref, isStep := job.ParseStepRef(word); isStep {
			steps = append(steps, ref)
		} else {
			rest = append(rest, word)
		}
	}
	return steps, rest
}
