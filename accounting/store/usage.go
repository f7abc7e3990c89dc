package store

import (
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// graphPoints is the most that a job's history is cut into.
const graphPoints = 40

// Totals gives what was measured of each of a job's attempts. Its hosts count as one, with the sum of their CPU
// time and the highest of their peaks.
func (s *Store) Totals(ctx context.Context, id job.ID) ([]usage.Record, error) {
	records, err := s.TotalsOfEach(ctx, id, id)
	return records[id.Position()], err
}

// TotalsOfEach is Totals for the members from one to another, or for one job, by their positions.
func (s *Store) TotalsOfEach(ctx context.Context, first, last job.ID) (map[job.Index][]usage.Record, error) {
	records := map[job.Index][]usage.Record{}
	return records, s.each(ctx, func(rows scanner) error {
		var r usage.Record
		var position job.Index
		err := rows.Scan(&position, &r.Attempt, &r.GPU, &r.SM.Busy, &r.SM.Known, &r.Memory.Busy, &r.Memory.Known, &r.Peak, &r.Energy, &r.Estimated, &r.Missing, &r.CPU)
		records[position] = append(records[position], r)
		return err
	}, `SELECT array_index, attempt, CASE WHEN substr(gpu, 1, length(?4)) = ?4 THEN '' ELSE gpu END AS device,
			CAST(sum(sm_busy) AS BIGINT), CAST(sum(sm_known) AS BIGINT), CAST(sum(memory_busy) AS BIGINT), CAST(sum(memory_known) AS BIGINT),
			max(peak), sum(energy), max(CAST(estimated AS INTEGER)) = 1, max(missing), CAST(sum(cpu) AS BIGINT)
		FROM totals WHERE job = ?1 AND array_index BETWEEN ?2 AND ?3 GROUP BY array_index, attempt, device ORDER BY array_index, attempt, device`,
		int64(first.Number), int64(first.Position()), int64(last.Position()), hostPrefix)
}

// Usage is Totals with the history of each GPU's utilisation and memory.
func (s *Store) Usage(ctx context.Context, id job.ID) ([]usage.Record, error) {
	records, err := s.Totals(ctx, id)
	if err != nil {
		return nil, err
	}
	err = s.each(ctx, func(rows scanner) error {
		var attempt, percent int32
		var gpu inventory.UUID
		var part int
		var peak inventory.Bytes
		err := rows.Scan(&attempt, &gpu, &part, &percent, &peak)
		if i := slices.IndexFunc(records, func(r usage.Record) bool { return r.Attempt == attempt && r.GPU == gpu }); i >= 0 {
			r, gap := &records[i], max(part-len(records[i].History), 0)
			r.History = append(append(r.History, slices.Repeat([]int32{-1}, gap)...), percent)
			r.MemoryHistory = append(append(r.MemoryHistory, slices.Repeat([]inventory.Bytes{-1}, gap)...), peak)
		}
		return err
	}, `SELECT attempt, gpu, part, coalesce(CAST(round(100.0 * sum(sm_busy) / nullif(sum(sm_known), 0)) AS INTEGER), -1), coalesce(max(peak), -1) FROM
		(SELECT *, since / (grain * (span / grain / ? + 1)) AS part FROM
			(SELECT *, bucket - min(bucket) OVER own AS since, max(bucket) OVER own - min(bucket) OVER own AS span,
				CASE WHEN max(ended - began) OVER own > 120000 THEN 3600000 ELSE 60000 END AS grain
			FROM history WHERE job = ? AND array_index = ? AND job > 0 WINDOW own AS (PARTITION BY attempt, gpu)) AS timed) AS parted
		GROUP BY attempt, gpu, part ORDER BY attempt, gpu, part`, graphPoints, int64(id.Number), int64(id.Position()))
	return records, err
}
