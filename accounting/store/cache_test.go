package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// keptDays lists the hours from origin at which kept periods begin.
func (b *ledgerRig) keptDays() string {
	return strings.ReplaceAll(b.text("SELECT (began - ?) / 3600000 FROM sums ORDER BY began", origin.UnixMilli()), ",", "")
}

func TestLateRecordsDropOnlyTheDaysThatTheyChange(t *testing.T) {
	const day = 24 * 3600
	for name, c := range map[string]struct {
		late func(*ledgerRig, *job.Job)
		kept string
		want usage.Amounts
	}{
		"reading": {func(b *ledgerRig, j *job.Job) { b.read(reading(1, j, hour(30), 0.5)) }, "0 48", usage.Amounts{Whole: day, Busy: 30, Sampled: 60}},
		"reading over midnight": {
			func(b *ledgerRig, j *job.Job) { b.read(reading(1, j, hour(48).Add(-20*time.Second), 0.5)) }, "0", usage.Amounts{Whole: day, Busy: 10, Sampled: 20},
		},
		"readings on both sides": {
			func(b *ledgerRig, j *job.Job) { b.read(reading(1, j, hour(1), 0.5), reading(2, j, hour(50), 0.5)) }, "24", usage.Amounts{Whole: day},
		},
		"end":     {func(b *ledgerRig, j *job.Job) { b.end(j, hour(30)) }, "0", usage.Amounts{Whole: 6 * 3600, Idle: 18 * 3600}},
		"removal": {func(b *ledgerRig, _ *job.Job) { b.stand(hour(30), "a", "", "", "") }, "0", usage.Amounts{Whole: 6 * 3600}},
	} {
		b := newLedgerRig(t)
		j := b.start(origin, "ann", whole("g0"))
		b.total(origin, hour(73))
		before := b.keptDays()
		c.late(b, j)
		if after, got := b.keptDays(), b.total(hour(24), hour(48)); before != "0 24 48" || after != c.kept || !same(got, c.want) {
			t.Errorf("%s: kept %q, then %q, and got %+v", name, before, after, got)
		}
	}
}

