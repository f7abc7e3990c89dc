package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/accounting/report"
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

// Usage is Totals with the history of each GPU's utilisation.
func (s *Store) Usage(ctx context.Context, id job.ID) ([]usage.Record, error) {
	records, err := s.Totals(ctx, id)
	if err != nil {
		return nil, err
	}
	err = s.each(ctx, func(rows scanner) error {
		var attempt, percent int32
		var gpu inventory.UUID
		var part int
		err := rows.Scan(&attempt, &gpu, &part, &percent)
		if i := slices.IndexFunc(records, func(r usage.Record) bool { return r.Attempt == attempt && r.GPU == gpu }); i >= 0 {
			gap := slices.Repeat([]int32{-1}, max(part-len(records[i].History), 0))
			records[i].History = append(append(records[i].History, gap...), percent)
		}
		return err
	}, `SELECT attempt, gpu, part, coalesce(CAST(round(100.0 * sum(sm_busy) / nullif(sum(sm_known), 0)) AS INTEGER), -1) FROM
		(SELECT *, since / (grain * (span / grain / ? + 1)) AS part FROM
			(SELECT *, bucket - min(bucket) OVER own AS since, max(bucket) OVER own - min(bucket) OVER own AS span,
				CASE WHEN max(ended - began) OVER own > 120000 THEN 3600000 ELSE 60000 END AS grain
			FROM history WHERE job = ? AND array_index = ? AND job > 0 WINDOW own AS (PARTITION BY attempt, gpu)) AS timed) AS parted
		GROUP BY attempt, gpu, part ORDER BY attempt, gpu, part`, graphPoints, int64(id.Number), int64(id.Position()))
	return records, err
}

// overlapping finds the spans that touch the period from ?1 to ?2, by the index on their ends.
func overlapping(columns, table string) string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE long = false AND ended > ?1 AND ended <= ?2 + 86400000 AND began < ?2
		UNION ALL SELECT %[1]s FROM %[2]s WHERE long = true AND ended > ?1 AND began < ?2`, columns, table)
}

// Spans gives the holds and GPU states that overlap a period.
func (s *Store) Spans(ctx context.Context, period report.Period) (*report.Spans, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	spans, from, to := &report.Spans{}, int64(period.From), int64(period.To)
	return spans, errors.Join(
		s.each(ctx, func(rows scanner) error {
			var h report.Hold
			err := rows.Scan(&h.GPU, &h.From, &h.To, &h.Share, &h.Kind, &h.User, &h.Account, &h.Queue)
			spans.Holds = append(spans.Holds, h)
			return err
		}, overlapping(`gpu, began, ended, share, kind, "user", account, queue`, "holds"), from, to),
		s.each(ctx, func(rows scanner) error {
			var t report.GPUStateSpan
			err := rows.Scan(&t.GPU, &t.From, &t.To, &t.Node, &t.Index, &t.Model, &t.Arch, &t.State)
			spans.GPUStates = append(spans.GPUStates, t)
			return err
		}, overlapping("gpu, began, ended, node, position, model, arch, standing", "standings"), from, to),
	)
}

// Measures gives what was measured within a period. A row of history that lies partly outside the period counts in proportion.
func (s *Store) Measures(ctx context.Context, period report.Period) (measures []report.Measure, err error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	err = s.each(ctx, func(rows scanner) error {
		var m report.Measure
		var position job.Index
		err := rows.Scan(&m.GPU, &m.Job.Number, &position, &m.User, &m.Account, &m.Queue, &m.Busy, &m.Sampled, &m.Energy, &m.Metered)
		m.Job.Index, m.Job.Member = max(position, 0), position >= 0
		measures = append(measures, m)
		return err
	}, `SELECT gpu, job, array_index, coalesce("user", ''), coalesce(account, ''), coalesce(queue, ''), busy, sampled, energy, metered FROM
		(SELECT gpu, job, array_index, attempt,
			sum(busy * part) AS busy, sum(sampled * part) AS sampled, coalesce(sum(energy * part), 0) AS energy, sum(metered * part) AS metered
		FROM (SELECT *, CAST(min(ended, ?2) - max(began, ?1) AS DOUBLE PRECISION) / (ended - began) AS part FROM history
			WHERE bucket > ?1 - ?3 AND bucket < ?2 AND ended > ?1 AND began < ?2) AS cut
		GROUP BY gpu, job, array_index, attempt) AS summed LEFT JOIN holds USING (job, array_index, attempt, gpu)`,
		int64(period.From), int64(period.To), maxRowMillis)
	return measures, err
}

// First gives the time of the first record, and false if there is none.
func (s *Store) First(ctx context.Context) (first report.Millis, found bool, err error) {
	err = s.each(ctx, func(rows scanner) error {
		found = true
		return rows.Scan(&first)
	}, "SELECT began FROM standings ORDER BY rowid LIMIT 1")
	return first, found, err
}
