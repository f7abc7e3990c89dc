package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestDaysFollowDaylightSaving(t *testing.T) {
	for _, c := range []struct {
		zone  string
		month time.Month
		day   int
		want  string
	}{
		{"Europe/Berlin", 10, 24, "2026-10-24=24 2026-10-25=25 2026-10-26=24"},
		{"Europe/Berlin", 3, 28, "2026-03-28=24 2026-03-29=23 2026-03-30=24"},
		// These skip a midnight, or have one twice.
		{"America/Santiago", 9, 5, "2026-09-05=24 2026-09-06=23 2026-09-07=24"},
		{"Asia/Beirut", 3, 28, "2026-03-28=24 2026-03-29=23 2026-03-30=24"},
		{"America/Havana", 10, 31, "2026-10-31=24 2026-11-01=25 2026-11-02=24"},
	} {
		b, from := booksOf(t.Context(), open(t)), time.Date(2026, c.month, c.day, 0, 0, 0, 0, must(time.LoadLocation(c.zone)))
		b.stand(from, "a", "g0", h100, controller.Idle)
		query := &usage.Query{To: from.AddDate(0, 0, 3), Zone: c.zone, By: []usage.Dimension{usage.ByDay}}
		var got []string
		for _, row := range must((&report.Ledger{Source: b}).Report(b.ctx, query, nil, hour(1000))).Rows {
			got = append(got, fmt.Sprintf("%s=%v", row.Keys[0], row.Capacity().Hours()))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.zone, got, c.want)
		}
	}
}

