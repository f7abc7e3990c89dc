package store

import (
	"cmp"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	openEnd      int64 = 1 << 62
	dayMillis          = int64(job.Day / time.Millisecond)
	hourMillis         = int64(time.Hour / time.Millisecond)
	minuteMillis       = int64(time.Minute / time.Millisecond)
	// maxRowMillis is more than a row of history can reach past the start of its bucket.
	maxRowMillis = 2 * hourMillis
)

const (
	closeGPUStates = `UPDATE standings SET ended = max(began, ?1), long = ?1 - began > 86400000
		WHERE node = ?2 AND ended = 4611686018427387904 AND (?3 = '' OR gpu = ?3)`
	// A clock that was set back must not make a GPU count twice.
	openGPUState = `INSERT INTO standings VALUES (?1, ?2, ?3, ?4, ?7, ?5,
		max(?6, coalesce((SELECT max(ended) FROM standings WHERE long IN (false, true) AND ended > ?6 AND ended < 4611686018427387904 AND gpu = ?1), 0)),
		4611686018427387904, true)`
	ifNotYetStored = " WHERE ?1 > coalesce((SELECT last FROM spools WHERE id = ?2), 0) "
	addTotals      = "INSERT INTO totals AS t SELECT ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15" + ifNotYetStored + `
		ON CONFLICT (job, array_index, attempt, gpu) DO UPDATE SET sm_busy = t.sm_busy + excluded.sm_busy, sm_known = t.sm_known + excluded.sm_known,
		memory_busy = t.memory_busy + excluded.memory_busy, memory_known = t.memory_known + excluded.memory_known,
		peak = coalesce(max(t.peak, excluded.peak), t.peak, excluded.peak), energy = coalesce(t.energy + excluded.energy, t.energy, excluded.energy),
		estimated = t.estimated OR excluded.estimated, missing = coalesce(nullif(excluded.missing, ''), t.missing),
		cpu = coalesce(max(t.cpu, excluded.cpu), t.cpu, excluded.cpu)`
	mergeHistory = `ON CONFLICT (bucket, gpu, job, array_index, attempt) DO UPDATE SET began = min(h.began, excluded.began), ended = max(h.ended, excluded.ended),
		sm_busy = h.sm_busy + excluded.sm_busy, sm_known = h.sm_known + excluded.sm_known, busy = h.busy + excluded.busy, sampled = h.sampled + excluded.sampled,
		energy = coalesce(h.energy + excluded.energy, h.energy, excluded.energy), peak = coalesce(max(h.peak, excluded.peak), h.peak, excluded.peak),
		metered = h.metered + excluded.metered`
	addHistory = `INSERT INTO history AS h SELECT ?7 - ?7 % 60000, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14,
		CASE WHEN ?13 IS NULL THEN 0 ELSE (?8 - ?7) / 1000.0 END` + ifNotYetStored + mergeHistory
	// A reading has an attempt's CPU time so far, so this must come before its total is raised.
	addCPUTime = `INSERT INTO cpu_history AS h SELECT ?8 - ?8 % 3600000, ?3, ?4, ?5, ?6, ?8, ?8 + 1,
		max(?9 - coalesce((SELECT cpu FROM totals WHERE job = ?3 AND array_index = ?4 AND attempt = ?5 AND gpu = ?7), 0), 0) / 1e9` + ifNotYetStored + `
		ON CONFLICT (bucket, job, array_index, attempt, node) DO UPDATE SET began = min(h.began, excluded.began), ended = max(h.ended, excluded.ended),
		seconds = h.seconds + excluded.seconds`
	markSpool = "INSERT INTO spools VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET last = max(spools.last, excluded.last)"
)

