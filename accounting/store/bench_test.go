package store

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// onEngineUnderTest moves a file that was filled with SQLite's own SQL, if PostgreSQL is under test.
func onEngineUnderTest(b *testing.B, s *Store) *Store {
	if sharedServer == nil {
		return s
	}
	url := sharedServer.NewDatabase(b)
	must(0, s.Close())
	must(0, Move(b.Context(), s.file().path, url))
	return lead(b, url)
}

// reportCPU adds this process's CPU time, which says more than the clock on a machine that is shared.
func reportCPU(b *testing.B) (done func()) {
	used := func() float64 {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	before := used()
	return func() { b.ReportMetric((used()-before)/float64(b.N), "cpu-ms/op") }
}

func BenchmarkRestartWith100000Waiting(b *testing.B) {
	ledgerRig := newLedgerRig(b)
	for first := job.Number(1); first <= 100_000; first += 1000 {
		ledgerRig.commit(submissions(first, 1000))
	}
	must(0, ledgerRig.Resign(b.Context()))
	must(0, ledgerRig.Close())
	defer reportCPU(b)()
	for b.Loop() {
		s := ledgerRig.reopen(b)
		if saved := must(s.TakeOver(b.Context(), origin)); len(saved.Jobs) != 100_000 {
			b.Fatal(len(saved.Jobs))
		}
		must(0, s.Resign(b.Context()))
		must(0, s.Close())
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{1, 16, 256} {
		b.Run(fmt.Sprint(size, " jobs"), func(b *testing.B) {
			ledgerRig, next := newLedgerRig(b), job.Number(1)
			defer reportCPU(b)()
			for ; b.Loop(); next += job.Number(size) {
				ledgerRig.commit(submissions(next, size))
			}
			b.ReportMetric(float64(next-1)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}

// A million jobs of 200 users take turns on 250 GPUs, each for 7,000 of every 7,884 seconds, which fills a year.
// Each has one row of history. Reports read no job's record, so there are none.
const fillYear = `
	WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 249)
	INSERT INTO standings SELECT printf('GPU-%036d', i), 'node' || (i / 8), i % 8, 'NVIDIA H100 80GB HBM3', 'hopper', 'idle', ?1, 1 << 62, 1 FROM n;
	WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999999)
	INSERT INTO holds SELECT i + 1, -1, 1, printf('GPU-%036d', i % 250), ?1 + i / 250 * 7884000, ?1 + i / 250 * 7884000 + 7000000, 0,
		1, 'gpu', 'user' || ((i + i / 250) % 200), 'lab', 'main' FROM n;
	INSERT INTO history SELECT began - began % 3600000, gpu, job, -1, 1, began, began + 3000000, 1, 2, 1500, 3000, 1e6, 1, 3000 FROM holds`

func BenchmarkYearOfAMillionJobs(b *testing.B) {
	s, from := openFile(b), time.Date(2025, 1, 1, 0, 0, 0, 0, time.Local)
	must(s.file().writer.Exec(fillYear, from.UnixMilli()))
	s = onEngineUnderTest(b, s)
	ledgerRig, ledger, to := booksOf(b.Context(), s), &report.Ledger{Source: s}, from.AddDate(1, 0, 0)
	year := func(b *testing.B, query usage.Query) {
		query.To = to
		got := must(ledger.Report(b.Context(), &query, nil, to.Add(time.Hour)))
		if sum := sumOf(got.Rows); query.Waste && !near(got.Jobs[0].Unused(), 1500) || !query.Waste && !near(sum.Allocated()/1e6, 7000) {
			b.Fatalf("%+v %+v", sum, got.Jobs)
		}
	}
	warm := func() { must(0, ledger.Warm(b.Context(), to.Add(time.Hour))) }
	byModel := usage.Query{By: []usage.Dimension{usage.ByModel}}
	abroad := usage.Query{By: []usage.Dimension{usage.ByDay}, Zone: "Asia/Kathmandu"}
	b.Run("warming", func(b *testing.B) {
		for b.Loop() {
			s.exec("DELETE FROM sums")
			warm()
		}
	})
	b.Run("nothing to warm", func(b *testing.B) {
		warm()
		for b.Loop() {
			warm()
		}
	})
	b.Run("first by day in another zone", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			s.exec("DELETE FROM sums")
			warm()
			b.StartTimer()
			year(b, abroad)
		}
	})
	for _, c := range []struct {
		name  string
		query usage.Query
	}{
		{"by model", byModel},
		{"by user", usage.Query{By: []usage.Dimension{usage.ByUser}}},
		{"by day", usage.Query{By: []usage.Dimension{usage.ByDay}}},
		{"by day in another zone", abroad},
		{"waste", usage.Query{Waste: true}},
	} {
		b.Run(c.name, func(b *testing.B) {
			year(b, c.query)
			for b.Loop() {
				year(b, c.query)
			}
		})
	}
	number := link.ReadingNumber(0)
	b.Run("after a late reading", func(b *testing.B) {
		year(b, byModel)
		for b.Loop() {
			number++
			ledgerRig.read(reading(number, nil, from.Add(36*time.Hour), 1))
			year(b, byModel)
		}
	})
}

// 250 GPUs each have one job all day, and a row of history a minute for both the card and the job.
const fillToday = `
	WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 249)
	INSERT INTO standings SELECT printf('GPU-%036d', i), 'node' || (i / 8), i % 8, 'H100', 'hopper', 'idle', ?1, 1 << 62, 1 FROM n;
	INSERT INTO holds SELECT rowid, -1, 1, gpu, began, ended, 1, 1, 'gpu', 'user' || rowid, 'lab', 'main' FROM standings;
	WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1439), own(is_job) AS (VALUES (0), (1))
	INSERT INTO history SELECT ?1 + i * 60000, gpu, job * is_job, -1, is_job, ?1 + i * 60000, ?1 + i * 60000 + 60000,
		1, 2, 30 * is_job, 60 * is_job, 6000, 1, 60 FROM n CROSS JOIN holds CROSS JOIN own`

// The hour that is under way has no kept sums, so a report that runs until now pays for this too.
func BenchmarkTodayByTheMinute(b *testing.B) {
	s, from := openFile(b), time.Date(2025, 1, 1, 0, 0, 0, 0, time.Local)
	must(s.file().writer.Exec(fillToday, from.UnixMilli()))
	s = onEngineUnderTest(b, s)
	must(s.TakeOver(b.Context(), from))
	ledger, now := &report.Ledger{Source: s}, from.Add(24*time.Hour-time.Second)
	b.Run("warming", func(b *testing.B) {
		for b.Loop() {
			s.exec("DELETE FROM sums")
			must(0, ledger.Warm(b.Context(), now))
		}
	})
	b.Run("report", func(b *testing.B) {
		must(0, ledger.Warm(b.Context(), now))
		for b.Loop() {
			if sum := sumOf(must(ledger.Report(b.Context(), &usage.Query{}, nil, now)).Rows); !near(sum.Sampled/250, 86399) {
				b.Fatalf("%+v", sum)
			}
		}
	})
}
