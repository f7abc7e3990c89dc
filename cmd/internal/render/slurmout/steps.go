package slurmout

import (
	"cmp"
	"fmt"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// BatchStep gives the row of a job's own script, or nil if that has not started. The job of an srun has no script.
func (j *Job) BatchStep() *Job {
	if j.Started().IsZero() || j.Request.Interactive && len(j.Steps) > 0 {
		return nil
	}
	row := *j
	row.isBatchStep = true
	return &row
}

// StepRows gives one for each step of the job's latest attempt.
func (j *Job) StepRows() (rows []*Job) {
	for i, step := range j.Steps {
		if last := j.attempt(); last == nil || step.Attempt != last.Number {
			continue
		}
		row := *j
		row.step = &j.Steps[i]
		row.State = map[job.State]State{job.Running: Running, job.Succeeded: completed, job.Failed: failed, job.Cancelled: cancelled}[step.State()]
		if row.State == failed && (step.Signal != 0 || step.Stopped != "") { // So Slurm calls any that a signal ended.
			row.State = cancelled
		}
		rows = append(rows, &row)
	}
	return rows
}

// IsStep reports whether a row is that of a numbered step.
func (j *Job) IsStep(ref job.StepRef) bool {
	return j.step != nil && j.step.ID == ref.Step && (ref.Job == j.ID || ref.Job == job.ID{Number: cmp.Or(j.Alias, j.ID.Number)})
}

// ScriptLast is the order of a job's steps in squeue.
func ScriptLast(a, b *Job) int { return cmp.Compare(bit(a.isBatchStep), bit(b.isBatchStep)) }

func (j *Job) isAnyStep() bool { return j.isBatchStep || j.step != nil }

func (j *Job) stepSuffix() string {
	switch {
	case j.step != nil:
		return fmt.Sprint(".", j.step.ID)
	case j.isBatchStep:
		return ".batch"
	}
	return ""
}

func (j *Job) name() string {
	switch {
	case j.step != nil:
		return j.step.Name
	case j.isBatchStep:
		return "batch"
	}
	return j.Request.Name
}

func (j *Job) tasks() int {
	if j.step != nil {
		return j.step.Tasks
	}
	return 1
}

func (j *Job) nodeCount() int { return cmp.Or(len(j.Nodes()), j.Request.Nodes) }

// derivedExit is that of the step with the highest status.
func (j *Job) derivedExit() string {
	worst := [2]int{}
	for _, row := range j.StepRows() {
		if status, signal := row.Exit(); status<<8|signal > worst[0]<<8|worst[1] {
			worst = [2]int{status, signal}
		}
	}
	return fmt.Sprint(worst[0], ":", worst[1])
}

// StepFields are those of squeue --steps.
func StepFields() fields.Table[*Job] {
	table := fields.Table[*Job]{
		{Letter: 'i', Names: "stepid", Title: "STEPID", Value: func(j *Job) string { return j.id() + j.stepSuffix() }},
		{Letter: 'j', Names: "stepname name", Title: "NAME", Value: (*Job).name},
		{Letter: 'A', Names: "numtasks", Title: "TASKS", Value: number((*Job).tasks)},
		{Letter: 'l', Names: "timelimit", Title: "TIME_LIMIT", Value: fields.Constant[*Job]("UNLIMITED")},
	}
	for _, letter := range []byte("PuUMNS") {
		field, _ := QueueFields().Lettered(letter) // It has them all.
		table = append(table, field)
	}
	return table
}
