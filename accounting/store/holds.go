package store

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// A hold keeps the account and queue that it began with, and once closed it never changes.
	upsertHold = `INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (job, array_index, attempt, gpu) DO UPDATE SET ended = excluded.ended, long = excluded.long WHERE holds.ended = 4611686018427387904`
	closeHolds = `UPDATE holds SET ended = max(began, ?3), long = ?3 - began > 86400000
		WHERE job = ?1 AND array_index = ?2 AND ended = 4611686018427387904`
	upsertHostHold = `INSERT INTO host_holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (job, array_index, attempt, node) DO UPDATE SET ended = excluded.ended, long = excluded.long WHERE host_holds.ended = 4611686018427387904`
	closeHostHolds = `UPDATE host_holds SET ended = max(began, ?3), long = ?3 - began > 86400000
		WHERE job = ?1 AND array_index = ?2 AND ended = 4611686018427387904`
)

// holdStatements writes the holds of the attempts that a batch begins or ends. It also gives the earliest moment that changes.
func holdStatements(batch *controller.Batch) (statements []statement, earliest int64) {
	earliest = openEnd
	transitions, partEnded := map[job.ID][]*job.Event{}, map[job.ID]bool{}
	for _, event := range batch.Events {
		if event.Kind == job.EventPartEnded {
			partEnded[event.Job], earliest = true, min(earliest, event.At.UnixMilli())
		}
		if slices.Contains([]job.EventKind{job.EventAssigned, job.EventRequeued, job.EventEnded}, event.Kind) {
			transitions[event.Job], earliest = append(transitions[event.Job], event), min(earliest, event.At.UnixMilli())
		}
	}
	for _, j := range batch.Jobs {
		own, number, index := transitions[j.ID], int64(j.ID.Number), int64(j.ID.Position())
		// The job's record may no longer list the attempt that was open, so its holds are closed by the job's id.
		if len(own) > 1 && own[0].Kind != job.EventAssigned {
			values := []any{number, index, own[0].At.UnixMilli()}
			statements = append(statements, statement{closeHolds, values}, statement{closeHostHolds, values})
		}
		// Each transition concerns the job's latest attempt at the time, so at most this many attempts have changed.
		touched := len(own)
		if partEnded[j.ID] {
			touched = max(touched, 1)
		}
		for _, attempt := range j.Attempts[max(len(j.Attempts)-touched, 0):] {
			for _, part := range attempt.Parts {
				began, ended := attempt.AssignedAt.UnixMilli(), openEnd
				if exit := attempt.EndOn(part.Node); exit != nil {
					ended = max(exit.At.UnixMilli(), began)
				}
				statements = append(statements, statement{upsertHostHold, []any{
					number, index, int64(attempt.Number), string(part.Node), began, ended, ended-began > dayMillis,
					part.CPUs.Float(), j.Request.LicenseList(), j.Owner.Name, j.Request.Account, string(j.Request.Queue),
				}})
				for _, d := range part.Devices {
					statements = append(statements, statement{upsertHold, []any{
						number, index, int64(attempt.Number), string(d.GPU), began, ended, ended-began > dayMillis,
						d.Share.Float(), string(d.Kind), j.Owner.Name, j.Request.Account, string(j.Request.Queue),
					}})
				}
			}
		}
	}
	return statements, earliest
}

// RecentHolds gives those that have ended since a time, up to a limit, the latest first.
func (s *Store) RecentHolds(ctx context.Context, since time.Time, limit int) (holds []link.Hold, err error) {
	var numbers []job.Number
	for _, long := range []bool{false, true} {
		if err := s.each(ctx, func(rows scanner) error {
			var h link.Hold
			var of storedID
			var from, to int64
			var share float64
			err := rows.Scan(&of.number, &of.position, &h.GPU, &h.User, &share, &from, &to)
			h.Job, h.Share, h.From, h.To = of.id(), inventory.Share(math.Round(share*float64(inventory.WholeGPU))), time.UnixMilli(from), time.UnixMilli(to)
			holds, numbers = append(holds, h), append(numbers, of.number)
			return err
		}, `SELECT job, array_index, gpu, "user", share, began, ended FROM holds WHERE long = ? AND ended > ? AND ended < ? ORDER BY ended DESC LIMIT ?`,
			long, since.UnixMilli(), openEnd, limit); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(holds, func(a, b link.Hold) int { return b.To.Compare(a.To) })
	slices.Sort(numbers)
	names, err := s.Names(ctx, slices.Compact(numbers))
	for i := range holds {
		holds[i].Name = names[holds[i].Job.Number]
	}
	return holds[:min(len(holds), limit)], err
}
