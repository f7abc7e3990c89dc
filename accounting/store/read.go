package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// v1Compatible lets json/v2 read what encoding/json wrote, in one pass instead of two. Decoding is most of a restart.
var v1Compatible = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

func (s *Store) decode(text []byte, record any) error {
	if err := json.Unmarshal(text, record, v1Compatible); err != nil {
		return s.damaged(fmt.Errorf("a record cannot be read: %w", err))
	}
	return nil
}

// records decodes a query whose one column is JSON.
func records[T any](ctx context.Context, s *Store, query string, values ...any) (list []T, err error) {
	err = s.each(ctx, func(rows scanner) error {
		var text sql.RawBytes
		var record T
		if err := rows.Scan(&text); err != nil {
			return err
		}
		err := s.decode(text, &record)
		list = append(list, record)
		return err
	}, query, values...)
	return list, err
}

// Job gives nil for an id that no job has.
func (s *Store) Job(ctx context.Context, id job.ID) (*job.Job, error) {
	jobs, err := records[*job.Job](ctx, s, "SELECT record FROM jobs WHERE number = ? AND array_index = ?", int64(id.Number), int64(id.Position()))
	if err != nil || len(jobs) == 0 {
		return nil, err
	}
	return jobs[0], nil
}

// Members gives an array's members from first to last, in order. It leaves out members that have no record yet.
func (s *Store) Members(ctx context.Context, first, last job.ID) ([]*job.Job, error) {
	return records[*job.Job](ctx, s, "SELECT record FROM jobs WHERE number = ? AND array_index BETWEEN ? AND ? ORDER BY array_index",
		int64(first.Number), int64(first.Index), int64(last.Index))
}

// MemberEnds gives the final state and reason of each member of an array that has ended and has a record.
func (s *Store) MemberEnds(ctx context.Context, array job.Number) (ends []controller.MemberEnd, err error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	err = s.each(ctx, func(rows scanner) error {
		end := controller.MemberEnd{ID: job.ID{Number: array, Member: true}}
		err := rows.Scan(&end.ID.Index, &end.State, &end.Code)
		ends = append(ends, end)
		return err
	}, `SELECT array_index, json_extract(record, '$.state'), json_extract(record, '$.reason.code') FROM jobs
		WHERE number = ? AND array_index >= 0 AND NOT live ORDER BY array_index`, int64(array))
	return ends, err
}

// EndedBefore gives the id after which EndedJobs lists only the last count jobs.
func (s *Store) EndedBefore(ctx context.Context, count int) (id job.ID, err error) {
	err = s.each(ctx, func(rows scanner) error { return rows.Scan(&id.Number) },
		"SELECT number FROM jobs WHERE NOT live AND array_index < 0 ORDER BY number DESC LIMIT 1 OFFSET ?", count)
	return id, err
}

// Blob reports false for a piece of a program that is no longer kept.
func (s *Store) Blob(ctx context.Context, owner job.UID, hash job.Hash) (data []byte, kept bool, err error) {
	err = s.each(ctx, func(rows scanner) error {
		kept = true
		return rows.Scan(&data)
	}, "SELECT data FROM blobs WHERE uid = ? AND hash = ?", int64(owner), hex.EncodeToString(hash[:]))
	return data, kept, err
}

// BlobBytes gives the total size of a user's stored programs.
func (s *Store) BlobBytes(ctx context.Context, owner job.UID) (total inventory.Bytes, err error) {
	err = s.each(ctx, func(rows scanner) error { return rows.Scan(&total) }, "SELECT bytes FROM blob_bytes WHERE uid = ?", int64(owner))
	return total, err
}

// eventsWhere gives a filter as a condition with its values.
func eventsWhere(filter job.EventFilter) (condition string, values []any) {
	condition = "TRUE"
	and := func(clause string, value any) { condition, values = condition+" AND "+clause, append(values, value) }
	if filter.Job != (job.ID{}) {
		and("job = ?", int64(filter.Job.Number))
	}
	if filter.Job.Member {
		and("json_extract(record, '$.job') = ?", filter.Job.String())
	}
	if filter.Node != "" {
		and("json_extract(record, '$.node') = ?", string(filter.Node))
	}
	if filter.Owner != nil {
		and("EXISTS (SELECT 1 FROM jobs WHERE number = events.job AND array_index = -1 AND uid = ?)", int64(*filter.Owner))
	}
	return condition, values
}

// Events gives a page of the log.
func (s *Store) Events(ctx context.Context, filter job.EventFilter, after job.Sequence, limit int) (notices []job.Notice, err error) {
	condition, values := eventsWhere(filter)
	err = s.each(ctx, func(rows scanner) error {
		var notice job.Notice
		var text sql.RawBytes
		if err := rows.Scan(&notice.Sequence, &text); err != nil {
			return err
		}
		err := s.decode(text, &notice)
		notices = append(notices, notice)
		return err
	}, "SELECT sequence, record FROM events WHERE "+condition+" AND sequence > ? ORDER BY sequence LIMIT ?", append(values, int64(after), limit)...)
	return notices, err
}

// SequenceBefore gives the sequence number after which Events lists only the last count events.
func (s *Store) SequenceBefore(ctx context.Context, filter job.EventFilter, count int) (sequence job.Sequence, err error) {
	condition, values := eventsWhere(filter)
	err = s.each(ctx, func(rows scanner) error { return rows.Scan(&sequence) },
		"SELECT sequence FROM events WHERE "+condition+" ORDER BY sequence DESC LIMIT 1 OFFSET ?", append(values, count)...)
	return sequence, err
}
