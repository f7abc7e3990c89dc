package store

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	insertEvent = "INSERT INTO events (at, job, record) VALUES (?, nullif(?, 0), ?)"
	upsertJob   = `INSERT INTO jobs VALUES (?, ?, ?, nullif(?, ''), ?, ?)
		ON CONFLICT (number, array_index) DO UPDATE SET live = excluded.live, record = excluded.record`
	// A blob's time is only for its retention, so it is not worth a write more than once a day.
	upsertBlob = `INSERT INTO blobs VALUES (?, ?, ?, ?)
		ON CONFLICT (uid, hash) DO UPDATE SET last_used = excluded.last_used WHERE excluded.last_used - blobs.last_used > 86400000`
	upsertNode = "INSERT INTO nodes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET record = excluded.record"
	deleteNode = "DELETE FROM nodes WHERE name = ?"
)

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func statementsOf(batch *controller.Batch) (statements []statement, err error) {
	add := func(query string, values ...any) { statements = append(statements, statement{query, values}) }
	text := func(record []byte, encodeErr error) string {
		err = errors.Join(err, encodeErr)
		return string(record)
	}
	for _, event := range batch.Events {
		add(insertEvent, event.At.UnixMilli(), int64(event.Job.Number), text(json.Marshal(event)))
	}
	for _, j := range batch.Jobs {
		add(upsertJob, int64(j.ID.Number), int64(j.ID.Position()), int64(j.Owner.UID), string(j.Key), !j.State.Ended(), text(json.Marshal(j)))
	}
	type ownedHash struct {
		owner job.UID
		hash  job.Hash
	}
	added := map[ownedHash]bool{}
	for _, program := range batch.Programs {
		for _, blob := range program.Blobs {
			if key := (ownedHash{program.Owner, blob.Hash}); !added[key] {
				added[key] = true
				add(upsertBlob, int64(program.Owner), hex.EncodeToString(blob.Hash[:]), program.At.UnixMilli(), notNull(blob.Data))
			}
		}
	}
	for name, record := range batch.Nodes {
		if record == nil {
			add(deleteNode, string(name))
		} else {
			add(upsertNode, string(name), text(json.Marshal(record)))
		}
	}
	site, siteErr := siteStatements(batch)
	runTimes, runTimesErr := runTimeStatements(batch.Runs)
	alerts, alertsErr := alertStatements(batch.Alerts)
	return slices.Concat(statements, site, runTimes, alerts, lookupStatements(batch)), errors.Join(err, siteErr, runTimesErr, alertsErr)
}

// Commit makes all of a batch durable with one sync, or none of it.
func (s *Store) Commit(ctx context.Context, batch *controller.Batch) error {
	statements, err := statementsOf(batch)
	if err != nil {
		return err
	}
	ledger, changed := ledgerStatements(batch)
	t := transaction{epoch: batch.Epoch, statements: append(statements, ledger...), purpose: essential}
	if slices.ContainsFunc(batch.Events, isUrgent) {
		t.purpose = urgent
	} else if len(batch.Programs) > 0 {
		t.purpose = newWork
	}
	s.keys.remember(batch.Jobs)
	defer s.pendingSums.invalidate(changed...)()
	return s.write(ctx, t)
}

// isUrgent picks the events that are needed to end a job that fills the disk: a cancel, and a node connecting to receive it.
func isUrgent(event *job.Event) bool {
	return event.Reason.Code == job.ReasonCancelled || event.Kind == job.EventNodeUp
}

// dropUnusedBlobs deletes the blobs that meet a condition and that no live job uses. NOT IN would take quadratic time on PostgreSQL.
func dropUnusedBlobs(condition string) string {
	return `DELETE FROM blobs WHERE (uid, hash) IN (SELECT uid, hash FROM blobs WHERE ` + condition + `
		EXCEPT SELECT uid, piece.value FROM jobs, json_each(record, '$.program') AS piece WHERE live
		EXCEPT SELECT uid, json_extract(record, '$.sweep') FROM jobs WHERE live AND array_index < 0)`
}

// DropUnusedBlobs drops the programs of a user's jobs that have ended.
func (s *Store) DropUnusedBlobs(ctx context.Context, owner job.UID) error {
	defer s.pendingSums.invalidate()()
	return s.write(ctx, transaction{epoch: s.ownEpoch(), statements: []statement{{dropUnusedBlobs("uid = ?"), []any{int64(owner)}}}, timeout: queueTimeout})
}

// Events are nearly in time order, so dropEvents reads only the rows that it deletes.
const dropEvents = `DELETE FROM events WHERE sequence <
	coalesce((SELECT sequence FROM events WHERE at >= ? ORDER BY sequence LIMIT 1), 4611686018427387904)`

// Expire drops events, and programs that no job has used, from before a time. It also coarsens history.
func (s *Store) Expire(ctx context.Context, before time.Time) error {
	folded, limit := bucketsToCoarsen(before), []any{before.UnixMilli()}
	// Commits wait behind each transaction, so they are many and small.
	transactions := [][]statement{{{dropEvents, limit}}, {{dropUnusedBlobs("last_used < ?"), limit}}, {{"DELETE FROM changes WHERE at < ?", limit}}}
	for hour := folded.From; hour < folded.To; hour += report.Millis(hourMillis) {
		transactions = append(transactions, coarsenStatements(report.Period{From: hour, To: hour + report.Millis(hourMillis)}))
	}
	for _, statements := range transactions {
		done := s.pendingSums.invalidate(periodCoveredBy(folded))
		err := s.write(ctx, transaction{epoch: s.ownEpoch(), statements: statements, timeout: historyTimeout})
		done()
		if err != nil {
			return err
		}
	}
	return nil
}