func TestMonthsBeginAtTheCallersMidnight(t *testing.T) {
	const zone = "Europe/Berlin"
	b, from := booksOf(t.Context(), open(t)), time.Date(2026, 9, 30, 0, 0, 0, 0, must(time.LoadLocation(zone)))
	b.stand(from, "a", "g0", h100, controller.Idle)
	query := &usage.Query{To: from.AddDate(0, 0, 33), Zone: zone, By: []usage.Dimension{usage.ByMonth}}
	var got []string
	for _, row := range must((&report.Ledger{Source: b}).Report(b.ctx, query, nil, query.To.AddDate(1, 0, 0))).Rows {
		got = append(got, fmt.Sprintf("%s=%v", row.Keys[0], row.Capacity().Hours()))
	}
	if want := "2026-09=24 2026-10=745 2026-11=24"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestReportStopsAtNowAndRefusesWhatCannotBeAnswered(t *testing.T) {
	b := newLedgerRig(t)
	b.start(hour(1), "ann", whole("g0"))
	ledger, now := &report.Ledger{Source: b}, hour(3)
	got := must(ledger.Report(b.ctx, &usage.Query{To: hour(100)}, nil, now))
	if !got.From.Equal(origin) || !got.To.Equal(now) || !same(sumOf(got.Rows), usage.Amounts{Idle: 3600, Whole: 7200}) {
		t.Errorf("%+v", got)
	}
	for want, query := range map[string]*usage.Query{"yet to begin": {From: hour(4)}, "time zone": {Zone: "Mars/Olympus"}} {
		if _, err := ledger.Report(b.ctx, query, nil, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClockSetBackCountsNoTimeTwice(t *testing.T) {
	b := newLedgerRig(t)
	b.stand(hour(5), "a", "g0", h100, controller.Down)
	b.stand(hour(3), "a", "g0", h100, controller.Planned)
	b.end(b.start(hour(6), "ann", whole("g0")), hour(8))
	b.end(b.start(hour(7), "bob", whole("g0")), hour(9))
	if got := b.total(origin, hour(10)); !same(got, usage.Amounts{Idle: 5 * 3600, Planned: 2 * 3600, Whole: 3 * 3600}) {
		t.Errorf("%+v", got)
	}
}

func TestGPUMovedFromANodeThatIsDownCountsWhereItWorks(t *testing.T) {
	b := newLedgerRig(t)
	b.stand(hour(1), "a", "g0", h100, controller.Down)
	b.stand(hour(2), "b", "g0", h100, controller.Idle)
	b.stand(hour(4), "b", "g0", h100, controller.Planned)
	b.stand(hour(5), "b", "", "", "")
	parts := b.total(origin, hour(3))
	parts.Add(new(b.total(hour(3), hour(6))))
	want := usage.Amounts{Idle: 3 * 3600, Planned: 3600, Down: 2 * 3600}
	if got := b.total(origin, hour(6)); !same(got, want) || !same(parts, want) {
		t.Errorf("got %+v, and in two parts %+v", got, parts)
	}
}

func TestMeasurementsOfAMovedGPUGoToWhereItThenWas(t *testing.T) {
	b := newLedgerRig(t)
	before := b.start(origin, "ann", whole("g0"))
	b.end(before, hour(1))
	b.stand(hour(1), "a", "g0", h100, controller.Down)
	b.stand(hour(2), "b", "g0", h100, controller.Idle)
	after := b.start(hour(3), "bob", whole("g0"))
	b.read(reading(1, nil, origin, 1), reading(2, before, origin, 0.5), reading(3, nil, hour(2), 0), reading(4, nil, hour(3), 1), reading(5, after, hour(3), 0.25))
	var got []string
	for _, row := range b.report(usage.Query{To: hour(48), By: []usage.Dimension{usage.ByNode}}).Rows {
		got = append(got, fmt.Sprintf("%s %.0f s %.0f J", row.Keys[0], row.Busy, row.Energy))
	}
	if want := []string{"a 30 s 6000 J", "b 15 s 12000 J"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := b.waste(usage.Query{Node: "a"}); got != "1 train ann 30, ann 30" {
		t.Error(got)
	}
}

func TestReadingsSentAgainCountOnce(t *testing.T) {
	b := newLedgerRig(t)
	j := b.start(origin, "ann", whole("g0"))
	list := []link.UsageSample{reading(1, nil, origin, 0.5), reading(2, j, origin, 0.5), reading(3, j, hour(1), 1), reading(4, j, hour(2), 0)}
	b.read(list[:2]...)
	b.read(list[:2]...)
	b.commit(controller.Batch{Readings: []link.UsageSamples{{Spool: "spool", List: list[:3]}, {Spool: "spool", List: list[1:]}}})
	b.read(list[:1]...)
	b.read(list...)
	// A job's energy is part of its card's.
	if got := b.total(origin, hour(3)); !same(got, usage.Amounts{Whole: 3 * 3600, Busy: 90, Sampled: 180, Energy: 6000, Metered: 60}) {
		t.Errorf("%+v", got)
	}
	records, gap := must(b.Usage(b.ctx, j.ID)), slices.Repeat([]int32{-1}, 14)
	graph := slices.Concat([]int32{50}, gap, []int32{100}, gap, []int32{0})
	if r := records[0]; len(records) != 1 || r.SM.Known != 3*time.Minute || *r.Energy != 18000 || *r.Peak != 4 || !slices.Equal(r.History, graph) {
		t.Errorf("%+v", records)
	}
}

func TestHostsOfAnAttemptCountAsOne(t *testing.T) {
	b := newLedgerRig(t)
	j := b.start(origin, "ann", whole("g0"))
	for i, node := range []inventory.NodeName{"a", "b"} {
		r := link.UsageSample{Number: 1, Attempt: j.AttemptID(), End: hour(1), Length: time.Minute}
		r.CPU, r.Peak, r.Estimated = new(time.Hour), new(inventory.Bytes(1+i)<<40), i == 0
		b.commit(controller.Batch{Readings: []link.UsageSamples{{Node: node, Spool: link.SpoolID(node), List: []link.UsageSample{r}}}})
	}
	if r := must(b.Usage(b.ctx, j.ID)); len(r) != 1 || r[0].GPU != "" || *r[0].CPU != 2*time.Hour || *r[0].Peak != 2<<40 || !r[0].Estimated || r[0].Energy != nil {
		t.Errorf("%+v", r)
	}
}

func TestCoarseningKeepsTotals(t *testing.T) {
	b := newLedgerRig(t)
	j := b.start(origin, "ann", whole("g0"))
	var list []link.UsageSample
	for minute := range 180 {
		// The node misses some, and no time may be made up for those.
		if at := origin.Add(time.Duration(minute) * time.Minute); minute%7 != 0 {
			list = append(list, reading(link.ReadingNumber(2*minute+1), nil, at, 1), reading(link.ReadingNumber(2*minute+2), j, at, float64(minute%5)/4))
		}
	}
	b.read(list...)
	const sums = "SELECT sum(sm_busy), sum(sm_known), max(peak), min(began), max(ended) FROM history"
	want, wantSums := b.total(origin, hour(3)), b.text(sums)
	// Two hours are old enough. The second run finds nothing to do.
	for range 2 {
		must(0, b.Expire(b.ctx, hour(2.5).Add(minutesKept-job.Retention)))
		if got, rows := b.total(origin, hour(3)), b.text("SELECT count(*) FROM history WHERE job > 0"); !same(got, want) || b.text(sums) != wantSums || rows != "54" {
			t.Errorf("%s rows:\n got %+v, %s\nwant %+v, %s", rows, got, b.text(sums), want, wantSums)
		}
	}
}

func TestCostNeedsAPriceForAllThatWasHeld(t *testing.T) {
	b := newLedgerRig(t)
	b.stand(origin, "b", "g1", t4, controller.Idle)
	b.start(origin, "ann", job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 4})
	b.start(origin, "bob", job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 2})
	b.start(hour(1), "bob", whole("g1"))
	for want, prices := range map[string]usage.Rates{
		"[null,null]": nil,
		"[2,null]":    {"h100": 4},
		"[2,5]":       {"h100": 4, "*": 1},
		"[4,9]":       {"Hopper": 8, "*": 1},
		"[1,5]":       {"hopper": 8, "h100": 2, "turing": 3},
		"[3,6.5]":     {"h100": 4, "h100-80gb": 6, "t4": 0.5},
	} {
		b.prices, _ = usage.PriceHistory{}.With(prices, hour(5))
		var costs []*float64
		for _, row := range b.report(usage.Query{To: hour(2), By: []usage.Dimension{usage.ByUser}}).Rows {
			costs = append(costs, row.Cost)
		}
		if got := string(must(json.Marshal(costs))); got != want {
			t.Errorf("%v: got %s, want %s", prices, got, want)
		}
	}
}

func TestRowsAreFilteredGroupedAndInOrder(t *testing.T) {
	b := newLedgerRig(t)
	b.stand(origin, "n10", "g1", t4, controller.Idle)
	b.stand(origin, "n2", "g2", t4, controller.Down)
	b.start(hour(1), "ann", whole("g0"), whole("g1"))
	for want, query := range map[string]usage.Query{
		"[a]=2 [n2]=2 [n10]=2": {By: []usage.Dimension{usage.ByNode}},
		"[Tesla T4]=4":         {By: []usage.Dimension{usage.ByModel}, Model: "t4"},
		"[a]=2":                {By: []usage.Dimension{usage.ByNode}, Model: "Hopper"},
		"[n2:0]=2":             {By: []usage.Dimension{usage.ByGPU}, Node: "n2"},
		"[ann lab main]=2":     {By: []usage.Dimension{usage.ByUser, usage.ByAccount, usage.ByQueue}},
		"[ann]=2":              {By: []usage.Dimension{usage.ByUser}, Account: "lab", Queue: "main"},
		"[Tesla T4]=1":         {By: []usage.Dimension{usage.ByModel}, Account: "lab", Model: "t4"},
	} {
		query.To = hour(2)
		var got []string
		for _, row := range b.report(query).Rows {
			got = append(got, fmt.Sprintf("%v=%v", row.Keys, row.Capacity().Hours()))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	for _, query := range []usage.Query{{User: "bob"}, {Account: "studio"}, {Queue: "devel"}, {User: "ann", Account: "lab", Queue: "devel"}} {
		query.To = hour(2)
		if len(b.report(query).Rows) > 0 {
			t.Errorf("%+v lets another's job through", query)
		}
	}
}

func TestWasteCountsOnlyMeasuredTimeThatWasNotUsed(t *testing.T) {
	b := newLedgerRig(t)
	half := job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 2}
	idle, greedy := b.start(origin, "ann", half), b.start(origin, "ann", half)
	b.stand(origin, "b", "g1", t4, controller.Idle)
	b.stand(origin, "b", "g2", t4, controller.Idle)
	slow := b.start(origin, "bob", whole("g1"))
	b.start(origin, "unmeasured", whole("g2"))
	b.read(reading(1, nil, origin, 1), reading(2, idle, origin, 0), reading(3, greedy, origin, 1), reading(4, slow, origin, 0.25))
	for want, query := range map[string]usage.Query{
		"3 train bob 45, 1 train ann 30, bob 45, ann 30": {},
		"1 train ann 30, ann 30":                         {User: "ann"},
		"3 train bob 15, bob 15":                         {Model: "t4", From: origin.Add(40 * time.Second)},
	} {
		if got := b.waste(query); got != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestViewsKeepTheirColumns(t *testing.T) {
	b := newLedgerRig(t)
	at := time.Unix(2e9, 0).In(berlin)
	j := b.start(at, "ann", job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 4})
	b.read(reading(1, nil, at, 0.5), reading(2, j, at, 0.25))
	b.end(j, at.Add(time.Hour))
	b.start(at, "bob", whole("g1"))
	for query, want := range map[string]string{
		`job, name, "user", uid, account, queue, state, reason, exit_code, submitted_at, started_at, ended_at FROM job_list ORDER BY job`: "" +
			"1 train ann 1000 lab main failed exit 3 1999999940 2000000000 2000003600, 2 train bob 1000 lab main running null null 1999999940 2000000000 null",
		`job, attempt, gpu_uuid, kind, share, "user", account, queue, began_at, ended_at, gpu_s,
		sm_util_pct, mem_util_pct, peak_memory_bytes, energy_j, energy_estimated FROM device_usage ORDER BY job`: "" +
			"1 1 g0 shard 0.25 ann lab main 2000000000 2000003600 900 25 null 2 6000 0, 2 1 g1 gpu 1 bob lab main 2000000000 null null null null null null null",
		"gpu_uuid, job, attempt, began_at, ended_at, sm_util_pct, peak_memory_bytes, energy_j FROM usage_history ORDER BY job NULLS LAST": "" +
			"g0 1 1 2000000000 2000000060 25 2 6000, g0 null null 2000000000 2000000060 50 1 6000",
	} {
		if got := b.text("SELECT " + query); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestBackupOfAnOpenDatabaseIsWholeAndPrivate(t *testing.T) {
	b, to := newLedgerRig(t), filepath.Join(t.TempDir(), "copy.db")
	b.read(reading(1, b.start(hour(1), "ann", whole("g0")), hour(1), 0.5))
	must(0, b.backup(to))
	if err := b.backup(to); !errors.Is(err, os.ErrExist) || must(os.Stat(to)).Mode().Perm() != 0o600 {
		t.Errorf("a second backup gave %v, and left %v", err, must(os.Stat(to)).Mode())
	}
	if err := Backup(b.ctx, to+".absent", to+".2"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a backup of nothing gave %v", err)
	}
	restored := booksOf(b.ctx, must(Open(b.ctx, to)))
	defer restored.Close()
	if got := restored.total(origin, hour(2)); !same(got, usage.Amounts{Idle: 3600, Whole: 3600, Busy: 30, Sampled: 60}) || must(restored.Job(b.ctx, job.ID{Number: 1})) == nil {
		t.Errorf("%+v", got)
	}
}

func TestUseCostsThePriceOfItsTime(t *testing.T) {
	b := newLedgerRig(t)
	b.end(b.start(origin, "ann", whole("g0")), hour(72))
	cost := func(query usage.Query) float64 {
		query.By = []usage.Dimension{usage.ByUser}
		return *b.report(query).Rows[0].Cost
	}
	// The first price comes late, and the second in the middle of a day whose sums are kept.
	b.prices, _ = b.prices.With(usage.Rates{"h100": 2}, hour(10))
	before := cost(usage.Query{To: hour(30.5)})
	b.prices, _ = b.prices.With(usage.Rates{"h100": 10}, hour(30.5))
	got := []float64{before, cost(usage.Query{To: hour(30.5)}), cost(usage.Query{}), cost(usage.Query{From: hour(48)}), cost(usage.Query{Reprice: true})}
	// A slip of the pen leaves the model with no price for an hour.
	b.prices, _ = b.prices.With(usage.Rates{"h10": 10}, hour(50))
	b.prices, _ = b.prices.With(usage.Rates{"h100": 10}, hour(51))
	got = append(got, cost(usage.Query{From: hour(48)}))
	if want := []float64{61, 61, 61 + 415, 240, 720, 240}; !slices.EqualFunc(got, want, near) {
		t.Errorf("got %v, want %v", got, want)
	}
}
