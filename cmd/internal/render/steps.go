package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

type stepJSON struct {
	ID         string           `json:"id"`
	Name       string           `json:"name"`
	State      job.State        `json:"state"`
	ExitCode   *job.ExitCode    `json:"exit_code"`
	StartedAt  stamp            `json:"started_at"`
	EndedAt    stamp            `json:"ended_at"`
	Nodes      []string         `json:"nodes"`
	Tasks      int              `json:"tasks"`
	CPUs       int              `json:"cpus"`
	GPUs       int              `json:"gpus"`
	CPUSeconds *float64         `json:"cpu_s"`
	PeakMemory *inventory.Bytes `json:"peak_host_memory_bytes"`
}

func stepsOf(j *job.View, attempt *job.Attempt) []job.Step {
	return slices.DeleteFunc(slices.Clone(j.Steps), func(step job.Step) bool { return step.Attempt != attempt.Number })
}

// stepsJSON is null in a list of jobs, for which the steps are not fetched.
func stepsJSON(j *job.View, attempt *job.Attempt) []stepJSON {
	if j.Steps == nil {
		return nil
	}
	return list(stepsOf(j, attempt), func(step job.Step) stepJSON {
		out := stepJSON{
			ID: job.StepRef{Job: j.ID, Step: step.ID}.String(), Name: step.Name, State: step.State(), ExitCode: step.Code,
			StartedAt: stamp(step.StartedAt), EndedAt: stamp(step.EndedAt), Nodes: texts(step.Nodes),
			Tasks: step.Tasks, CPUs: step.CPUs, GPUs: step.GPUs, PeakMemory: step.Peak,
		}
		if step.CPUTime != nil {
			out.CPUSeconds = rounded(new(step.CPUTime.Seconds()))
		}
		return out
	})
}

// steps prints all of a few. Of many it prints a tally, and the latest of those that run or went wrong.
func (s *Screen) steps(j *job.View, attempt *job.Attempt) {
	const few = 12
	steps, label := stepsOf(j, attempt), "Steps"
	if len(steps) > few {
		s.field(label, tallyOf(steps)+"; --json lists them all")
		steps, label = slices.DeleteFunc(steps, func(step job.Step) bool { return step.State() == job.Succeeded }), ""
		steps = steps[max(len(steps)-few, 0):]
	}
	for _, step := range steps {
		s.field(label, s.describeStep(j.ID, &step))
		label = ""
	}
}

func tallyOf(steps []job.Step) string {
	counts := map[job.State]int{}
	for _, step := range steps {
		counts[step.State()]++
	}
	var parts []string
	for _, state := range job.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *Screen) describeStep(id job.ID, step *job.Step) string {
	took := job.FormatDuration(cmp.Or(step.EndedAt, s.Now).Sub(step.StartedAt))
	text := fmt.Sprintf("%s %s: %s", job.StepRef{Job: id, Step: step.ID}, job.Printable(step.Name), s.paint(toneOf(step.State()), string(step.State())))
	switch {
	case step.EndedAt.IsZero():
		text += " for " + took
	case step.Stopped == job.ReasonTimeout:
		text += " at its time limit, after " + took
	case step.State() == job.Failed && step.Code != nil:
		text += fmt.Sprintf(" with exit code %d after %s", *step.Code, took)
	default:
		text += " after " + took
	}
	text += "; " + job.Count(step.Tasks, "task")
	if step.GPUs > 0 {
		text += " with " + job.Count(step.GPUs, "GPU")
	}
	return text + " on " + job.Printable(job.List(step.Nodes))
}
