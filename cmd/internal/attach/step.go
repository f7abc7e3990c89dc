package attach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// Step holds part of a job's resources, until End or the end of this process.
type Step struct {
	step.Grant
	keeper *conversation
	// controls has the orders to cancel or signal it. It is closed when its keeper has gone, or has taken its result.
	controls chan step.Control
}

// ErrBusy means that a step did not get its resources in time.
var ErrBusy = errors.New("the job's other steps hold what this one needs")

// refusal is a keeper's, and counts as one of the controller's does.
type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == api.ErrRefused }

// StepOrder asks for a step.
type StepOrder struct {
	step.Request
	// Keeper is the node that keeps the step, and is empty for the job's first.
	Keeper inventory.NodeName
	// Patience is nil for a step that waits as long as it takes.
	Patience *time.Duration
	// Waiting, unless it is nil, is called once if it has waited for some time.
	Waiting func()
}

// AwaitStep returns once the step may start.
func (t Target) AwaitStep(ctx context.Context, order *StepOrder) (*Step, error) {
	const worthSaying = 5 * time.Second
	keeper, err := t.converse(ctx, order.Keeper, console.Setup{Step: &order.Request}, console.KindStep)
	if err != nil {
		return nil, err
	}
	s, answers := &Step{keeper: keeper, controls: make(chan step.Control, 16)}, make(chan step.Message, 2)
	go s.listen(answers)
	var giveUp, say <-chan time.Time
	for {
		select {
		case answer, open := <-answers:
			switch {
			case !open:
				return nil, cmp.Or(keeper.hangUp(), errors.New("the job has ended"))
			case answer.Grant != nil:
				s.Grant = *answer.Grant
				return s, nil
			case answer.Refusal != "":
				s.End(job.StepResult{})
				return nil, refusal(answer.Refusal)
			case order.Patience != nil:
				giveUp = time.After(*order.Patience)
			}
			if order.Waiting != nil {
				say = time.After(worthSaying)
			}
		case <-say:
			order.Waiting()
		case <-giveUp:
			s.End(job.StepResult{Stopped: job.ReasonCancelled})
			return nil, ErrBusy
		}
	}
}

func (s *Step) listen(answers chan<- step.Message) {
	defer close(answers)
	defer close(s.controls)
	for decoder := json.NewDecoder(s.keeper); ; {
		var message step.Message
		if decoder.Decode(&message) != nil {
			return
		}
		if message.Control == nil {
			answers <- message
			continue
		}
		select {
		case s.controls <- *message.Control:
		default:
		}
	}
}

// End returns once the result is recorded, so that the job cannot end first.
func (s *Step) End(result job.StepResult) {
	_ = json.NewEncoder(s.keeper).Encode(step.Message{Result: &result}) // If its keeper has gone, so has the job.
	for range s.controls {                                              // It only waits.
	}
	s.keeper.stream.Close()
}

// ControlStep cancels or signals a step of a job.
func (t Target) ControlStep(ctx context.Context, keeperNode inventory.NodeName, control step.Control) error {
	keeper, err := t.converse(ctx, keeperNode, console.Setup{Control: &control}, console.KindStep)
	if err != nil {
		return err
	}
	var answer step.Message
	err = json.NewDecoder(keeper).Decode(&answer)
	if lost := keeper.hangUp(); err != nil {
		return lost
	} else if answer.Refusal != "" {
		return ErrNoStep
	}
	return nil
}

// ErrNoStep means that a step has ended, or has yet to start.
var ErrNoStep = errors.New("no such step is running")
