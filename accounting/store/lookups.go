package store

import (
	"context"
	"database/sql"
	"math"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	lastNumber = `SELECT max(number) AS last FROM
		(SELECT coalesce(max(number), 0) AS number FROM jobs UNION ALL SELECT coalesce(max(alias), 0) FROM aliases) AS issued`
	// shortLife is the most seconds from submission to end of a job that job_ends does not mark as long.
	shortLife = 86400
)

// lookupStatements keeps the tables by which jobs are found other than by their ids.
func lookupStatements(batch *controller.Batch) (statements []statement) {
	for _, event := range batch.Events {
		if event.Alias != 0 {
			statements = append(statements, statement{"INSERT INTO aliases VALUES (?, ?, ?)", []any{int64(event.Alias), int64(event.Job.Number), int64(event.Job.Position())}})
		}
	}
	for _, j := range batch.Jobs {
		if submitted, ended := j.SubmittedAt.Unix(), j.EndedAt.Unix(); j.State.Ended() {
			statements = append(statements, statement{"INSERT INTO job_ends VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", []any{
				ended-submitted > shortLife, ended, int64(j.ID.Number), int64(j.ID.Position()), submitted, int64(j.Owner.UID),
			}})
			if !j.ID.Member {
				statements = append(statements, endedJobStatement(j))
			}
		}
	}
	return statements
}

// MemberWithAlias gives the zero ID if no member has that alias.
func (s *Store) MemberWithAlias(ctx context.Context, alias job.Number) (id job.ID, err error) {
	err = s.each(ctx, func(rows scanner) error {
		id.Member = true
		return rows.Scan(&id.Number, &id.Index)
	}, "SELECT number, array_index FROM aliases WHERE alias = ?", int64(alias))
	return id, err
}

const endedIn = `SELECT ended, number, array_index, record FROM job_ends JOIN jobs USING (number, array_index)
	WHERE long = ?1 AND (ended, number, array_index) > (?2, ?3, ?4) AND ended <= ?5 AND submitted <= ?6
		AND job_ends.uid BETWEEN ?7 AND ?8 AND NOT live
	ORDER BY ended, job_ends.number, job_ends.array_index LIMIT ?9`

// EndedIn passes on pages of the jobs and members that have ended, and that waited or ran in a period. No query stays
// open while a page is sent.
func (s *Store) EndedIn(ctx context.Context, period job.Period, owner *job.UID, send func([]*job.Job) error) error {
	const pageSize, never = 1024, int64(1) << 62
	to, leastUID, mostUID := never, int64(0), int64(math.MaxUint32)
	if !period.To.IsZero() {
		to = period.To.Unix()
	}
	if owner != nil {
		leastUID, mostUID = int64(*owner), int64(*owner)
	}
	for _, kind := range []struct {
		long    bool
		lastEnd int64
	}{{true, never}, {false, to + shortLife}} {
		ended, number, position := period.From.Unix(), int64(0), int64(0)
		for count := pageSize; count == pageSize; {
			decoder := s.newJobDecoder()
			page, err := decoder.finish(s.each(ctx, func(rows scanner) error {
				var text sql.RawBytes
				err := rows.Scan(&ended, &number, &position, &text)
				decoder.add(text)
				return err
			}, endedIn, kind.long, ended, number, position, kind.lastEnd, to, leastUID, mostUID, pageSize))
			count = len(page)
			if err == nil {
				err = send(page)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
