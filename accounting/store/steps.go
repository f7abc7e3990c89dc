package store

import (
	"context"
	"encoding/json"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// stepStatement keeps a step's end, even if its start is told again afterwards.
func stepStatement(r *link.UsageSample) statement {
	record, _ := json.Marshal(r.Step) // Its times have been checked, and nothing else in it can fail.
	return statement{`INSERT INTO steps AS s VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (job, array_index, attempt, step) DO UPDATE SET ended = excluded.ended, record = excluded.record WHERE NOT s.ended`, []any{
		int64(r.Attempt.Job.Number), int64(r.Attempt.Job.Position()), int64(r.Attempt.Number), int64(r.Step.ID), !r.Step.EndedAt.IsZero(), string(record),
	}}
}

// Steps gives those of all of a job's attempts, in order.
func (s *Store) Steps(ctx context.Context, id job.ID) (steps []job.Step, err error) {
	err = s.each(ctx, func(rows scanner) error {
		var text []byte
		steps = append(steps, job.Step{})
		if err := rows.Scan(&text); err != nil {
			return err
		}
		return json.Unmarshal(text, &steps[len(steps)-1])
	}, "SELECT record FROM steps WHERE job = ? AND array_index = ? ORDER BY attempt, step", int64(id.Number), int64(id.Position()))
	return steps, err
}

// JobsWithSteps gives the numbers in a range that have any, for themselves or for their members.
func (s *Store) JobsWithSteps(ctx context.Context, first, last job.Number) (map[job.Number]bool, error) {
	found := map[job.Number]bool{}
	return found, s.each(ctx, func(rows scanner) error {
		var number job.Number
		err := rows.Scan(&number)
		found[number] = true
		return err
	}, "SELECT DISTINCT job FROM steps WHERE job BETWEEN ? AND ?", int64(first), int64(last))
}
