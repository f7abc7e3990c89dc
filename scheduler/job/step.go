package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// StepID counts an attempt's steps from 0, in the order of their starts.
type StepID int32

const (
	// MaxSteps bounds those of one attempt, as it does by default in Slurm.
	MaxSteps = 40_000
	// MaxStepNameBytes is where a step's name is cut.
	MaxStepNameBytes = 64
)

// Step is the tasks of one call of srun or exec, inside a running job. Everyone may see it.
type Step struct {
	Attempt AttemptNumber        `json:"attempt"`
	ID      StepID               `json:"id"`
	Name    string               `json:"name"`
	Nodes   []inventory.NodeName `json:"nodes"`
	// Tasks, CPUs and GPUs are for all of its nodes together.
	Tasks     int       `json:"tasks"`
	CPUs      int       `json:"cpus,omitempty"`
	GPUs      int       `json:"gpus,omitempty"`
	StartedAt time.Time `json:"started_at"`
	// EndedAt is zero while it runs.
	EndedAt time.Time `json:"ended_at,omitzero"`
	StepResult
}

// StepResult is how a step ended.
type StepResult struct {
	// Code is the highest status of its tasks, and is nil if that is unknown. Signal is what killed the task that had it.
	Code   *ExitCode `json:"code,omitempty"`
	Signal Signal    `json:"signal,omitempty"`
	// Stopped is ReasonCancelled or ReasonTimeout for a step that did not end by itself.
	Stopped ReasonCode     `json:"stopped,omitempty"`
	CPUTime *time.Duration `json:"cpu_time,omitempty"`
	// Peak is the most memory that one of its processes held.
	Peak *inventory.Bytes `json:"peak,omitempty"`
}

// State is one of Running, Succeeded, Failed and Cancelled.
func (s *Step) State() State {
	switch {
	case s.EndedAt.IsZero():
		return Running
	case s.Stopped == ReasonCancelled:
		return Cancelled
	case s.Stopped == "" && s.Code != nil && *s.Code == 0:
		return Succeeded
	}
	return Failed
}

// SettleSteps ends those whose attempt has ended before they could say so.
func (j *Job) SettleSteps(steps []Step) {
	for i := range steps {
		step := &steps[i]
		for _, attempt := range j.Attempts {
			if attempt.Number == step.Attempt && attempt.Exit != nil && step.EndedAt.IsZero() {
				step.EndedAt, step.Stopped = attempt.Exit.At, ReasonCancelled
			}
		}
	}
}

// StepRef names a step of a job's present attempt, as in 12.3.
type StepRef struct {
	Job  ID
	Step StepID
}

func (r StepRef) String() string {
	if r.Step < 0 { // It stands for all of them.
		return r.Job.Word()
	}
	return fmt.Sprint(r.Job.Word(), ".", r.Step)
}

// ParseStepRef reports false for text that does not name a step.
func ParseStepRef(text string) (StepRef, bool) {
	owner, digits, _ := strings.Cut(text, ".")
	id, err := ParseID(owner)
	step, stepErr := strconv.ParseUint(digits, 10, 31)
	return StepRef{id, StepID(step)}, err == nil && stepErr == nil
}
