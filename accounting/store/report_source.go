package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// overlapping finds the spans that touch the period from ?1 to ?2, by the index on their ends.
func overlapping(columns, table, condition string) string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE long = false AND ended > ?1 AND ended <= ?2 + 86400000 AND began < ?2 %s
		UNION ALL SELECT %[1]s FROM %[2]s WHERE long = true AND ended > ?1 AND began < ?2 %[3]s`, columns, table, condition)
}

// storedID is a job's id as the ledger's columns have it.
type storedID struct {
	number   job.Number
	position job.Index
}

func (s storedID) id() job.ID {
	return job.ID{Number: s.number, Index: max(s.position, 0), Member: s.position >= 0}
}

// Spans gives the holds and GPU states that overlap a period.
func (s *Store) Spans(ctx context.Context, period report.Period) (*report.Spans, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	spans, from, to := &report.Spans{}, int64(period.From), int64(period.To)
	var of storedID
	return spans, errors.Join(
		s.each(ctx, func(rows scanner) error {
			var h report.Hold
			err := rows.Scan(&h.GPU, &h.From, &h.To, &h.Share, &h.Kind, &h.User, &h.Account, &h.Queue, &of.number, &of.position)
			h.Job = of.id()
			spans.Holds = append(spans.Holds, h)
			return err
		}, overlapping(`gpu, began, ended, share, kind, "user", account, queue, job, array_index`, "holds", ""), from, to),
		s.each(ctx, func(rows scanner) error {
			var h report.HostHold
			err := rows.Scan(&h.Node, &h.From, &h.To, &h.CPUs, &h.User, &h.Account, &h.Queue, &of.number, &of.position)
			h.Job = of.id()
			spans.Hosts = append(spans.Hosts, h)
			return err
		}, overlapping(`node, began, ended, cpus, "user", account, queue, job, array_index`, "host_holds", ""), from, to),
		s.each(ctx, func(rows scanner) error {
			var t report.GPUStateSpan
			err := rows.Scan(&t.GPU, &t.From, &t.To, &t.Node, &t.Index, &t.Model, &t.Arch, &t.State)
			spans.GPUStates = append(spans.GPUStates, t)
			return err
		}, overlapping("gpu, began, ended, node, position, model, arch, standing", "standings", ""), from, to),
	)
}

// Measures gives what was measured within a period. A row of history that lies partly outside the period counts in proportion.
func (s *Store) Measures(ctx context.Context, period report.Period, grain report.Millis) (measures []report.Measure, err error) {
	const (
		owner = `job, array_index, since, till, coalesce("user", ''), coalesce(account, ''), coalesce(queue, '')`
		cut   = `SELECT *, CAST(min(ended, ?2) - max(began, ?1) AS DOUBLE PRECISION) / (ended - began) AS part, max(began, ?1) AS since, min(ended, ?2) AS till`
		in    = `WHERE bucket > ?1 - ?3 AND bucket < ?2 AND ended > ?1 AND began < ?2`
	)
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	var m report.Measure
	var of storedID
	scanInto := func(columns ...any) func(scanner) error {
		columns = append([]any{&of.number, &of.position, &m.From, &m.To, &m.User, &m.Account, &m.Queue}, columns...)
		return func(rows scanner) error {
			m = report.Measure{}
			err := rows.Scan(columns...)
			m.Job = of.id()
			measures = append(measures, m)
			return err
		}
	}
	err = errors.Join(
		s.each(ctx, scanInto(&m.GPU, &m.Busy, &m.Sampled, &m.Energy, &m.Metered), `SELECT `+owner+`, gpu, busy, sampled, energy, metered FROM
			(SELECT gpu, job, array_index, attempt, min(since) AS since, max(till) AS till,
				sum(busy * part) AS busy, sum(sampled * part) AS sampled, coalesce(sum(energy * part), 0) AS energy, sum(metered * part) AS metered
			FROM (`+cut+` FROM history `+in+`) AS cut
			GROUP BY gpu, job, array_index, attempt, bucket / ?4) AS summed LEFT JOIN holds USING (job, array_index, attempt, gpu)`,
			int64(period.From), int64(period.To), maxRowMillis, int64(grain)),
		s.each(ctx, scanInto(&m.Node, &m.CPUUsed), `SELECT `+owner+`, node, seconds * part FROM
			(`+cut+` FROM cpu_history `+in+`) AS cut LEFT JOIN host_holds USING (job, array_index, attempt, node)`,
			int64(period.From), int64(period.To), maxRowMillis),
	)
	return measures, err
}

// LicenseHolds gives those that overlap a period, cut to it.
func (s *Store) LicenseHolds(ctx context.Context, period report.Period) (holds []usage.LicenseHold, err error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	err = s.each(ctx, func(rows scanner) error {
		var h usage.LicenseHold
		var of storedID
		var attempt job.AttemptNumber
		var from, to report.Millis
		err := rows.Scan(&of.number, &of.position, &attempt, &h.Node, &h.User, &h.Licenses, &from, &to)
		h.Attempt = job.AttemptID{Job: of.id(), Number: attempt}.String()
		if h.From, h.To = time.UnixMilli(int64(max(from, period.From))), time.UnixMilli(int64(min(to, period.To))); h.From.Before(h.To) {
			holds = append(holds, h)
		}
		return err
	}, overlapping(`job, array_index, attempt, node, "user", licenses, began, ended`, "host_holds", "AND licenses != ''"), int64(period.From), int64(period.To))
	return holds, err
}

// Names reads the record only of a job that has not ended.
func (s *Store) Names(ctx context.Context, jobs []job.Number) (map[job.Number]string, error) {
	list, err := json.Marshal(append([]job.Number{}, jobs...))
	if err != nil {
		return nil, err
	}
	names := make(map[job.Number]string, len(jobs))
	return names, s.each(ctx, func(rows scanner) error {
		var number job.Number
		var name string
		err := rows.Scan(&number, &name)
		names[number] = name
		return err
	}, `SELECT wanted, coalesce((SELECT name FROM ended_jobs WHERE number = wanted),
			(SELECT json_extract(record, '$.request.name') FROM jobs WHERE number = wanted AND array_index = -1), '')
		FROM (SELECT CAST(value AS BIGINT) AS wanted FROM json_each(?, '$')) AS listed`, string(list))
}

// First gives the time of the first record, and false if there is none.
func (s *Store) First(ctx context.Context) (first report.Millis, found bool, err error) {
	err = s.each(ctx, func(rows scanner) error {
		found = true
		return rows.Scan(&first)
	}, `SELECT began FROM (SELECT began FROM standings ORDER BY rowid LIMIT 1) AS cards
		UNION ALL SELECT began FROM (SELECT began FROM host_holds ORDER BY job, array_index, attempt LIMIT 1) AS hosts ORDER BY began LIMIT 1`)
	return first, found, err
}
