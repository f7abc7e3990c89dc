package store

import (
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// minutesKept is how long history stays by the minute. After that it is by the hour, for good.
const minutesKept = report.Recent

// bucketsToCoarsen gives the week of buckets to fold into hours when events expire up to a time. Expiry runs hourly, so
// older buckets are already folded. Any that a long outage skipped only take more room.
func bucketsToCoarsen(expiry time.Time) report.Period {
	to := expiry.Add(job.Retention-minutesKept).UnixMilli() / hourMillis * hourMillis
	return report.Period{From: report.Millis(to - 7*dayMillis), To: report.Millis(to)}
}

// periodCoveredBy gives the time that the rows in some buckets can cover, since a row can end after its bucket does.
func periodCoveredBy(buckets report.Period) report.Period {
	return report.Period{From: buckets.From, To: buckets.To + report.Millis(maxRowMillis)}
}

// coarsenStatements folds rows of minutes into rows of hours. Those are quick to read, so their cached hourly sums are dropped.
func coarsenStatements(buckets report.Period) (statements []statement) {
	const minutes = " FROM history WHERE bucket >= ?1 AND bucket < ?2 AND bucket % 3600000 != 0 "
	for _, query := range []string{
		// If midnight falls within the hour, the folded row divides differently between the two days, so drop both days' sums.
		"DELETE FROM sums WHERE ended > (SELECT min(bucket - bucket % 3600000)" + minutes + ") AND began < (SELECT max(ended)" + minutes + ")",
		`INSERT INTO history AS h SELECT bucket - bucket % 3600000, gpu, job, array_index, attempt, min(began), max(ended),
			sum(sm_busy), sum(sm_known), sum(busy), sum(sampled), sum(energy), max(peak), sum(metered)` + minutes + "GROUP BY 1, 2, 3, 4, 5 " + mergeHistory,
		"DELETE" + minutes,
		// Hourly sums stay for two more days, because reports read a day by the hour until all of it is folded.
		"DELETE FROM sums WHERE ended <= ?2 - 2 * 86400000 AND ended - began <= 3600000",
	} {
		statements = append(statements, statement{query, []any{int64(buckets.From), int64(buckets.To)}})
	}
	return statements
}