func TestKeptDaysAreNotSummedAgain(t *testing.T) {
	b := newLedgerRig(t)
	want := b.total(origin, hour(48))
	b.exec("UPDATE standings SET standing = 'down'")
	if got := b.total(origin, hour(48)); got != want || want.Idle != 48*3600 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// hookedSource calls a function between the reading of a period's records and the keeping of its sums.
type hookedSource struct {
	*Store
	read func(report.Period)
}

func (w hookedSource) Measures(ctx context.Context, period report.Period, grain report.Millis) ([]report.Measure, error) {
	defer w.read(period)
	return w.Store.Measures(ctx, period, grain)
}

func TestDayThatChangesWhileItIsSummedIsNotKept(t *testing.T) {
	for at, kept := range map[float64]string{5: "", 30: "0"} {
		b := newLedgerRig(t)
		j := b.start(origin, "ann", whole("g0"))
		late := hookedSource{b.Store, func(report.Period) { b.read(reading(1, j, hour(at), 0.5)) }}
		b.reportFrom(late, usage.Query{To: hour(24), By: []usage.Dimension{usage.ByDay}})
		if got := b.keptDays(); got != kept || !near(b.total(origin, hour(48)).Busy, 30) {
			t.Errorf("a reading at hour %v left %q", at, got)
		}
	}
}

func TestAfterWarmingReportsReadOnlyTheirEdges(t *testing.T) {
	b := booksOf(t.Context(), open(t))
	first := time.Date(2026, 6, 1, 0, 0, 0, 0, time.Local)
	b.now = first.AddDate(0, 0, 33).Add(5*time.Hour + 20*time.Minute)
	b.stand(first, "a", "g0", h100, controller.Idle)
	j := b.start(first, "ann", whole("g0"))
	b.read(reading(1, j, first, 0.5), reading(2, j, b.now.Add(-48*time.Hour), 0.25))
	b.skipSyncs()
	var read report.Millis
	source := hookedSource{b.Store, func(p report.Period) { read += p.To - p.From }}
	ledger := &report.Ledger{Source: source}
	must(0, ledger.Warm(b.ctx, b.now))
	read = 0
	must(0, ledger.Warm(b.ctx, b.now))
	if read != 0 {
		t.Errorf("warming again read %d ms", read)
	}
	week := b.now.Add(-7 * job.Day)
	for name, c := range map[string]struct {
		query usage.Query
		held  time.Duration
		busy  usage.GPUSeconds
	}{
		"all":          {usage.Query{}, b.now.Sub(first), 45},
		"30 days":      {usage.Query{From: b.now.Add(-report.Recent)}, report.Recent, 15},
		"a week":       {usage.Query{From: week}, 7 * job.Day, 15},
		"another zone": {usage.Query{From: week, By: []usage.Dimension{usage.ByDay}}, 7 * job.Day, 15},
	} {
		read = 0
		if got := sumOf(b.reportFrom(source, c.query).Rows); !near(got.Whole, usage.GPUSeconds(c.held.Seconds())) || !near(got.Busy, c.busy) || read > 2*3600_000 {
			t.Errorf("%s read %d ms, and gave %+v", name, read, got)
		}
	}
	read = 0
	if got := b.reportFrom(source, usage.Query{Waste: true}).Jobs; len(got) != 1 || !near(got[0].Unused(), 75) || read > 3600_000 {
		t.Errorf("waste read %d ms, and gave %+v", read, got)
	}
}

func TestCoarseningDropsTheSumsOfItsHours(t *testing.T) {
	b := newLedgerRig(t)
	b.now = hour(4.5)
	b.total(origin, b.now)
	before := b.keptDays()
	must(0, b.Expire(b.ctx, hour(50.5).Add(minutesKept-job.Retention)))
	if after := b.keptDays(); before != "0 1 2 3" || after != "2 3" {
		t.Errorf("kept %q, then %q", before, after)
	}
}

func TestDaysAgreeAboutACoarsenedHourThatMidnightCuts(t *testing.T) {
	b := newLedgerRig(t)
	j := b.start(origin, "ann", whole("g0"))
	b.read(reading(1, j, hour(23.5), 1), reading(2, j, hour(24).Add(-30*time.Second), 0))
	b.total(origin, hour(24))
	must(0, b.Expire(b.ctx, hour(24).Add(minutesKept-job.Retention)))
	if got := b.total(origin, hour(48)); !near(got.Busy, 60) || !near(got.Sampled, 120) {
		t.Errorf("%+v", got)
	}
}

func TestWasteNamesTheWorstOverAllDays(t *testing.T) {
	b := newLedgerRig(t)
	var want []string
	for i := range 40 {
		j := b.start(origin, "ann", whole("g0"))
		// No day alone ranks them rightly.
		b.read(reading(link.ReadingNumber(2*i+1), j, hour(1), float64(i)/60), reading(link.ReadingNumber(2*i+2), j, hour(50), float64(40-i)/40))
		if i >= 20 {
			want = append([]string{fmt.Sprintf("%d %.1f", i+1, 60+float64(i)/2)}, want...)
		}
	}
	var got []string
	for _, w := range b.report(usage.Query{Waste: true}).Jobs {
		got = append(got, fmt.Sprintf("%s %.1f", w.Job, w.Unused()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestDamagedSumsAreAnError(t *testing.T) {
	for _, damage := range []statement{
		{"names = ?", []any{[]byte{0}}}, {"entries = ?", []any{[]byte{0}}}, {query: "entries = substr(entries, 1, 12)"},
		{"entries = ?", []any{[]byte{255, 255, 255, 255, 0, 0, 0, 0, 0, 0}}},
	} {
		b := newLedgerRig(t)
		query := &usage.Query{To: hour(48)}
		b.report(*query)
		b.exec("UPDATE sums SET "+damage.query, damage.values...)
		if _, err := (&report.Ledger{Source: b}).Report(b.ctx, query, nil, b.now); err == nil {
			t.Errorf("%v gave no error", damage)
		}
	}
}