// ledgerStatements gives a batch's writes for accounting, and the periods that they change.
func ledgerStatements(batch *controller.Batch) (statements []statement, changed []report.Period) {
	add := func(query string, values ...any) { statements = append(statements, statement{query, values}) }
	holds, earliest := holdStatements(batch)
	statements = holds
	for _, change := range batch.GPUStates {
		at := change.At.UnixMilli()
		add(closeGPUStates, at, string(change.Node), string(change.GPU))
		earliest = min(earliest, at)
		if change.State != "" {
			add(openGPUState, string(change.GPU), string(change.Node), change.Index, string(change.Model), string(change.State), at, string(change.Arch))
		}
	}
	// A span that begins or ends changes all the time after it.
	if earliest < openEnd {
		changed = append(changed, report.Period{From: report.Millis(earliest), To: report.Millis(openEnd)})
	}
	for _, readings := range batch.Readings {
		for i := range readings.List {
			r := &readings.List[i]
			if r.Step != nil {
				statements = append(statements, stepStatement(r))
				continue
			}
			statements, changed = append(statements, readingStatements(&readings, r)...), appendPeriod(changed, periodChangedBy(r))
		}
		add(markSpool, string(readings.Spool), int64(readings.List[len(readings.List)-1].Number))
	}
	for _, period := range changed {
		add(dropSums, int64(period.From), int64(period.To))
	}
	return statements, changed
}

// periodChangedBy covers the row of history that a reading is added to. The row of an hour's first minute may span the whole hour.
func periodChangedBy(r *link.UsageSample) report.Period {
	if r.GPU == "" { // CPU time is kept by the hour.
		bucket := report.Millis(r.End.UnixMilli() / hourMillis * hourMillis)
		return report.Period{From: bucket, To: bucket + report.Millis(hourMillis)}
	}
	bucket, reach := r.End.Add(-r.Length).UnixMilli()/minuteMillis*minuteMillis, 2*minuteMillis
	if bucket%hourMillis == 0 {
		reach = maxRowMillis
	}
	return report.Period{From: report.Millis(bucket), To: report.Millis(max(bucket+reach, r.End.UnixMilli()))}
}

// appendPeriod merges a period into the last if they overlap, which is usual because readings come in order.
func appendPeriod(periods []report.Period, next report.Period) []report.Period {
	if n := len(periods) - 1; n >= 0 && periods[n].Overlaps(next) {
		periods[n] = report.Period{From: min(periods[n].From, next.From), To: max(periods[n].To, next.To)}
		return periods
	}
	return append(periods, next)
}

// hostPrefix, and a node's name fill the gpu column of the row of totals that has an attempt's CPU time and host memory.
const hostPrefix = "host "

func readingStatements(from *link.UsageSamples, r *link.UsageSample) (statements []statement) {
	spool := from.Spool
	number, id, attempt, gpu := int64(r.Number), int64(r.Attempt.Job.Number), int64(r.Attempt.Number), string(r.GPU)
	index, peak, energy := int64(r.Attempt.Job.Position()), (*int64)(r.Peak), (*float64)(r.Energy)
	if id != 0 && r.CPU != nil {
		statements = append(statements, statement{addCPUTime, []any{
			number, string(spool), id, index, attempt, string(from.Node), hostPrefix + string(from.Node), r.End.UnixMilli(), int64(*r.CPU),
		}})
	}
	if id != 0 {
		statements = append(statements, statement{addTotals, []any{
			number, string(spool), id, index, attempt, cmp.Or(gpu, hostPrefix+string(from.Node)), int64(r.SM.Busy), int64(r.SM.Known), int64(r.Memory.Busy), int64(r.Memory.Known),
			peak, energy, r.Estimated, r.Missing, (*int64)(r.CPU),
		}})
	}
	if gpu != "" {
		began := r.End.Add(-r.Length).UnixMilli()
		statements = append(statements, statement{addHistory, []any{
			number, string(spool), gpu, id, index, attempt, began, max(r.End.UnixMilli(), began+1), int64(r.SM.Busy), int64(r.SM.Known),
			float64(r.Busy), float64(r.Sampled), energy, peak,
		}})
	}
	return statements
}
